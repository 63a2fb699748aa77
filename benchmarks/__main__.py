import argparse
import importlib
import multiprocessing
import sys
import tempfile
from pathlib import Path

SECTIONS = (
    *("headline", "targets", "functions", "inputs", "interfaces"),
    *("small_heap", "connect", "planning", "limits"),
)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; default all")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every row count")
    parser.add_argument(
        "--runs", type=int, default=3, help="runs of each implementation; fewer if it is slow"
    )
    parser.add_argument("--only", default="", help="a regex that selects cases by name")
    parser.add_argument("--data", type=Path, help="keep the generated data here, and reuse it")
    parser.add_argument("--list", action="store_true", help="print the sections and exit")
    options = parser.parse_args()
    if options.list:
        print(*SECTIONS, sep="\n")
        return
    if unknown_sections := set(options.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(unknown_sections)}")
    with tempfile.TemporaryDirectory() as temporary_directory:
        options.data = options.data or Path(temporary_directory)
        for name in options.sections or SECTIONS:
            print(f"\n### {name}\n", flush=True)
            # One process per section: heap sizes differ, and Connect needs its own process.
            section = importlib.import_module(f"benchmarks.{name}")
            process = multiprocessing.get_context("spawn").Process(
                target=section.run_section, args=(options,)
            )
            process.start()
            process.join()
            if process.exitcode:
                sys.exit(f"section {name} failed with exit code {process.exitcode}")


if __name__ == "__main__":
    main()
