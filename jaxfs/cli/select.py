"""``jaxfs select`` and ``jaxfs demo``."""

import argparse
import contextlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from jaxfs._utils.options import check_count
from jaxfs.cli.assess import (
    add_assessment_options,
    add_permutations_option,
    add_test_option,
    assessment_fields,
    assessment_lines,
    nested_arguments,
)
from jaxfs.cli.loading import LoadedData, add_data_options, announce_task, load, load_test, reading_options
from jaxfs.cli.out_folder import add_out_option, prepare_out, write_out, writes_out
from jaxfs.cli.output import (
    EXIT_INTERRUPTED,
    add_json_option,
    deferring_output_errors,
    notify,
    say,
    say_json,
    table_lines,
)
from jaxfs.cli.resources import add_resource_options
from jaxfs.cli.selection_text import evidence_lines, search_lines, selection_lines
from jaxfs.cli.selector import add_selector_options, make_selector

if TYPE_CHECKING:
    import pandas as pd

    from jaxfs import Assessment, FeatureSelector, Result
    from jaxfs.analysis.final_model import FinalModel
    from jaxfs.engine.checkpoint import Checkpoint

_FOLDS = 3  # The estimate uses few folds, since each costs up to one more fit.
_MAX_SWAPS = 250  # Unless --substitutes is given, a report scores at most this many subsets to find them.


def add_commands(commands: Any) -> None:
    select = commands.add_parser(
        "select",
        help="find the columns that a model needs",
        description="Find the columns that a model needs, and then estimate how well they will predict new rows. "
        "Most tables need only --target.",
        epilog="example: jaxfs select cells.csv --target diagnosis --groups patient --seed 0",
    )
    add_data_options(select)
    select.set_defaults(run=lambda options: _select(options, load))
    demo = commands.add_parser(
        "demo",
        help="try 'select' on a sample data set",
        description="Run 'jaxfs select' on the Wisconsin breast cancer data that comes with scikit-learn.",
    )
    for parser in select, demo:
        parser.set_defaults(library="jaxfs.analysis.final_model")
        add_json_option(parser)
        add_out_option(parser)
        parser.add_argument(
            "--trade-off",
            action="store_true",
            help="also show the best score for each number of features, or each cost",
        )
        parser.add_argument(
            "--substitutes",
            action="store_true",
            help="also show which columns could replace each selected one",
        )
        add = parser.add_argument_group("with --substitutes").add_argument
        add(
            "--min-similarity",
            type=float,
            default=0.7,
            metavar="R",
            help="the lowest correlation that a substitute may have with the selected column (default: %(default)s)",
        )
        add(
            "--tolerance",
            type=float,
            metavar="SCORE",
            help="how far a substitute may lower the score (default: two standard errors)",
        )
        add(
            "--candidates",
            type=int,
            default=10,
            metavar="N",
            help="how many similar columns to try for each selected one (default: %(default)s)",
        )
        add_permutations_option(group := add_assessment_options(parser, _FOLDS))
        either = group.add_mutually_exclusive_group()
        either.add_argument("--no-assess", action="store_true", help="skip this estimate, which saves time")
        if parser is select:
            add_test_option(either)
        add_selector_options(parser)
        add_resource_options(parser)
    demo.set_defaults(run=lambda options: _select(options, _demo_data), seed=0)


def _demo_data(options: argparse.Namespace) -> LoadedData:
    from sklearn.datasets import load_breast_cancer

    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    notify(
        f"Wisconsin breast cancer (Wolberg, Street and Mangasarian): {len(X)} rows, {X.shape[1]} features."
    )
    return LoadedData(X, y)


@deferring_output_errors()
def _select(options: argparse.Namespace, load_data: Callable[[argparse.Namespace], LoadedData]) -> int:
    from jaxfs.analysis.final_model import final_models
    from jaxfs.engine.checkpoint import open_checkpoint

    check_count("--folds", options.folds, 2)
    check_count("--permutations", options.permutations, 0)
    if options.permutations and options.no_assess:
        raise ValueError(
            "--permutations tests the held-out estimate, which --no-assess skips. Leave one out."
        )
    selector, data = make_selector(options), load_data(options)
    selector.set_params(keep=data.keep)
    model = final_models(options.model)[0]  # Refuse a misspelt name before the search starts.
    test = load_test(options, data)
    prepare_out(options, "result", *["assessment"] * (not options.no_assess))
    with open_checkpoint(options.checkpoint, "select command", data.is_converted) as checkpoint:
        checkpoint.verify(outer_folds=options.folds, model=options.model)
        if len(model.need.tasks) == 1 and not options.no_assess:
            data = _for_model(selector, model, data, checkpoint.part("selection"))
        return _select_and_assess(selector, options, data, test, checkpoint)


def _for_model(
    selector: "FeatureSelector", model: "FinalModel", data: LoadedData, checkpoint: "Checkpoint"
) -> LoadedData:
    """Let a final model that serves one task decide the selection's, or refuse it before the search starts."""
    from jaxfs.selection.columns import excluded_by_all
    from jaxfs.selection.encoding import encode_table, selector_needs

    needs, excluded = [*selector_needs(selector), model.need], partial(excluded_by_all, [selector.exclude])
    if encode_table(
        data.X, data.y, None, None, selector.task, needs, checkpoint.task_taken, excluded, allow_sparse=True
    ).is_regression:
        selector.set_params(task="regression")
        return data
    # Categories are always classes. Setting the option would refuse the checkpoints of released versions.
    return data._replace(y=data.y.astype("category"))


def _select_and_assess(
    selector: "FeatureSelector",
    options: argparse.Namespace,
    data: LoadedData,
    test: Any,
    checkpoint: "Checkpoint",
) -> int:
    from sklearn.base import clone
    from sklearn.frozen import FrozenEstimator

    from jaxfs import PopulationLog, in_time_order
    from jaxfs.analysis.refits import Refitted

    fitted = clone(selector) if data.time is None else in_time_order(selector, data.time, data.groups)
    population = None if options.out is None else PopulationLog()
    fitted.set_params(callbacks=population, checkpoint=checkpoint.part("selection"))
    with contextlib.suppress(KeyboardInterrupt):
        fitted.fit(data.X, data.y, data.groups, data.sample_weight)
    if not hasattr(fitted, "result_"):
        raise KeyboardInterrupt
    result = fitted.result_
    announce_task(options, data, result.task)
    notify(*result.notices)
    provenance = replace(result.provenance, reading=reading_options(options))
    result = replace(result, notices=(*data.notices, *result.notices), provenance=provenance)
    if not options.json:
        say(*selection_lines(result, data.y.name))

    extras: dict[str, Any] = {}
    assessment, pairs, evidence, interrupted = None, None, [], result.interrupted
    try:
        if options.substitutes and not interrupted:
            pairs = _substitutes(fitted, options, data, options.candidates)
        extras = _alternatives(result, pairs, options)
        if not (interrupted or options.no_assess):
            assessed = selector if test is None else FrozenEstimator(fitted)
            assessment = _assess(assessed, options, data, test, result, checkpoint.part("assessment"))
        if assessment is not None and not options.json:
            say("", *assessment_lines(assessment))
        # The evidence takes more fits. Those of the built-in judges are quick, but the user's own may not be.
        if assessment is not None and (writes_out(options) or (assessment.others and not options.json)):
            evidence = evidence_lines(result, assessment)
        if pairs is None and writes_out(options) and not interrupted:
            pairs = _affordable_substitutes(fitted, options, data)
    except KeyboardInterrupt:
        interrupted = True
        if assessment is None:
            notify("No held-out estimate: interrupted after the search.")
        elif not evidence:
            assessment = replace(assessment, refits=Refitted())
    fields = {
        "selected": result.selected,
        "score": result.score,
        "task": result.task,
        "scoring": result.scoring,
        "cost": result.cost,
        "held_out_score": assessment and assessment.score,
        "baseline_score": assessment and assessment.baseline_score,
        "assessment": assessment and assessment_fields(assessment),
        **data.shape_fields,
        "trials": result.trials,
        "seed": result.seed,
        "backend": result.backend,
        "interrupted": result.interrupted,
        "notices": result.notices,
        **extras,
    }
    if options.json:
        say_json(fields)
    else:
        say(*evidence, "", *search_lines(result))
    write_out(
        options, fields, data, result=result, assessment=assessment, population=population, substitutes=pairs
    )
    return EXIT_INTERRUPTED if interrupted else 0


def _substitutes(
    selector: "FeatureSelector", options: argparse.Namespace, data: LoadedData, n_candidates: int
) -> "pd.DataFrame":
    from jaxfs import substitutes

    return substitutes(
        selector,
        data.X,
        data.y,
        data.groups,
        data.sample_weight,
        min_similarity=options.min_similarity,
        tolerance=options.tolerance,
        n_candidates=n_candidates,
    )


def _affordable_substitutes(
    selector: "FeatureSelector", options: argparse.Namespace, data: LoadedData
) -> "pd.DataFrame | None":
    """Substitutes that only the report asks for. They must neither take long nor lose the selection by failing."""
    from jaxfs.evaluators.sklearn_model import SklearnModel
    from jaxfs.selection.registry import pair_of

    evaluator = pair_of(selector)[1]
    n_candidates = min(options.candidates, _MAX_SWAPS // int(selector.support_.sum()))
    if isinstance(getattr(evaluator, "own_model", evaluator), SklearnModel) or not n_candidates:
        return None
    try:
        return _substitutes(selector, options, data, n_candidates)
    except (ValueError, MemoryError) as error:
        notify(f"No substitutes. {_reason(error)}")
        return None


def _reason(error: Exception) -> str:
    return " ".join(str(error).splitlines()) or "Out of memory."


def _alternatives(
    result: "Result", pairs: "pd.DataFrame | None", options: argparse.Namespace
) -> dict[str, Any]:
    """Return the trade-off and substitutes that were asked for as JSON fields. Without --json, print them."""
    fields, lines = {}, []
    if options.trade_off:
        points = result.trade_off
        fields["trade_off"] = points.reset_index().to_dict("records")
        head, *rows = table_lines(points.drop(columns=["selected", "smallest", "features"]), size="d")
        marks = "selected", "smallest"
        notes = [", ".join(mark for mark in marks if point[mark]) for point in fields["trade_off"]]
        lines += [
            "",
            f"The best at each {points.index.name} (optimistic; smallest is within one error of the best):",
        ]
        lines += [f"  {row}  {note}".rstrip() for row, note in zip([head, *rows], ["", *notes], strict=True)]
    if pairs is not None:
        fields["substitutes"] = pairs.to_dict("records")
        lines += ["", "Near-equivalent substitutes:" + " none" * pairs.empty]
        lines += [
            f"  {name}: {', '.join(own)}" for name, own in pairs.groupby("feature", sort=False)["substitute"]
        ]
    if not options.json:
        say(*lines)
    return fields


def _assess(
    selector: Any,
    options: argparse.Namespace,
    data: LoadedData,
    test: Any,
    result: "Result",
    checkpoint: "Checkpoint",
) -> "Assessment | None":
    """Assess the selector, or say why that failed. A failure must not lose the selection."""
    from jaxfs import assess

    if test is None:
        notify(f"Selecting again in {options.folds} folds for a held-out estimate (--no-assess skips this).")
    try:
        assessment = assess(
            selector,
            **nested_arguments(options, data, result.seed),
            task=result.task,
            test=test,
            permutations=options.permutations,
            n_random=0,
            checkpoint=checkpoint,
        )
    except (ValueError, MemoryError) as error:
        notify(f"No held-out estimate. {_reason(error)}")
        return None
    notify(*(notice for notice in assessment.notices if notice not in result.notices))
    return assessment
