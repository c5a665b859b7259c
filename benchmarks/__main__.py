"""Run every comparison and print a Markdown report. With --record, also replace the book's copy."""

import argparse
from pathlib import Path

from benchmarks.report import report

_RECORD = Path(__file__).parents[1] / "chapters/appendix/benchmarks.txt"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", action="store_true", help="write the report to the performance page")
    parser.add_argument("--no-book", action="store_true", help="leave out the builds of the book")
    parser.add_argument("--nist", type=Path, metavar="FOLDER", help="of NIST's 27 files on nonlinear regression")
    parser.add_argument("--tables", type=Path, metavar="FOLDER", help="of labelled tables, and radon.csv")
    flags = parser.parse_args()
    text = "\n".join(report(flags.tables, flags.nist, not flags.no_book)) + "\n"
    print(text, end="")
    if flags.record:
        _RECORD.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
