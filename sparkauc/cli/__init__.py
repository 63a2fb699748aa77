"""The `sparkauc` command."""
