"""The definition of a metric: parameters, validation rules, operators and the registry."""
