"""The formulas and validation rules, on NumPy and Arrow. This package does not import Spark.

- `kernels`: vectorized algorithms over many groups.
- `spec`: the parameters, operators and registry with which metrics are defined.
- `metrics`: the metric definitions.
- `local_execution`: evaluates any metric in one process.
"""

from sparkauc.core import metrics

__all__ = ["metrics"]
