"""Parses the command line, runs a command, and turns any failure into a short message."""

import argparse
import io
import os
import re
import sys
from collections.abc import Sequence

from sparkauc.cli import evaluate_command, sql_command
from sparkauc.cli.formats import OUTPUT_FORMATS
from sparkauc.cli.session import interrupt_event
from sparkauc.errors import InputError

_SPARKAUC_MESSAGE = re.compile(
    r"(?:Error: |Exception: |\] |^)(sparkauc: .*?)(?: SQLSTATE: \w+)?$", re.MULTILINE
)


def main(arguments: Sequence[str] | None = None) -> int:
    args = _build_parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # The locale's encoding may lack characters.
    try:
        exit_code: int = args.run(args)
        sys.stdout.flush()
    except (KeyboardInterrupt, Exception) as error:
        if isinstance(error, KeyboardInterrupt) or interrupt_event.is_set():
            interrupt_event.clear()
            print("sparkauc: interrupted.", file=sys.stderr)
            return 130
        if isinstance(error, BrokenPipeError):  # A consumer such as `head` closed the pipe.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        if args.verbose:
            raise
        print(_format_error(error), file=sys.stderr)
        return 1
    return exit_code


def _format_error(error: Exception) -> str:
    """Return the sparkauc message in `error`, or else its root cause, without traces or plans."""
    text = str(error)
    if isinstance(error, InputError):
        return text
    if messages := _SPARKAUC_MESSAGE.findall(text):
        return str(messages[-1])
    if causes := re.findall(r"^(?:Caused by)?: [\w.$]+: (.*)", text, re.MULTILINE):
        text = causes[-1]
    elif "Traceback (most recent call last)" in text:
        text = text.strip().splitlines()[-1]
    text = re.split(r";\n|\n\s*\n(?!== SQL)|\n\tat |\nJVM stacktrace", text.strip())[0]
    return f"sparkauc: {text[:1000] or type(error).__name__}"


def _build_parser() -> argparse.ArgumentParser:
    common_parser = argparse.ArgumentParser(add_help=False)
    common_parser.add_argument(
        "--format", choices=OUTPUT_FORMATS, help="of the result (default: table)"
    )
    common_parser.add_argument(
        "--decimal",
        choices=[".", ","],
        metavar="MARK",
        help="the decimal mark, . or , of a CSV file that leaves it open",
    )
    spark_group = common_parser.add_argument_group("Spark")
    address_group = spark_group.add_mutually_exclusive_group()
    address_group.add_argument(
        "--master", metavar="URL", help="default: a local Spark on all cores"
    )
    address_group.add_argument(
        "--remote", metavar="URL", help="a Spark Connect server, as sc://host:port"
    )
    spark_group.add_argument(
        "--conf",
        action="append",
        default=[],
        type=sql_command.parse_assignment,
        metavar="KEY=VALUE",
        help="a Spark setting; repeatable",
    )
    spark_group.add_argument(
        "--verbose", action="store_true", help="show Spark's log and full errors"
    )

    parser = argparse.ArgumentParser(
        prog="sparkauc", description="Exact model evaluation on Spark."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in (("evaluate", evaluate_command), ("sql", sql_command)):
        command_parser = commands.add_parser(
            name, parents=[common_parser], help=module.__doc__, description=module.__doc__
        )
        module.add_arguments(command_parser)
        command_parser.set_defaults(run=module.run_command)
    return parser
