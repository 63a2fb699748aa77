"""Reads a parsed GROUP BY clause as sets of key expressions."""

from collections.abc import Callable
from itertools import product

from sqlglot import exp

from sparkauc.planner.connect.aggregate_rewrite import KeySets, expand_cube, expand_rollup
from sparkauc.planner.connect.sql_parser import ParsedSelect, get_span
from sparkauc.planner.fallback import UnsupportedPlanError


def get_key_sets(
    select: ParsedSelect, is_row_expression: Callable[[str], bool], has_ordinals: bool
) -> KeySets:
    """Return the grouping sets of `select`, with each key as SQL.

    `is_row_expression` returns whether SQL can be evaluated on one input row.
    """
    group, sql = select.node.args.get("group"), select.sql
    if group is None:
        return [()]
    outputs = select.node.expressions

    def render_node(node: exp.Expr) -> str:
        return sql.render(get_span(sql, node.unalias()))

    def get_key(node: exp.Expr) -> str:
        if node.is_int and has_ordinals and 0 < int(node.to_py()) <= len(outputs):
            return render_node(outputs[int(node.to_py()) - 1])
        if isinstance(node, exp.Column) and not node.table:
            aliased = [output for output in outputs if output.alias.lower() == node.name.lower()]
            # A column of the input takes precedence over an alias of the same name.
            if aliased and not is_row_expression(render_node(node)):
                return render_node(aliased[0])
        return render_node(node)

    def get_keys(node: exp.Expr) -> tuple[str, ...]:
        if isinstance(node, exp.Tuple):
            return tuple(map(get_key, node.expressions))
        return (get_key(node.this if isinstance(node, exp.Paren) else node),)

    def get_sets(node: exp.Expr, is_nested: bool = False) -> KeySets:
        if isinstance(node, exp.Rollup | exp.Cube):
            expand = expand_rollup if isinstance(node, exp.Rollup) else expand_cube
            return expand([*map(get_keys, node.expressions or simple_keys)])
        if isinstance(node, exp.GroupingSets):
            return [keys for part in node.expressions for keys in get_sets(part, is_nested=True)]
        return [get_keys(node) if is_nested else (get_key(node),)]

    if group.args.get("all"):
        if is_row_expression("ALL"):
            raise UnsupportedPlanError("GROUP BY ALL names a column")
        return [tuple(filter(is_row_expression, map(render_node, outputs)))]
    nodes = list(group.iter_expressions())
    simple_keys = [
        node for node in nodes if not isinstance(node, exp.Rollup | exp.Cube | exp.GroupingSets)
    ]
    keywords = [sql.get_keyword(index) for index in sql.get_siblings(get_span(sql, group))]
    # In `a, b WITH ROLLUP` and `a, b GROUPING SETS (...)`, the keys only list what the sets use.
    if keywords[-2] == "WITH" or (keywords[-3:-1] == ["GROUPING", "SETS"] and keywords[-4] != ","):
        nodes = [node for node in nodes if not any(node is key for key in simple_keys)]
    return [sum(sets, ()) for sets in product(*map(get_sets, nodes))]
