"""Measures how the default's subsets hold up on unseen rows, beside other selectors'.

The public tables are read from the folder that JAXFS_DATA names.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import pandas as pd

from experiments.quality import planted, records, tables, weak
from experiments.quality.madelon import madelon
from experiments.quality.methods import DEFAULT, EVERYTHING, METHODS
from experiments.quality.own_model import MODELS, own_model
from experiments.quality.pcmac import pcmac
from experiments.quality.sick import sick
from experiments.quality.splits import HELD_OUT, TABLES, TUNING, Split

_GROUPS = {"tuning": TUNING, "held-out": HELD_OUT}


def main() -> None:
    options = _parser().parse_args()
    for line in options.run(options):
        print(line, flush=True)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m experiments.quality", description=__doc__)
    parts = parser.add_subparsers(required=True)

    def add(
        name: str, help: str, run: Callable[[argparse.Namespace], Iterator[str]]
    ) -> argparse.ArgumentParser:
        part = parts.add_parser(name, help=help, description=help)
        part.set_defaults(run=run)
        return part

    part = add("tables", "every method on the public tables", _tables)
    _add_records(part, list(METHODS), n_splits=10)
    _add_tables(part)

    part = add("large", "tall generated tables with many weak features", _large)
    _add_records(part, [DEFAULT], n_splits=2)
    part.add_argument("--rows", type=int, default=weak.N_ROWS, help="training rows")

    part = add("pcmac", "the default's words beside chi-square's", _pcmac)
    _add_records(part, [DEFAULT], n_splits=10)

    part = add("own-model", "selecting for one model, beside RFECV around it", _own_model)
    part.add_argument("--models", nargs="+", default=MODELS, choices=MODELS)
    _add_splits(part, 3)
    _add_tables(part)

    part = add("sick", "the verdict beside LightGBM on the same folds", lambda options: sick(options.seeds))
    part.add_argument("--seeds", type=int, default=3)

    add("madelon", "Madelon's own validation file", lambda _: madelon())
    add("rare", "planted features in a tall table with a rare class", lambda _: planted.rare_class())
    add("limits", "planted features in a very tall and a very wide table", lambda _: planted.limits())
    return parser


def _add_records(part: argparse.ArgumentParser, methods: list[str], n_splits: int) -> None:
    part.add_argument("file", type=Path, help="keeps the results; what it already holds is not run again")
    part.add_argument("--methods", nargs="+", default=methods, choices=METHODS, help="those to run")
    part.add_argument(
        "--redo", choices=METHODS, help="forget this method's results on every table, and run only it"
    )
    part.add_argument("--report", action="store_true", help="run nothing, and print what the file holds")
    _add_splits(part, n_splits)


def _add_splits(part: argparse.ArgumentParser, n_splits: int) -> None:
    part.add_argument("--splits", type=int, default=n_splits, help="their seeds count from 0")
    part.add_argument("--jobs", type=int, default=1, help="worker processes, of one thread each")


def _add_tables(part: argparse.ArgumentParser) -> None:
    choices, help = [*TABLES, *_GROUPS], "names, or tuning or held-out (default: all)"
    part.add_argument("--tables", nargs="+", default=TABLES, choices=choices, metavar="NAME", help=help)


def _tables(options: argparse.Namespace) -> Iterator[str]:
    return tables.report(_records(options, _named_tables(options)))


def _large(options: argparse.Namespace) -> Iterator[str]:
    names = weak.names(options.rows)
    return tables.by_table(_records(options, names, weak.draw), names)


def _pcmac(options: argparse.Namespace) -> Iterator[str]:
    found = _records(options, ["pcmac"])
    return pcmac(found[found["method"] == DEFAULT])


def _own_model(options: argparse.Namespace) -> Iterator[str]:
    return own_model(options.models, _named_tables(options), options.splits, options.jobs)


def _records(
    options: argparse.Namespace, names: Sequence[str], draw: Callable[[str, int], Split] = Split.draw
) -> pd.DataFrame:
    """Run what the options ask for and the file lacks, and return every method's records on these tables."""
    if not options.report:
        if options.redo:
            records.forget(options.file, options.redo)
        methods = dict.fromkeys([EVERYTHING, *([options.redo] if options.redo else options.methods)])
        records.complete(options.file, names, options.splits, list(methods), options.jobs, draw)
    found = records.read(options.file)
    return found[found["table"].isin(names) & (found["split"] < options.splits)]


def _named_tables(options: argparse.Namespace) -> list[str]:
    return list(dict.fromkeys(table for name in options.tables for table in _GROUPS.get(name, [name])))


if __name__ == "__main__":
    main()
