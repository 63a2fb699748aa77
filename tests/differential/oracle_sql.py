"""Each metric as plain Spark SQL over a group's collected rows, by brute force.

A row has a score `s`, a label `y` of 0 or 1, a weight `w`, a second score `b` and a user `u`.
"""

from dataclasses import dataclass


def _build_sum(rows, term, row="x"):
    return f"aggregate({rows}, 0D, (sum_{row}, {row}) -> sum_{row} + {term})"


def _build_auc(rows, score="s"):
    pair_win = f"p.w * n.w * (sign(p.{score} - n.{score}) + 1) / 2"
    wins_per_positive = _build_sum(f"filter({rows}, f -> f.y = 0)", pair_win, "n")
    pair_weight = f"{_build_sum(rows, 'x.w * x.y')} * {_build_sum(rows, 'x.w * (1 - x.y)')}"
    return f"try_divide({_build_sum(f'filter({rows}, f -> f.y = 1)', wins_per_positive, 'p')}, {pair_weight})"


def _build_mean(term, denominator="1"):
    return (
        f"try_divide({_build_sum('r', f'x.w * {term}')}, {_build_sum('r', f'x.w * {denominator}')})"
    )


def _build_cumulative_sum(term):
    """Return the weighted sum of `term` over the rows that score at least as high as row `q`."""
    return _build_sum("r", f"if(x.s >= q.s, x.w * {term}, 0)")


def _bind_variable(name, value, body):
    return f"transform(array({value}), {name} -> {body})[0]"


def _build_class_variance(label):
    """Return DeLong's variance of the mean placement of class `label`, around the AUC `area`."""
    class_rows, other_rows = (f"filter(r, f -> f.y = {value})" for value in (label, 1 - label))
    pair_win = f"(sign(q.s - o.s) * {2 * label - 1} + 1) / 2"
    placement = f"try_divide({_build_sum(other_rows, pair_win, 'o')}, size({other_rows}))"
    return f"try_divide({_build_sum(class_rows, f'pow({placement} - area, 2)', 'q')}, size({class_rows}) * (size({class_rows}) - 1))"


def _build_auc_at_fpr(max_fpr):
    """Return the standardized partial AUC up to `max_fpr`, as one trapezoid per negative row."""

    def build_rate(label, comparison):
        weight = f"x.w * int(x.y = {label})"
        return f"try_divide({_build_sum('r', f'if(x.s {comparison} q.s, {weight}, 0)')}, {_build_sum('r', weight)})"

    covered = f"least(greatest({max_fpr} - {build_rate(0, '>')}, 0D) / {build_rate(0, '=')}, 1D)"
    height = f"({build_rate(1, '>')} + {build_rate(1, '=')} * covered / 2)"
    width = f"q.w / {_build_sum('r', 'x.w * (1 - x.y)')}"
    area = _build_sum(
        "filter(r, f -> f.y = 0)",
        _bind_variable("covered", covered, f"{width} * covered * {height}"),
        "q",
    )
    chance_area = max_fpr**2 / 2
    return f"if(exists(r, f -> f.y = 0), (1 + ({area} - {chance_area}D) / {max_fpr - chance_area}D) / 2, NULL)"


_ROWS_BY_USER = "transform(array_distinct(r.u), one -> filter(r, f -> f.u <=> one))"
_AUC_BY_USER = (
    f"transform({_ROWS_BY_USER}, own -> named_struct('auc', {_build_auc('own')}, 'n', size(own)))"
)


@dataclass(frozen=True)
class Metric:
    call: str
    """A template with {s}, {y}, {w}, {b} and {u} for the arguments."""
    oracle: str
    """SQL over the array of rows `r`."""
    field: str = ""
    """The subscript that extracts a scalar from the call's result."""


METRICS = [
    Metric("auc({s}, {y})", _build_auc("r")),
    Metric("auc({s}, {y})", _build_auc("r")),
    Metric("auc({s}, {y}, {w})", _build_auc("r")),
    Metric("auc_ci({s}, {y}, 0.9)", _build_auc("r"), "['auc']"),
    Metric(
        "auc_ci({s}, {y})",
        _bind_variable(
            "area", _build_auc("r"), f"{_build_class_variance(0)} + {_build_class_variance(1)}"
        ),
        "['variance']",
    ),
    Metric("auc_at_fpr({s}, {y}, (SELECT max(d) / 14 FROM default.days))", _build_auc_at_fpr(0.5)),
    Metric("auc_at_fpr({s}, {y}, nvl(NULL, 1 / 4), {w})", _build_auc_at_fpr(0.25)),
    Metric(
        "auc_partial({s}, {y})", f"if(size(r) > 0, {_build_sum('r', 'x.y')}, NULL)", "['positives']"
    ),
    Metric(
        "auc_test({s}, {b}, {y})", f"{_build_auc('r')} - {_build_auc('r', 'b')}", "['difference']"
    ),
    Metric(
        "average_precision({s}, {y}, {w})",
        "try_divide({}, {})".format(
            _build_sum(
                "r",
                f"q.y * q.w * {_build_cumulative_sum('x.y')} / {_build_cumulative_sum('1')}",
                "q",
            ),
            _build_sum("r", "x.w * x.y"),
        ),
    ),
    Metric(
        "gauc({s}, {y}, {u})",
        "try_divide({}, {})".format(
            _build_sum(_AUC_BY_USER, "coalesce(g.auc * g.n, 0)", "g"),
            _build_sum(_AUC_BY_USER, "if(g.auc IS NULL, 0, g.n)", "g"),
        ),
    ),
    Metric("clustered_auc_ci({s}, {y}, {u}, 0.9, {w})", _build_auc("r"), "['auc']"),
    Metric("multiclass_auc(array(-double({s}), double({s})), {y})", _build_auc("r")),
    Metric(
        "multiclass_f1(array(0.4D, double({s})), {y}, 'micro', {w})",
        _build_mean("int(int(x.s > 0.4D) = x.y)"),
    ),
    Metric("logloss({s}, {y})", _build_mean("-ln(if(x.y = 1, x.s, 1 - x.s))")),
    Metric("brier({s}, {y}, {w})", _build_mean("(x.s - x.y) * (x.s - x.y)")),
    Metric("recall_score({s}, {y}, 0.4)", _build_mean("if(x.s >= 0.4, x.y, 0)", denominator="x.y")),
]


def build_call_sql(metric, arguments, distinct, suffix):
    """Return the sparkauc call, followed by `suffix`: a FILTER or an OVER clause."""
    call = metric.call.format(**arguments)
    if distinct:
        call = call.replace("(", "(DISTINCT ", 1)
    return f"({call}{suffix}){metric.field}"


def build_collect_sql(metric, arguments, distinct):
    used_arguments = {name: sql for name, sql in arguments.items() if f"{{{name}}}" in metric.call}
    fields = {
        "w": "1D",
        **used_arguments,
        "s": f"double({used_arguments['s']})",
        "y": f"int({used_arguments['y']})",
    }
    row = ", ".join(f"'{name}', {sql}" for name, sql in fields.items())
    return f"collect_list({'DISTINCT ' if distinct else ''}named_struct({row}))"


def build_oracle_sql(metric, rows):
    row_filter = "c.s IS NOT NULL AND c.y IS NOT NULL AND c.w > 0"
    if "{b}" in metric.call:
        row_filter += " AND c.b IS NOT NULL"
    return f"transform(array(filter({rows}, c -> {row_filter})), r -> {metric.oracle})[0]"


def build_column_source(metric, arguments, suffix=""):
    """Return the call as a program's Column. `suffix` may make it a window function."""
    name, _, argument_list = metric.call.removesuffix(")").partition("(")
    texts = argument_list.split(", ")
    if "(" in argument_list:  # Nested calls cannot be split at commas.
        return f"F.expr({metric.call.format(**arguments)!r}){suffix}{metric.field}"
    columns = (f"F.expr({text.format(**arguments)!r})" if "{" in text else text for text in texts)
    return f"sa.{name}({', '.join(columns)}){suffix}{metric.field}"
