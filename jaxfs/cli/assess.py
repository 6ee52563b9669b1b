"""``jaxfs assess`` and ``jaxfs compare``."""

import argparse
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from jaxfs.cli.out_folder import add_out_option, prepare_out, write_out
from jaxfs.cli.output import deferring_output_errors, notify, say, say_json, table_lines
from jaxfs.cli.resources import add_resource_options
from jaxfs.cli.selector import add_selector_options, make_selector
from jaxfs.cli.table import Table, add_table_options, read

if TYPE_CHECKING:
    from jaxfs import Assessment

_METHODS = ["auto", "ranker:knn", "forward:knn", "best_first:cfs"]
_MAX_FEATURES_SHOWN = 30


def add_commands(commands: Any) -> None:
    assess = commands.add_parser(
        "assess",
        help="estimate how a selection does on new rows",
        epilog="example: jaxfs assess cells.csv --target diagnosis --model RandomForestClassifier",
    )
    assess.set_defaults(run=_assess, library="jaxfs.analysis.nested")
    assess.add_argument(
        "--random-subsets", type=int, default=10, metavar="N", help="how many to score beside the selection"
    )
    compare = commands.add_parser(
        "compare",
        help="assess several methods on the same folds",
        epilog="example: jaxfs compare cells.csv --target diagnosis --method auto --method best_first:cfs",
    )
    compare.set_defaults(run=_compare, library="jaxfs.analysis.nested")
    compare.add_argument(
        "--method",
        action="append",
        metavar="SEARCH[:EVALUATOR]",
        help=f"repeat it for each (default: {', '.join(_METHODS)})",
    )
    for parser in assess, compare:
        add_table_options(parser)
        parser.add_argument("--json", action="store_true", help="print one JSON object")
        add_out_option(parser)
        add_assessment_options(parser, folds=5)
        add_selector_options(parser)
        add_resource_options(parser)


def add_assessment_options(parser: argparse.ArgumentParser, folds: int) -> Any:
    group = parser.add_argument_group("the held-out estimate")
    group.add_argument(
        "--folds", type=int, default=folds, metavar="N", help=f"outer folds (default: {folds})"
    )
    group.add_argument(
        "--model",
        default="auto",
        metavar="NAME",
        help="the final classifier, such as knn, c45, RandomForestClassifier or LogisticRegression",
    )
    return group


def nested_arguments(options: argparse.Namespace, table: Table, seed: int | None) -> dict[str, Any]:
    """The arguments that ``assess`` and ``compare`` share."""
    rows = {name: value for name, value in table._asdict().items() if name != "notices"}
    return rows | {"cv": options.folds, "model": options.model, "random_state": seed}


def report_lines(report: "Assessment") -> list[str]:
    summary = report.summary.rename(columns={"standard_error": "std. error"})
    return [
        f"Held-out {report.scoring} of {report.model}, selecting anew in each of {len(report.folds)} folds:",
        *(f"  {line}" for line in table_lines(summary)),
        f"The folds kept {report.size:.1f} features on average, with stability {report.stability:.2f}.",
        report.verdict,
    ]


def report_fields(report: "Assessment") -> dict[str, Any]:
    scores = "score", "standard_error", "baseline_score", "random_score", "majority_score"
    others = (
        "gain",
        "gain_standard_error",
        "helped",
        "verdict",
        "size",
        "stability",
        "scoring",
        "model",
        "seed",
    )
    frequencies = report.frequencies
    return {name: getattr(report, name) for name in (*scores, *others, "notices")} | {
        "frequencies": frequencies[frequencies > 0].to_dict(),
        "folds": report.folds.to_dict("records"),
    }


@deferring_output_errors()
def _assess(options: argparse.Namespace) -> int:
    from jaxfs import assess
    from jaxfs.engine.checkpoint import open_checkpoint

    selector, table = make_selector(options), read(options)
    prepare_out(options, "assessment")
    arguments = nested_arguments(options, table, options.seed)
    with open_checkpoint(options.checkpoint, "assessment", table.is_converted) as checkpoint:
        report = assess(selector, **arguments, n_random=options.random_subsets, checkpoint=checkpoint)
    notify(*report.notices)
    report = replace(report, notices=(*table.notices, *report.notices))
    fields = report_fields(report) | {"n_rows": len(table.X), "n_features": table.X.shape[1]}
    if options.json:
        say_json(fields)
    else:
        say(*report_lines(report), *_frequency_lines(report))
    write_out(options, fields, assessment=report)
    return 0


def _frequency_lines(report: "Assessment") -> list[str]:
    chosen = report.frequencies[report.frequencies > 0]
    n_hidden = len(chosen) - _MAX_FEATURES_SHOWN
    return [
        f"How often each feature was chosen (seed {report.seed}):",
        *(f"  {share:4.0%}  {name}" for name, share in chosen.iloc[:_MAX_FEATURES_SHOWN].items()),
        *[f"  and {n_hidden:,} more, which --json lists"] * (n_hidden > 0),
    ]


@deferring_output_errors()
def _compare(options: argparse.Namespace) -> int:
    from jaxfs import compare
    from jaxfs.engine.checkpoint import open_checkpoint

    selectors = {}
    for method in options.method or (_METHODS if options.search == "auto" else [options.search]):
        search, _, evaluator = method.partition(":")
        parts = {"search": search, "evaluator": evaluator or options.evaluator}
        selectors[method] = make_selector(argparse.Namespace(**vars(options) | parts))
    table = read(options)
    prepare_out(options, "comparison")
    with open_checkpoint(options.checkpoint, "comparison", table.is_converted) as checkpoint:
        results = compare(selectors, **nested_arguments(options, table, options.seed), checkpoint=checkpoint)
    facts = results.attrs
    notify(*facts["notices"])
    facts["notices"] = (*table.notices, *facts["notices"])
    shape = {"n_rows": len(table.X), "n_features": table.X.shape[1]}
    fields = {"methods": results.to_dict("index"), **facts, **shape}
    if options.json:
        say_json(fields)
    else:
        shown = results.set_axis([name.replace("standard_error", "error") for name in results], axis=1)
        say(
            "Held-out {scoring} of {model} over the same {folds} folds, seed {seed}:".format(**facts),
            *table_lines(shown, size=".1f", stability=".2f", seconds=".2f"),
        )
    write_out(options, fields, comparison=results)
    return 0
