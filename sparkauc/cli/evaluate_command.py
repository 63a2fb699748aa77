"""Evaluate the predictions in a file, directory, glob or table."""

import argparse
import csv
import io
import re
import sys
import textwrap
from dataclasses import replace
from pathlib import PurePath

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession

from sparkauc.cli.diagnostics import (
    build_comparison_messages,
    describe_missing_scores,
    describe_near_duplicate_keys,
    find_inverted_models,
)
from sparkauc.cli.formats import OUTPUT_FORMATS, ResultTable, convert_structs, to_printable
from sparkauc.cli.input_guard import check_outputs_are_separate
from sparkauc.cli.limits import list_violations
from sparkauc.cli.locations import is_catalog_table
from sparkauc.cli.options import parse_evaluate_options
from sparkauc.cli.output import check_writable, write_output
from sparkauc.cli.predictions import list_text_columns, select_predictions
from sparkauc.cli.readers.tables import read_table
from sparkauc.cli.results import compute_class_reports, compute_results
from sparkauc.cli.session import show_progress, start_session
from sparkauc.cli.terminal import get_terminal_width
from sparkauc.core.metrics.best_point import OBJECTIVES
from sparkauc.core.metrics.inference import WEIGHT_KINDS
from sparkauc.errors import InputError

# An error exits with 1, and a usage error with 2.
EXIT_LIMIT_VIOLATED = 3
_CSV_SUFFIX = re.compile(r"\.(csv|tsv|tab|txt)(\.(gz|bz2|deflate|lz4|snappy|zst))?$", re.IGNORECASE)
_BINARY_ONLY_OPTIONS = (
    *("positive", "lower_is_positive", "cluster", "threshold", "click_value", "maximize"),
    *("min_precision", "min_recall", "max_fpr", "max_predicted_positive"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_argument = parser.add_argument
    add_argument(
        "path",
        metavar="PATH",
        help="Parquet, ORC, CSV, TSV or JSON, a table's name, or - for standard input",
    )
    score_group = parser.add_mutually_exclusive_group(required=True)
    score_group.add_argument(
        "--score", action="append", metavar="COL", help="repeat to compare models"
    )
    score_group.add_argument(
        "--class-scores",
        type=_split_names,
        default=[],
        metavar="A,B,C",
        help="a column for each class, named after its label, as in cat or prob_cat",
    )
    add_argument(
        "--classes",
        type=_split_names,
        default=[],
        metavar="A,B,C",
        help="the label of each of --class-scores, or of each element of an array score",
    )
    add_argument("--label", required=True, metavar="COL")
    add_argument(
        "--positive", metavar="VALUE", help="the positive class, for labels other than 0/1"
    )
    add_argument(
        "--lower-is-positive",
        action="append",
        nargs="?",
        default=[],
        metavar="COL",
        help="a lower score means a positive: for this score, or for all; repeatable",
    )
    add_argument(
        "--by", action="append", default=[], metavar="COL", help="group by this; repeatable"
    )
    add_argument("--cluster", metavar="COL", help="what makes rows alike, such as the user")
    add_argument("--weight", metavar="COL")
    add_argument(
        "--weight-kind",
        choices=WEIGHT_KINDS,
        help="whether weights count identical rows or undo a sampling; the interval needs it",
    )
    add_argument("--where", metavar="SQL", help="use only the rows that meet this condition")
    add_argument(
        "--metric",
        action="append",
        default=[],
        metavar="NAME",
        help="add a metric, such as gini or 'lift_at(0.1)'; repeatable",
    )

    threshold_group = parser.add_argument_group("thresholds")
    add_argument = threshold_group.add_argument
    add_argument(
        "--threshold", type=float, metavar="SCORE", help="add the decision at this threshold"
    )
    add_argument("--click-value", type=float, metavar="MONEY", help="what a positive earns")
    cost_group = threshold_group.add_mutually_exclusive_group()
    cost_group.add_argument(
        "--impression-cost", type=float, metavar="MONEY", help="what a row costs"
    )
    cost_group.add_argument("--cpm", type=float, metavar="MONEY", help="what a thousand rows cost")
    add_argument("--maximize", choices=OBJECTIVES, help="add the threshold that is best for this")
    for bound in ("--min-precision", "--min-recall", "--max-fpr"):
        add_argument(
            bound, type=float, metavar="RATE", help="a bound for the best threshold, from 0 to 1"
        )
    add_argument(
        "--max-predicted-positive", type=float, metavar="ROWS", help="the most that it may choose"
    )

    add_argument = parser.add_argument_group("results").add_argument
    add_argument(
        "--output",
        metavar="FILE",
        help="write the result here; .csv, .json and .parquet set the format",
    )
    add_argument("--report", metavar="FILE", help="write a self-contained HTML page")
    add_argument(
        "--overwrite", action="store_true", help="replace --output and --report if they exist"
    )
    for relation in ("under", "over"):
        add_argument(
            f"--fail-{relation}",
            action="append",
            default=[],
            metavar="METRIC=VALUE",
            help=f"exit with {EXIT_LIMIT_VIOLATED} if any group or model is {relation} this; "
            "repeatable",
        )


def _split_names(text: str) -> list[str]:
    """Split `text` at commas. A name that contains one goes in double quotes."""
    [names] = csv.reader([text.replace("\n", " ")], skipinitialspace=True)
    if not names:
        raise argparse.ArgumentTypeError("expected names separated by commas, but got none")
    return [name.strip() for name in names]


def run_command(args: argparse.Namespace) -> int:
    options = parse_evaluate_options(args)
    if args.report:
        from sparkauc.cli.report.html import render_report  # Needs the `plot` extra.
    outputs = {"--output": args.output, "--report": args.report}
    outputs = {option: path for option, path in outputs.items() if path}
    spark = start_session(args, args.path)
    check_outputs_are_separate(spark, args.path, outputs)
    for option, path in outputs.items():
        check_writable(spark, option, path, args.overwrite)
    is_table_format = args.format in (None, "table")
    with show_progress(spark):
        text_columns = list_text_columns(args)
        table = read_table(spark, args.path, args.decimal, text_columns=text_columns)
        predictions = select_predictions(table, args, _is_csv_input(spark, args.path, table))
        if predictions.class_names:
            _reject_binary_options(args, len(predictions.class_names))
        with_curves = bool(args.report) and not predictions.group_columns
        results = overall_results = compute_results(predictions, options, with_curves)
        if args.report and predictions.group_columns:
            ungrouped = replace(predictions, group_columns={})
            overall_results = compute_results(ungrouped, options, with_curves=True)
        notes = (
            *predictions.notes,
            *describe_missing_scores(results),
            *describe_near_duplicate_keys(results),
        )
        predictions = replace(predictions, notes=notes)
        inverted_models = find_inverted_models(overall_results)
        results = results.clear_best_thresholds(inverted_models)
        overall_results = overall_results.clear_best_thresholds(inverted_models)
        violations = list_violations(results, options.limits)
        prints_table = is_table_format and not args.output
        shows_classes = predictions.class_names and (args.report or prints_table)
        class_reports = compute_class_reports(predictions) if shows_classes else {}
        if args.report:
            group_results = results if predictions.group_columns else None
            report_html = render_report(
                args, options, predictions, overall_results, group_results, class_reports
            )

    written_paths = {}
    if args.output:
        content = _encode_result(results.to_table(), args.output, args.format)
        written_paths[args.output] = write_output(spark, args.output, content, args.overwrite)
    else:
        print(results.to_table().render(args.format or "table", get_terminal_width()), end="")
        for model, class_table in class_reports.items() if is_table_format else ():
            text = class_table.render("table", get_terminal_width())
            print(f"\n{to_printable(model)}, by class:\n{text}", end="")
    sys.stdout.flush()
    for message in build_comparison_messages(results, predictions, inverted_models):
        if is_table_format:
            print(f"\n{_wrap_text(message)}", flush=True)
        else:  # On stdout, it would corrupt a CSV or JSON result.
            print(message, file=sys.stderr)
    for note in predictions.notes:
        print(f"Note: {note}", file=sys.stderr)
    if args.report:
        report_path = write_output(spark, args.report, report_html.encode(), args.overwrite)
        written_paths[args.report] = report_path
        print(f"Wrote {report_path}", file=sys.stderr)
    for violation in violations:
        print(f"Failed: {violation}", file=sys.stderr)
    if conflicts := [
        f"{path} was created during the run and is unchanged. The result is in {written_path}."
        for path, written_path in written_paths.items()
        if written_path != path
    ]:
        raise InputError(" ".join(conflicts))
    return EXIT_LIMIT_VIOLATED if violations else 0


def _is_csv_input(spark: SparkSession, path: str, table: DataFrame) -> bool:
    has_csv_files = any(map(_CSV_SUFFIX.search, table.inputFiles()))
    return has_csv_files and not is_catalog_table(spark, path)


def _wrap_text(text: str) -> str:
    return textwrap.fill(text, get_terminal_width(), break_long_words=False, break_on_hyphens=False)


def _reject_binary_options(args: argparse.Namespace, class_count: int) -> None:
    for name in _BINARY_ONLY_OPTIONS:
        if getattr(args, name) not in (None, []):
            raise InputError(
                f"--{name.replace('_', '-')} requires one score per row, but there is one for "
                f"each of {class_count} classes. Omit it, or give one class's column as --score."
            )


def _encode_result(result: ResultTable, path: str, format_name: str | None) -> bytes:
    format_name = format_name or PurePath(path).suffix[1:].lower()
    if format_name == "parquet":
        buffer = io.BytesIO()
        pq.write_table(pa.Table.from_pylist(convert_structs(result.to_records())), buffer)
        return buffer.getvalue()
    return result.render(format_name if format_name in OUTPUT_FORMATS else "table").encode()
