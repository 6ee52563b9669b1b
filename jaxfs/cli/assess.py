"""``jaxfs assess`` and ``jaxfs compare``."""

import argparse
import math
import statistics
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxfs._utils.text import for_task, score_text
from jaxfs.cli.loading import LoadedData, add_data_options, announce_task, load, load_test
from jaxfs.cli.out_folder import add_out_option, prepare_out, write_out
from jaxfs.cli.output import add_json_option, deferring_output_errors, notify, say, say_json, table_lines
from jaxfs.cli.resources import add_resource_options
from jaxfs.cli.selector import add_selector_options, make_selector

if TYPE_CHECKING:
    from jaxfs import Assessment

_METHODS = ["auto", "ranker:knn", "forward:knn", "best_first:cfs"]
_MAX_FEATURES_SHOWN = 30


def add_commands(commands: Any) -> None:
    assess = commands.add_parser(
        "assess",
        help="estimate how well selected columns will predict new rows",
        description="Estimate how well selected columns will predict new rows. The table is split into folds. In each, "
        "columns are selected on the training rows, and a model that uses them is scored on the held-out rows.",
        epilog="example: jaxfs assess cells.csv --target diagnosis --model RandomForestClassifier",
    )
    assess.set_defaults(run=_assess, library="jaxfs.analysis.nested")
    assess.add_argument(
        "--random-subsets",
        type=int,
        default=10,
        metavar="N",
        help="how many random subsets to score for comparison (default: %(default)s)",
    )
    compare = commands.add_parser(
        "compare",
        help="compare several ways of selecting",
        description="Assess several ways of selecting, on the same folds and with the same model.",
        epilog="example: jaxfs compare cells.csv --target diagnosis --method auto --method best_first:cfs",
    )
    compare.set_defaults(run=_compare, library="jaxfs.analysis.nested")
    compare.add_argument(
        "--method",
        action="append",
        metavar="SEARCH[:EVALUATOR]",
        help=f"a method to assess, named as for --search and --evaluator (repeatable; default: {', '.join(_METHODS)})",
    )
    for parser in assess, compare:
        add_data_options(parser)
        add_json_option(parser)
        add_out_option(parser)
        group = add_assessment_options(parser, folds=5)
        if parser is assess:
            add_test_option(group)
            add_permutations_option(group)
        add_selector_options(parser)
        add_resource_options(parser)


def add_assessment_options(parser: argparse.ArgumentParser, folds: int) -> Any:
    group = parser.add_argument_group("estimating the score on new rows")
    group.add_argument(
        "--folds",
        type=int,
        default=folds,
        metavar="N",
        help="how many folds to hold out in turn, selecting again for each (default: %(default)s)",
    )
    group.add_argument(
        "--model",
        default="auto",
        metavar="NAME",
        help="the model to score on held-out rows: trees, linear, neighbours, or a name such as c45, LGBMClassifier, "
        "LogisticRegression or Ridge (default: the model that you selected for, or else one of each of those three "
        "families)",
    )
    return group


def add_test_option(group: Any) -> None:
    group.add_argument(
        "--test",
        type=Path,
        metavar="FILE",
        help="a second table with the same columns, to score on once in place of folds",
    )


def add_permutations_option(group: Any) -> None:
    group.add_argument(
        "--permutations",
        type=int,
        default=0,
        metavar="N",
        help="repeat the estimate on N shuffled targets, such as 99, for a p-value; this takes up to N times as long",
    )


def nested_arguments(options: argparse.Namespace, data: LoadedData, seed: int | None) -> dict[str, Any]:
    """The arguments that ``assess`` and ``compare`` share."""
    rows = {name: value for name, value in data._asdict().items() if name != "notices"}
    return rows | {"cv": options.folds, "model": options.model, "random_state": seed}


def assessment_lines(assessment: "Assessment") -> list[str]:
    summary = assessment.summary.rename(columns={"standard_error": "std. error"})
    kept = f"The folds kept {assessment.size:.1f} features on average, with stability {assessment.stability:.2f}."
    return [
        f"Held-out {assessment.scoring} of {assessment.model}{for_task(assessment.task)}, {assessment.protocol}:",
        *(f"  {line}" for line in table_lines(summary.dropna(axis=1, how="all"))),
        *_model_lines(assessment),
        *[kept] * (len(assessment.folds) > 1),
        *_permutation_lines(assessment),
        assessment.verdict,
    ]


def _model_lines(assessment: "Assessment") -> list[str]:
    if not assessment.others:
        return []
    headings = {"score": "selected", "baseline_score": "all features", "gain_standard_error": "std. error"}
    table = assessment.by_model[["score", "baseline_score", "gain", "gain_standard_error"]]
    lines = table_lines(table.rename(columns=headings), scores="selected")
    return ["By each model (the first did best within training rows):", *(f"  {line}" for line in lines)]


def _permutation_lines(assessment: "Assessment") -> list[str]:
    if not (scores := [score for score in assessment.permuted_scores if not math.isnan(score)]):
        return []
    median, best = (score_text(each, assessment.score) for each in (statistics.median(scores), max(scores)))
    return [f"With {assessment.permuted}, the median score was {median} and the best {best}."]


def assessment_fields(assessment: "Assessment") -> dict[str, Any]:
    scores = "score", "standard_error", "baseline_score", "random_score", "majority_score"
    others = (
        "gain",
        "gain_standard_error",
        "gain_interval",
        "margin",
        "outcome",
        "helped",
        "verdict",
        "p_value",
        "permuted",
        "permuted_scores",
        "size",
        "stability",
        "task",
        "scoring",
        "model",
        "on_test",
        "seed",
    )
    frequencies = assessment.frequencies
    return {name: getattr(assessment, name) for name in (*scores, *others, "notices")} | {
        "by_model": assessment.by_model.to_dict("index"),
        "frequencies": frequencies[frequencies > 0].to_dict(),
        "folds": assessment.folds.to_dict("records"),
    }


@deferring_output_errors()
def _assess(options: argparse.Namespace) -> int:
    from jaxfs import assess
    from jaxfs.engine.checkpoint import open_checkpoint

    selector, data = make_selector(options), load(options)
    prepare_out(options, "assessment")
    arguments = nested_arguments(options, data, options.seed)
    arguments |= {"test": load_test(options, data), "permutations": options.permutations}
    with open_checkpoint(options.checkpoint, "assessment", data.is_converted) as checkpoint:
        assessment = assess(selector, **arguments, n_random=options.random_subsets, checkpoint=checkpoint)
    announce_task(options, data, assessment.task)
    notify(*assessment.notices)
    assessment = replace(assessment, notices=(*data.notices, *assessment.notices))
    fields = assessment_fields(assessment) | data.shape_fields
    if options.json:
        say_json(fields)
    else:
        say(*assessment_lines(assessment), *_frequency_lines(assessment))
    write_out(options, fields, data, assessment=assessment)
    return 0


def _frequency_lines(assessment: "Assessment") -> list[str]:
    chosen = assessment.frequencies[assessment.frequencies > 0]
    n_hidden, is_single = len(chosen) - _MAX_FEATURES_SHOWN, len(assessment.folds) == 1
    return [
        f"{'Selected' if is_single else 'How often each feature was chosen'} (seed {assessment.seed}):",
        *(
            f"  {name}" if is_single else f"  {share:4.0%}  {name}"
            for name, share in chosen.iloc[:_MAX_FEATURES_SHOWN].items()
        ),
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
    data = load(options)
    prepare_out(options, "comparison")
    with open_checkpoint(options.checkpoint, "comparison", data.is_converted) as checkpoint:
        results = compare(selectors, **nested_arguments(options, data, options.seed), checkpoint=checkpoint)
    facts = results.attrs
    announce_task(options, data, facts["task"])
    notify(*facts["notices"])
    facts["notices"] = (*data.notices, *facts["notices"])
    fields = {"methods": results.to_dict("index"), **facts, **data.shape_fields}
    if options.json:
        say_json(fields)
    else:
        renamed = results.set_axis([name.replace("standard_error", "error") for name in results], axis=1)
        say(
            "Held-out {scoring} of {model}{} over the same {folds} folds, seed {seed}:".format(
                for_task(facts["task"]), **facts
            ),
            *table_lines(renamed, size=".1f", stability=".2f", seconds=".2f"),
        )
    write_out(options, fields, data, comparison=results)
    return 0
