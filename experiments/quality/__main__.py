"""Measures how the default's subsets hold up on unseen rows, beside other selectors'.

The tables are read from the folder that JAXFS_DATA names.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

from experiments.quality import large, records, tables
from experiments.quality.madelon import madelon
from experiments.quality.methods import EVERYTHING, METHODS
from experiments.quality.splits import HELD_OUT, TABLES, TUNING

_GROUPS = {"tuning": TUNING, "held-out": HELD_OUT}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.quality", description=__doc__)
    parts = parser.add_subparsers(required=True)

    part = parts.add_parser("tables", help="every method on the public tables")
    part.add_argument("file", type=Path, help="keeps the results; what it already holds is not run again")
    part.add_argument("--methods", nargs="+", default=list(METHODS), choices=METHODS, help="those to run")
    part.add_argument("--tables", nargs="+", default=TABLES, choices=[*TABLES, *_GROUPS], metavar="NAME")
    part.add_argument("--splits", type=int, default=10, help="their seeds count from 0")
    part.add_argument("--redo", choices=METHODS, help="forget all of this method's results, and run only it")
    part.add_argument("--report", action="store_true", help="run nothing, and print what the file holds")
    part.add_argument("--jobs", type=int, default=1, help="worker processes, of one thread each")
    part.set_defaults(run=_tables)

    parts.add_parser("madelon", help="Madelon's own validation file").set_defaults(run=lambda _: madelon())
    parts.add_parser("rare", help="a tall table with a rare class").set_defaults(
        run=lambda _: large.rare_class()
    )
    parts.add_parser("limits", help="a very tall and a very wide table").set_defaults(
        run=lambda _: large.limits()
    )

    options = parser.parse_args()
    for line in options.run(options):
        print(line, flush=True)


def _tables(options: argparse.Namespace) -> Iterator[str]:
    names = _named_tables(options)
    if not options.report:
        if options.redo:
            records.forget(options.file, options.redo)
        methods = dict.fromkeys([EVERYTHING, *([options.redo] if options.redo else options.methods)])
        records.complete(options.file, names, options.splits, list(methods), options.jobs)
    found = records.read(options.file)
    return tables.report(found[found["table"].isin(names) & (found["split"] < options.splits)])


def _named_tables(options: argparse.Namespace) -> list[str]:
    return list(dict.fromkeys(table for name in options.tables for table in _GROUPS.get(name, [name])))


if __name__ == "__main__":
    main()
