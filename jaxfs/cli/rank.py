"""``jaxfs rank``."""

import argparse
from typing import Any

from jaxfs.cli.loading import add_data_options, announce_task, load
from jaxfs.cli.output import add_json_option, deferring_output_errors, say, say_json
from jaxfs.cli.resources import add_resource_options


def add_commands(commands: Any) -> None:
    parser = commands.add_parser(
        "rank",
        help="rank the columns by how much each says about the target",
        description="Give each column a score for how much it says about the target, and list them best first.",
        epilog="example: jaxfs rank cells.csv --target diagnosis --measure relieff",
    )
    add_data_options(parser, time=False)
    parser.add_argument(
        "--measure",
        default="info_gain",
        metavar="NAME",
        help="the score: info_gain (default), gain_ratio, symmetrical_uncertainty, chi_squared, t_test, distance, "
        "relieff, correlation, f_test, l1, boosting or mrmr",
    )
    parser.add_argument(
        "--jobs", type=int, metavar="N", help="how many CPU threads to use (default: every core)"
    )
    add_json_option(parser)
    add_resource_options(parser, distributed=False)
    parser.set_defaults(run=_rank, library="jaxfs.estimators.score_features")


@deferring_output_errors()
def _rank(options: argparse.Namespace) -> int:
    from jaxfs import score_features
    from jaxfs.selection.encoding import encode_table, needs_of

    data = load(options)
    task = encode_table(
        data.X, data.y, None, None, options.task, needs_of(measure=options.measure), allow_sparse=True
    ).target.task
    announce_task(options, data, task)
    scores = score_features(
        data.X,
        data.y,
        options.measure,
        task=task,
        groups=data.groups,
        sample_weight=data.sample_weight,
        n_jobs=options.jobs,
    )
    ranking = sorted(zip(data.X.columns, scores.tolist(), strict=True), key=lambda entry: -entry[1])
    if options.json:
        say_json({"task": task, "measure": options.measure, "scores": dict(ranking), **data.shape_fields})
    else:
        width = max(len(options.measure), 11)
        say(
            f"{options.measure:>{width}}  feature",
            *(f"{score:{width}.5g}  {name}" for name, score in ranking),
        )
    return 0
