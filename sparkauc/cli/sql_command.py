"""Run SQL statements, with the functions registered."""

import argparse
import re
import sys

from sparkauc.cli.formats import ResultTable
from sparkauc.cli.readers.tables import read_table
from sparkauc.cli.session import show_progress, start_session
from sparkauc.cli.statements import split_statements
from sparkauc.cli.terminal import get_terminal_width
from sparkauc.errors import InputError
from sparkauc.execution.sql.expressions import quote_identifier


def parse_assignment(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not name or "=" not in text:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, but got {text!r}")
    return name, value


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source_group = parser.add_mutually_exclusive_group(required=True)
    source_group.add_argument(
        "file", nargs="?", metavar="FILE", help="statements, or - for standard input"
    )
    source_group.add_argument(
        "-e", dest="query", metavar="QUERY", help="statements, in place of FILE"
    )
    parser.add_argument(
        "--table",
        action="append",
        default=[],
        type=parse_assignment,
        metavar="NAME=PATH",
        help="make a file, directory, glob or - (standard input) the view NAME; repeatable",
    )


def run_command(args: argparse.Namespace) -> int:
    if [args.file, *(path for _, path in args.table)].count("-") > 1:
        raise InputError("standard input can be read once, so only one FILE or PATH may be -.")
    statements = split_statements(args.query if args.file is None else _read_script(args.file))
    if not statements:
        raise InputError("there is no SQL statement to run.")
    spark = start_session(args)
    for name, path in args.table:
        with show_progress(spark):
            read_table(spark, path, args.decimal).createOrReplaceTempView(quote_identifier(name))
    separator = ""
    for statement in statements:
        with show_progress(spark):
            frame = spark.sql(statement)
            result = ResultTable(frame.columns, frame.collect())
        if result.columns and not re.match(r"(?is)SET\s.*=", statement):
            text = result.render(args.format or "table", get_terminal_width())
            print(separator + text, end="")
            separator = "\n"
    return 0


def _read_script(file: str) -> str:
    try:
        with open(sys.stdin.fileno() if file == "-" else file, encoding="utf-8-sig") as script:
            return script.read()
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except FileNotFoundError:
        raise InputError(f"there is no file {file}. To run a query, put -e before it.") from None
