"""``jaxfs rank``."""

import argparse
from typing import Any

from jaxfs.cli.output import deferring_output_errors, say, say_json
from jaxfs.cli.resources import add_resource_options
from jaxfs.cli.table import add_table_options, read


def add_commands(commands: Any) -> None:
    parser = commands.add_parser(
        "rank",
        help="score each column on its own",
        epilog="example: jaxfs rank cells.csv --target diagnosis --measure relieff",
    )
    add_table_options(parser, time=False)
    parser.add_argument(
        "--measure",
        default="info_gain",
        metavar="NAME",
        help="info_gain (default), gain_ratio, symmetrical_uncertainty, chi_squared, t_test, distance or relieff",
    )
    parser.add_argument("--jobs", type=int, metavar="N", help="threads (default: every core)")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_resource_options(parser, distributed=False)
    parser.set_defaults(run=_rank, library="jaxfs.estimators.score_features")


@deferring_output_errors()
def _rank(options: argparse.Namespace) -> int:
    from jaxfs import score_features

    table = read(options)
    scores = score_features(
        table.X,
        table.y,
        options.measure,
        groups=table.groups,
        sample_weight=table.sample_weight,
        n_jobs=options.jobs,
    )
    ranking = sorted(zip(table.X.columns, scores.tolist(), strict=True), key=lambda entry: -entry[1])
    if options.json:
        say_json(
            {
                "measure": options.measure,
                "scores": dict(ranking),
                "n_rows": len(table.X),
                "n_features": len(scores),
            }
        )
    else:
        width = max(len(options.measure), 11)
        say(
            f"{options.measure:>{width}}  feature",
            *(f"{score:{width}.5g}  {name}" for name, score in ranking),
        )
    return 0
