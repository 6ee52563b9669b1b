"""``jaxfs relevant``."""

import argparse
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from jaxfs.cli.loading import add_data_options, announce_task, as_flags, load
from jaxfs.cli.out_folder import add_out_option, prepare_out, write_folder
from jaxfs.cli.output import add_json_option, deferring_output_errors, notify, say, say_json
from jaxfs.cli.resources import add_resource_options
from jaxfs.cli.selector import add_running_options

if TYPE_CHECKING:
    from jaxfs import RelevantFeatures

_MAX_LINES = 50


def add_commands(commands: Any) -> None:
    parser = commands.add_parser(
        "relevant",
        help="list every column that is related to the target, at a stated error rate",
        description="List every column that is related to the target, alone or with others, and give each a q-value.",
        epilog="example: jaxfs relevant genes.csv --target diagnosis --fdr 0.05 --out found",
    )
    add_data_options(parser, time=False)
    add = parser.add_argument
    add(
        "--fdr",
        type=float,
        default=0.1,
        metavar="RATE",
        help="the false discovery rate: the share of the list that may on average be wrong (default: %(default)s)",
    )
    add("--exclude", action="append", metavar="NAME", help="a column not to test (repeatable)")
    add_running_options(add)
    add_json_option(parser)
    add_out_option(parser)
    add_resource_options(parser, distributed=False)
    parser.set_defaults(run=_relevant, library="jaxfs.estimators.all_relevant")


@deferring_output_errors()
def _relevant(options: argparse.Namespace) -> int:
    from jaxfs import AllRelevantSelector

    data = load(options)
    prepare_out(options, "relevant")
    selector = AllRelevantSelector(
        options.fdr,
        random_state=options.seed,
        n_jobs=options.jobs,
        progress=options.progress,
        exclude=options.exclude,
        keep=data.keep,
        screen=not options.no_screen,
        task=options.task,
    )
    result = selector.fit(data.X, data.y, data.groups, data.sample_weight).result_
    announce_task(options, data, result.task)
    notify(*(notices := tuple(map(as_flags, result.notices))))
    result = replace(result, notices=(*data.notices, *notices))
    fields = _fields(result) | data.shape_fields
    if options.json:
        say_json(fields)
    else:
        rest = "Pass --out or --json for every q-value."
        say(*result.lines(_MAX_LINES), "", f"Seed {result.seed}. {rest * (options.out is None)}".strip())
    if options.out is not None:
        from jaxfs.report.relevant import write_relevant

        about = result, data.X, data.y, options.file.name
        write_folder(options, fields, lambda folder, summary: write_relevant(folder, *about, summary))
    return 0


def _fields(result: "RelevantFeatures") -> dict[str, Any]:
    names = result.feature_names
    clusters = [
        {
            "features": [names[each] for each in members],
            "q_value": float(result.q_values[members[0]]),
            "shows_alone": bool(result.shows_alone[members[0]]),
            "frequency": float(result.frequencies[members[0]]),
        }
        for members in result.found
    ]
    return {
        "task": result.task,
        "selected": [name for name, is_listed in zip(names, result.support, strict=True) if is_listed],
        "clusters": clusters,
        "q_values": result.table["q_value"].to_dict(),
        "fdr": result.fdr,
        "explanation": result.explanation,
        "methods": result.methods,
        "seed": result.seed,
        "notices": list(result.notices),
    }
