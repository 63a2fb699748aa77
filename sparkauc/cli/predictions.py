"""Selects the input columns of `sparkauc evaluate`, and normalizes their labels and scores."""

import argparse
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparkauc.api.score_columns import (
    extract_class_score,
    has_class_scores,
    parse_number,
    read_class_count,
)
from sparkauc.cli.class_names import ClassKey, infer_class_names, normalize_label
from sparkauc.cli.columns import add_nested_columns, find_column
from sparkauc.cli.formats import to_printable
from sparkauc.cli.labels import Labels
from sparkauc.cli.readers.csv_values import NULL_MARKERS
from sparkauc.errors import InputError
from sparkauc.execution.sql.expressions import quote_identifier

LABEL_COLUMN = "sparkauc_label"
_WEIGHT_COLUMN = "sparkauc_weight"
_CLUSTER_COLUMN = "sparkauc_cluster"
_TEXT_FILE_SUFFIX = re.compile(r"\.(csv|tsv|tab|txt|\w*json\w*)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Predictions:
    """The normalized input. Scores keep their names, for error messages; others are aliased."""

    frame: DataFrame
    score_columns: list[str]
    group_columns: dict[str, str]
    """The input column's name for each alias of a group key."""
    weight_column: str | None
    cluster_column: str | None
    negated_scores: frozenset[str] = frozenset()
    """The scores that were negated, since lower means positive."""
    class_names: list[str] | None = None
    """None for binary classification."""
    notes: tuple[str, ...] = ()


def list_text_columns(args: argparse.Namespace) -> list[str]:
    """Return the columns whose CSV text must not be converted to numbers or to NULL."""
    class_names = [args.positive or "", *args.classes, *args.class_scores]
    tokens = {
        token for name in class_names for token in (name, *re.split(r"[\W_]+", name)) if token
    }
    has_marker_class = any(token.upper() in NULL_MARKERS for token in tokens)
    return [*args.by, *filter(None, [args.cluster]), *[args.label] * has_marker_class]


def select_predictions(table: DataFrame, args: argparse.Namespace, is_csv: bool) -> Predictions:
    """Select the columns that `args` names. If `is_csv`, text such as NA can stand for NULL."""
    optional_names = {_WEIGHT_COLUMN: args.weight, _CLUSTER_COLUMN: args.cluster}
    optional_names = {alias: name for alias, name in optional_names.items() if name}
    names = [args.label, *args.by, *args.class_scores, *(args.score or ())]
    unfiltered = table = add_nested_columns(table, [*names, *optional_names.values()])
    table = table.where(args.where) if args.where else table
    label = find_column(table.columns, args.label)
    group_columns = {
        f"sparkauc_by{index}": find_column(table.columns, name)
        for index, name in enumerate(args.by)
    }
    names_by_alias = {
        **group_columns,
        **{alias: find_column(table.columns, name) for alias, name in optional_names.items()},
        LABEL_COLUMN: label,
    }
    columns = {alias: F.col(quote_identifier(name)) for alias, name in names_by_alias.items()}
    class_columns = [find_column(table.columns, name) for name in args.class_scores]
    if class_columns:
        scores = ["scores"]
        columns["scores"] = F.array(*(parse_number(table, name) for name in class_columns))
    else:
        scores = list(dict.fromkeys(find_column(table.columns, name) for name in args.score))
        columns |= {name: F.col(quote_identifier(name)) for name in scores}
    frame = table.select(*(column.alias(alias) for alias, column in columns.items()))
    if any(map(_TEXT_FILE_SUFFIX.search, frame.inputFiles())):
        frame = frame.cache()  # Parsing text is slow, and the table is read several times.

    weight_column = _WEIGHT_COLUMN if args.weight else None
    cluster_column = _CLUSTER_COLUMN if args.cluster else None
    predictions = Predictions(frame, scores, group_columns, weight_column, cluster_column)
    labels = Labels(frame, LABEL_COLUMN, label, args.where)
    if class_columns:
        class_count = len(class_columns)
    else:
        class_counts = {name: read_class_count(frame, name) for name in scores}
        class_count = max(class_counts.values())
        if class_count <= 2:
            return _convert_to_binary(predictions, labels, args, is_csv)
        if min(class_counts.values()) < class_count:
            counts_text = ", ".join(f"{count} in {name}" for name, count in class_counts.items())
            raise InputError(
                f"every --score must have the same number of classes, but got {counts_text}. "
                "Evaluate them one by one."
            )

    def read_unfiltered_labels() -> set[ClassKey]:
        return (Labels(unfiltered, label, label) if args.where else labels).class_keys

    return _convert_to_multiclass(
        predictions,
        labels,
        args.classes,
        class_columns,
        class_count,
        is_csv,
        read_unfiltered_labels,
    )


def _convert_to_multiclass(
    predictions: Predictions,
    labels: Labels,
    declared_classes: list[str],
    class_columns: list[str],
    class_count: int,
    is_csv: bool,
    read_unfiltered_labels: Callable[[], set[ClassKey]],
) -> Predictions:
    """Replace each label by the index of its score. `declared_classes` is --classes."""
    class_names, is_positional = declared_classes, False
    if declared_classes:
        _check_class_count(declared_classes, class_count)
    else:
        class_names, is_positional = infer_class_names(
            class_columns, class_count, labels.class_keys, read_unfiltered_labels
        )
    notes = labels.drop_null_markers(class_names, is_exhaustive=True) if is_csv else []
    labels.check_classes(class_names, is_declared=bool(declared_classes))
    if is_positional and (class_columns or class_names[0] != "0"):
        first_score = to_printable(class_columns[0]) if class_columns else "the first score"
        notes.append(
            f"The labels are matched to the scores by position: {first_score} is for the label "
            f"{class_names[0]}. If not, give each score's label with --classes."
        )
    frame = predictions.frame.withColumn(LABEL_COLUMN, labels.build_class_index(class_names))
    classes = class_columns if is_positional and class_columns else class_names
    return replace(predictions, frame=frame, class_names=classes, notes=tuple(notes))


def _check_class_count(class_names: list[str], class_count: int) -> None:
    if len(class_names) != class_count:
        raise InputError(
            f"--classes must have one name for each of the {class_count} scores of a row, but got "
            f"{len(class_names)}."
        )


def _convert_to_binary(
    predictions: Predictions, labels: Labels, args: argparse.Namespace, is_csv: bool
) -> Predictions:
    class_names = args.classes or [*filter(None, [args.positive])]
    notes = labels.drop_null_markers(class_names, bool(args.classes)) if is_csv else []
    if args.classes:
        labels.check_classes(args.classes, is_declared=True)
    frame = predictions.frame.withColumn(LABEL_COLUMN, labels.build_is_positive(args.positive))
    if len(labels.class_keys) > 2 or (args.positive and "none" in labels.class_keys):
        notes.append(
            f"Every label but {args.positive} counts as negative. They are: "
            f"{labels.format_values()}."
        )
    negated_scores = _resolve_negated_scores(predictions.score_columns, args.lower_is_positive)
    for name in predictions.score_columns:
        if has_class_scores(frame, name):
            frame = extract_class_score(frame, name, _find_positive_index(labels, args, name))
        if _has_two_distinct_values(frame, name):
            notes.append(
                f"{to_printable(name)} has only two distinct values, which look like hard "
                "predictions. The AUC needs the probability or score that they were cut from."
            )
        if name in negated_scores:
            frame = frame.withColumn(name, -parse_number(frame, name))
    if predictions.weight_column and not (args.weight_kind or predictions.cluster_column):
        notes.append(
            "The AUC has no interval or test, since those depend on what the weights mean. Add "
            "--weight-kind counts if they count identical rows, or --weight-kind sampling if "
            "they undo a sampling."
        )
    return replace(predictions, frame=frame, negated_scores=negated_scores, notes=tuple(notes))


def _resolve_negated_scores(scores: list[str], names: list[str | None]) -> frozenset[str]:
    """Return the `scores` that --lower-is-positive selects. None in `names` selects all."""
    return frozenset(
        scores if None in names else (find_column(scores, str(name)) for name in names)
    )


def _find_positive_index(labels: Labels, args: argparse.Namespace, score: str) -> int:
    """Return which of the two elements of `score` is the score of the positive class."""
    positive = normalize_label(args.positive or "1")
    if args.classes:
        _check_class_count(args.classes, 2)
        keys = [*map(normalize_label, args.classes)]
        if positive not in keys:
            raise InputError("--positive must name one of --classes, but it is not given.")
        return keys.index(positive)
    if not labels.is_binary():
        raise InputError(
            f"{score} has a score for each of two classes, and the index of the class "
            f"{args.positive} is unknown. Give their labels in order with --classes A,B."
        )
    return int(positive == 1)


def _has_two_distinct_values(frame: DataFrame, name: str) -> bool:
    scores = frame.select(F.col(quote_identifier(name)).alias("score")).dropna()
    # The first rows nearly always have a third value, which avoids a shuffle of all the scores.
    return len(set(map(str, scores.head(1000)))) <= 2 and len(scores.distinct().head(3)) == 2
