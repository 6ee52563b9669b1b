"""``jaxfs select`` and ``jaxfs demo``."""

import argparse
import contextlib
from typing import Any

from jaxfs.cli.output import EXIT_INTERRUPTED, notify, say, say_json
from jaxfs.cli.selector import add_selector_options, make_selector
from jaxfs.cli.table import Table, add_table_options, read


def add_commands(commands: Any) -> None:
    select = commands.add_parser(
        "select",
        help="find the columns that a classifier needs",
        epilog="example: jaxfs select cells.csv --target diagnosis --groups patient --seed 0",
    )
    add_table_options(select)
    select.set_defaults(run=lambda options: _select(options, read))
    demo = commands.add_parser("demo", help="select on a data set that scikit-learn ships")
    for parser in select, demo:
        parser.add_argument("--json", action="store_true", help="print one JSON object")
        add_selector_options(parser)
    demo.set_defaults(run=lambda options: _select(options, _demo_table), seed=0)


def _demo_table(options: argparse.Namespace) -> Table:
    from sklearn.datasets import load_breast_cancer

    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    notify(
        f"Wisconsin breast cancer (Wolberg, Street and Mangasarian): {len(X)} rows, {X.shape[1]} features."
    )
    return Table(X, y)


def _select(options: argparse.Namespace, load: Any) -> int:
    selector, table = make_selector(options), load(options)
    with contextlib.suppress(KeyboardInterrupt):
        selector.fit(*table)
    if not hasattr(selector, "result_"):
        raise KeyboardInterrupt
    result = selector.result_
    for notice in result.notices:
        notify(notice)
    if options.json:
        say_json(
            {
                "selected": result.selected,
                "score": result.score,
                "scoring": result.scoring,
                "n_rows": len(table.X),
                "n_features": len(result.support),
                "trials": result.trials,
                "seed": result.seed,
                "backend": result.backend,
                "interrupted": result.interrupted,
                "notices": result.notices,
            }
        )
    else:
        say(
            f"{'Interrupted. The best so far is' if result.interrupted else 'Selected'} "
            f"{len(result.selected)} of {len(result.support)} features:",
            *(f"  {name}" for name in result.selected),
            f"The search's own {result.scoring} (optimistic): {result.score:.4f}",
            f"{result.trials:,} trials in {result.seconds:.1f} s on {result.backend}, seed {result.seed}",
        )
    return EXIT_INTERRUPTED if result.interrupted else 0
