"""A query that computes the same metrics for one or more scores in one aggregation."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from pyspark.sql import Column, DataFrame

from sparkauc.api.query import (
    ColumnOrName,
    GroupColumns,
    MetricQuery,
    ScoreColumns,
    to_argument_column_name,
    to_columns,
    validate_dataframe,
)
from sparkauc.core.metrics.probability import LogLossIfProbabilities
from sparkauc.core.metrics.row_counts import RowCounts
from sparkauc.core.spec.metric import Metric
from sparkauc.core.spec.parameters import ConstantParameter, Parameter
from sparkauc.core.spec.registry import METRICS, get_extra_parameters, get_primary_overload
from sparkauc.errors import InputError
from sparkauc.execution.sql.arguments import MetricCall
from sparkauc.execution.sql.expressions import to_sql

DEFAULT_METRICS: dict[str, type[Metric]] = {
    **{name: METRICS[name] for name in ("auc", "average_precision", "ks")},
    "logloss": LogLossIfProbabilities,
}


@dataclass(frozen=True, eq=False)
class _Argument:
    """A value for a metric's parameter, with the key that decides which values share a column."""

    value: Any
    origin: Hashable
    """Where the caller passed `value`: the scope, the keyword and, in a list, the index."""

    @property
    def column_key(self) -> Hashable:
        """The value of a column name or a number, and otherwise `origin`.

        A Column has no equality test, and two different Columns can have the same text.
        """
        if isinstance(self.value, str | Real):
            return type(self.value), repr(self.value)
        return self.origin


@dataclass(frozen=True)
class _MetricSpec:
    overload: type[Metric]
    arguments_by_score: list[dict[str, _Argument]]
    """For each score, the arguments that override those of the query."""
    is_paired_test: bool = False
    """A paired test is omitted for the first score, and does not affect the row counts."""


class _ArgumentColumns:
    """The arguments of a `MetricQuery`, deduplicated so that calls can share a sort."""

    def __init__(self, shared_arguments: Mapping[str, Any]) -> None:
        self.values_by_name = dict(shared_arguments)
        self._names_by_key = {
            _Argument(value, name).column_key: name for name, value in shared_arguments.items()
        }

    def intern_argument(self, argument: _Argument) -> str:
        """Return the name of `argument`, and add it unless one with its key exists."""
        new_name = f"column{len(self.values_by_name)}"
        name = self._names_by_key.setdefault(argument.column_key, new_name)
        self.values_by_name.setdefault(name, argument.value)
        return name


class MultiScoreQuery:
    """A builder of a table with one row per group and score, and one column per added metric."""

    def __init__(
        self,
        df: DataFrame,
        scores: ScoreColumns,
        label: ColumnOrName,
        by: GroupColumns,
        weight: ColumnOrName | None,
        **arguments: Any,
    ) -> None:
        """Pass each of `arguments` to the metrics that declare it. A list has a value per score."""
        known_parameters = get_extra_parameters(list(METRICS.values()))
        for keyword in arguments.keys() - known_parameters.keys():
            raise TypeError(
                f"no metric has an argument {keyword!r}. "
                f"The valid arguments are {', '.join(known_parameters)}."
            )
        scores = [scores] if isinstance(scores, str | Column) else list(scores)
        if not scores:
            raise InputError("the list of scores is empty. Name at least one column.")
        self._df, self._by = validate_dataframe(df), by
        self.score_names = _disambiguate_names(self._df.select(*to_columns(scores)).columns)
        self._shared_arguments = {"label": label, "weight": weight}
        self._arguments_by_score = self._expand_per_score("query", arguments | {"score": scores})
        self._is_clustered = arguments.get("cluster") is not None
        self._metric_specs: dict[str, _MetricSpec] = {}
        self._uses_common_rows = self._has_coverage = False
        self._output_sql = {
            name: f"bigint(row_counts['{name}'])" for name in ("rows", "skipped", "positives")
        }

    def add_metric(
        self, name: str, overload: type[Metric], fields: Sequence[str] = (), /, **arguments: Any
    ) -> None:
        """Add the output column `name`, or a column `name + field` for each of `fields`."""
        output = f"metric{len(self._metric_specs)}"
        arguments_by_score = self._expand_per_score(output, arguments)
        self._metric_specs[output] = _MetricSpec(overload, arguments_by_score)
        field_sql = {name + field: f"{output}['{field}']" for field in fields}
        self._output_sql |= field_sql or {name: output}

    def add_metric_by_name(self, name: str) -> None:
        """Add the public metric `name`, or for "default" the `DEFAULT_METRICS` not yet added."""
        if name != "default":
            self.add_metric(name, get_primary_overload(name))
            return
        for default_name, overload in DEFAULT_METRICS.items():
            if default_name not in self._output_sql:
                self.add_metric(default_name, overload)

    def add_auc_interval(self) -> None:
        self.add_metric("auc_", self._select_inference_metric("auc_ci"), ("lower", "upper"))

    def add_auc_tests(self) -> None:
        """Test each score against the first, and restrict all metrics to rows with every score."""
        self._uses_common_rows = True
        score_count = len(self.score_names)
        baseline = {"score_b": self._arguments_by_score[0]["score"]}
        self._metric_specs["test"] = _MetricSpec(
            self._select_inference_metric("auc_test"), [baseline] * score_count, is_paired_test=True
        )
        for column, field in (("auc_difference", "difference"), ("p_value", "p_value")):
            self._output_sql[column] = f"test['{field}']" if score_count > 1 else "double(NULL)"

    def add_coverage_counts(self) -> None:
        """Count labelled rows and missing scores, and restrict metrics to rows with every score."""
        self._uses_common_rows = self._has_coverage = True
        self._output_sql |= {
            "missing_scores": "bigint(missing['rows'])",
            "labelled_positives": "bigint(labelled['positives'])",
            "labelled_negatives": "bigint(labelled['negatives'])",
        }

    def build_table(self, score_column: str | None = "score") -> DataFrame:
        """Return the result. The column `score_column`, unless None, names each row's score."""
        query, calls_by_score = self._build_calls()
        coverage_calls = (
            self._restrict_to_common_rows(query, calls_by_score) if self._uses_common_rows else {}
        )
        all_calls, structs = [], []
        for index, calls in enumerate(calls_by_score):
            counted_calls = [
                call for name, call in calls.items() if not self._metric_specs[name].is_paired_test
            ]
            count_call = query.build_row_count_call(counted_calls, f"score{index}_row_counts")
            all_calls += [count_call, *calls.values()]
            fields = [f"{to_sql(self.score_names[index])} AS score_name"]
            fields.append(f"{count_call.output} AS row_counts")
            for name in self._metric_specs:
                fields.append(f"{calls[name].output if name in calls else 'NULL'} AS {name}")
            for name, call in coverage_calls.get(index, {}).items():
                all_calls.append(call)
                fields.append(f"{call.output} AS {name}")
            structs.append(f"struct({', '.join(fields)})")
        result = query.compute_aggregates(*all_calls)
        rows = result.selectExpr(*query.keys, f"inline(array({', '.join(structs)}))")
        score_sql = {score_column: "score_name"} if score_column else {}
        return query.project_output(rows, score_sql | self._output_sql)

    def _select_inference_metric(self, name: str) -> type[Metric]:
        return METRICS[f"clustered_{name}" if self._is_clustered else name]

    def _expand_per_score(
        self, scope: str, arguments: Mapping[str, Any]
    ) -> list[dict[str, _Argument]]:
        """Return `arguments` for each score. `scope` is "query" or the output name of a metric."""
        return [
            {
                keyword: _Argument(value[index], (scope, keyword, index))
                if isinstance(value, list)
                else _Argument(value, (scope, keyword))
                for keyword, value in arguments.items()
            }
            for index in range(len(self.score_names))
        ]

    def _build_calls(self) -> tuple[MetricQuery, list[dict[str, MetricCall]]]:
        """Return the query and, for each score, its calls under the keys of `_metric_specs`."""
        if not self._metric_specs:  # The row counts take their parameters from a metric.
            no_overrides = self._expand_per_score("hidden", {})
            self._metric_specs["hidden"] = _MetricSpec(METRICS["auc"], no_overrides)
        columns = _ArgumentColumns(self._shared_arguments)
        bindings = []
        for index, query_arguments in enumerate(self._arguments_by_score):
            for name, spec in self._metric_specs.items():
                if spec.is_paired_test and index == 0:
                    continue
                arguments = query_arguments | spec.arguments_by_score[index]
                values = {keyword: argument.value for keyword, argument in arguments.items()}
                argument_names = {
                    keyword: columns.intern_argument(arguments[keyword])
                    for keyword in _get_column_keywords(spec.overload, values)
                }
                constants = {key: values[key] for key in values if key not in argument_names}
                bindings.append((index, name, argument_names, constants))
        query = MetricQuery(self._df, self._by, **columns.values_by_name)
        calls_by_score: list[dict[str, MetricCall]] = [{} for _ in self.score_names]
        for index, name, argument_names, constants in bindings:
            overload = self._metric_specs[name].overload
            calls_by_score[index][name] = query.build_call(
                overload, f"score{index}_{name}", argument_names, **constants
            )
        return query, calls_by_score

    def _restrict_to_common_rows(
        self, query: MetricQuery, calls_by_score: Sequence[Mapping[str, MetricCall]]
    ) -> dict[int, dict[str, MetricCall]]:
        """Set the label to NULL where any score is NULL. Return the coverage calls by score."""
        # The first metric determines how the scores, the label and the weight are decoded.
        first_calls = [next(iter(calls.values())) for calls in calls_by_score]
        scores = [
            (parameter, column)
            for call in first_calls
            for parameter, column in call.get_columns_by_parameter().items()
            if parameter.keyword == "score"
        ]
        null_tests = {
            column: query.build_null_test(parameter, column)
            for parameter, column in dict.fromkeys(scores)
            if len(scores) > 1
        }
        shared_columns = {
            parameter: to_argument_column_name(parameter.keyword)
            for parameter in first_calls[0].get_columns_by_parameter()
            if parameter.keyword in self._shared_arguments
        }
        label_column = to_argument_column_name("label")

        def build_label_count_call(name: str, condition: str) -> MetricCall:
            query.add_argument(name, f"if({condition}, {label_column}, NULL)", same_type_as="label")
            columns = {parameter.keyword: column for parameter, column in shared_columns.items()}
            columns["label"] = to_argument_column_name(name)
            return MetricCall(RowCounts(list(shared_columns)), columns, name)

        has_any_score = f"NOT ({' AND '.join(null_tests.values()) or 'false'})"
        coverage_calls = {
            index: {
                "labelled": build_label_count_call(f"labelled{index}", "true"),
                "missing": build_label_count_call(
                    f"missing{index}", f"{null_tests.get(column, 'false')} AND {has_any_score}"
                ),
            }
            for index, (_, column) in enumerate(scores)
            if self._has_coverage
        }
        if null_tests:
            label_sql = f"if({' OR '.join(null_tests.values())}, NULL, {label_column})"
            query.add_argument("label", label_sql, same_type_as="label")
        return coverage_calls


def _get_column_keywords(overload: type[Metric], arguments: Mapping[str, Any]) -> list[str]:
    """Return the keywords of the `arguments` that `overload` reads as columns.

    A price can be declared as both a column and a constant. It is a constant if it is a number.
    """
    constant_keywords = {
        parameter.keyword
        for parameter in overload.parameters
        if isinstance(parameter, ConstantParameter)
        and isinstance(arguments.get(parameter.keyword), Real)
    }
    return [
        parameter.keyword
        for parameter in overload.parameters
        if isinstance(parameter, Parameter)
        and arguments.get(parameter.keyword) is not None
        and parameter.keyword not in constant_keywords
    ]


def _disambiguate_names(names: list[str]) -> list[str]:
    """Number the duplicates in `names`, such as the same column from both sides of a join."""
    occurrences = ((name, names[: index + 1].count(name)) for index, name in enumerate(names))
    return [name if count == 1 else f"{name} ({count})" for name, count in occurrences]
