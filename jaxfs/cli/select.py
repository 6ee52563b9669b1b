"""``jaxfs select`` and ``jaxfs demo``."""

import argparse
import contextlib
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from jaxfs._utils.options import check_count
from jaxfs._utils.text import score_text
from jaxfs.cli.assess import add_assessment_options, nested_arguments, report_fields, report_lines
from jaxfs.cli.out_folder import add_out_option, prepare_out, write_out
from jaxfs.cli.output import EXIT_INTERRUPTED, deferring_output_errors, notify, say, say_json, table_lines
from jaxfs.cli.resources import add_resource_options
from jaxfs.cli.selector import add_selector_options, make_selector
from jaxfs.cli.table import Table, add_table_options, read, reading_options

if TYPE_CHECKING:
    from jaxfs import Assessment, FeatureSelector, Result
    from jaxfs.engine.checkpoint import Checkpoint

_FOLDS = 3  # each costs at most one more fit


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
        parser.set_defaults(library="jaxfs.analysis.final_model")
        parser.add_argument("--json", action="store_true", help="print one JSON object")
        add_out_option(parser)
        parser.add_argument(
            "--trade-off", action="store_true", help="show the best subset seen at each size or cost"
        )
        parser.add_argument("--substitutes", action="store_true", help="show what could replace each feature")
        add = parser.add_argument_group("what counts as a substitute").add_argument
        add(
            "--min-similarity",
            type=float,
            default=0.7,
            metavar="R",
            help="its least correlation with the feature",
        )
        add("--tolerance", type=float, metavar="SCORE", help="the most that the swap may lose")
        add("--candidates", type=int, default=10, metavar="N", help="how many to try for each feature")
        add_assessment_options(parser, _FOLDS).add_argument(
            "--no-assess", action="store_true", help="skip it, and so select only once"
        )
        add_selector_options(parser)
        add_resource_options(parser)
    demo.set_defaults(run=lambda options: _select(options, _demo_table), seed=0)


def _demo_table(options: argparse.Namespace) -> Table:
    from sklearn.datasets import load_breast_cancer

    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    notify(
        f"Wisconsin breast cancer (Wolberg, Street and Mangasarian): {len(X)} rows, {X.shape[1]} features."
    )
    return Table(X, y)


@deferring_output_errors()
def _select(options: argparse.Namespace, load: Any) -> int:
    from jaxfs.analysis.final_model import FinalModel
    from jaxfs.engine.checkpoint import open_checkpoint

    check_count("--folds", options.folds, 2)
    selector, table = make_selector(options), load(options)
    selector.set_params(keep=table.keep)
    FinalModel.of(options.model)  # a misspelt name is refused before the work
    prepare_out(options, "result", *["assessment"] * (not options.no_assess))
    with open_checkpoint(options.checkpoint, "select command", table.is_converted) as checkpoint:
        checkpoint.verify(outer_folds=options.folds, model=options.model)
        return _select_and_assess(selector, options, table, checkpoint)


def _select_and_assess(
    selector: "FeatureSelector", options: argparse.Namespace, table: Table, checkpoint: "Checkpoint"
) -> int:
    from sklearn.base import clone

    from jaxfs import PopulationLog, in_time_order

    fitted = clone(selector) if table.time is None else in_time_order(selector, table.time, table.groups)
    population = None if options.out is None else PopulationLog()
    fitted.set_params(callbacks=population, checkpoint=checkpoint.part("selection"))
    with contextlib.suppress(KeyboardInterrupt):
        fitted.fit(table.X, table.y, table.groups, table.sample_weight)
    if not hasattr(fitted, "result_"):
        raise KeyboardInterrupt
    result = fitted.result_
    notify(*result.notices)
    provenance = replace(result.provenance, reading=reading_options(options))
    result = replace(result, notices=(*table.notices, *result.notices), provenance=provenance)
    if not options.json:
        say(
            f"{'Interrupted. The best so far is' if result.interrupted else 'Selected'} "
            f"{len(result.selected)} of {len(result.support)} features:",
            *(f"  {name}" for name in result.selected),
            *([] if result.cost is None else [f"They cost {result.cost:g}."]),
            f"The search's own {result.scoring} (optimistic): {score_text(result.score)}",
            f"{result.trials:,} trials in {result.seconds:.1f} s on {result.backend}, seed {result.seed}",
        )

    extras, report, interrupted = {}, None, result.interrupted
    try:
        extras = _alternatives(fitted, options, table)
        if not (interrupted or options.no_assess):
            report = _assess(selector, options, table, result, checkpoint.part("assessment"))
    except KeyboardInterrupt:
        interrupted = True
        notify("No held-out estimate: interrupted after the search.")
    fields = {
        "selected": result.selected,
        "score": result.score,
        "scoring": result.scoring,
        "cost": result.cost,
        "held_out_score": report and report.score,
        "baseline_score": report and report.baseline_score,
        "assessment": report and report_fields(report),
        "n_rows": len(table.X),
        "n_features": len(result.support),
        "trials": result.trials,
        "seed": result.seed,
        "backend": result.backend,
        "interrupted": result.interrupted,
        "notices": result.notices,
        **extras,
    }
    if options.json:
        say_json(fields)
    elif report is not None:
        say("", *report_lines(report))
    write_out(options, fields, result=result, assessment=report, population=population)
    return EXIT_INTERRUPTED if interrupted else 0


def _alternatives(selector: "FeatureSelector", options: argparse.Namespace, table: Table) -> dict[str, Any]:
    """Show the tables that were asked for, unless they are to be JSON, and return them as that."""
    from jaxfs import substitutes

    fields, lines = {}, []
    if options.trade_off:
        points = selector.result_.trade_off
        fields["trade_off"] = points.reset_index().to_dict("records")
        head, *rows = table_lines(points.drop(columns=["selected", "smallest", "features"]), size="d")
        marks = "selected", "smallest"
        notes = [", ".join(mark for mark in marks if point[mark]) for point in fields["trade_off"]]
        lines += [
            "",
            f"The best at each {points.index.name} (optimistic; smallest is within one error of the best):",
        ]
        lines += [f"  {row}  {note}".rstrip() for row, note in zip([head, *rows], ["", *notes], strict=True)]
    if options.substitutes and not selector.result_.interrupted:
        pairs = substitutes(
            selector,
            table.X,
            table.y,
            table.groups,
            table.sample_weight,
            min_similarity=options.min_similarity,
            tolerance=options.tolerance,
            n_candidates=options.candidates,
        )
        fields["substitutes"] = pairs.to_dict("records")
        lines += ["", "Near-equivalent substitutes:" + " none" * pairs.empty]
        lines += [
            f"  {name}: {', '.join(own)}" for name, own in pairs.groupby("feature", sort=False)["substitute"]
        ]
    if not options.json:
        say(*lines)
    return fields


def _assess(
    selector: "FeatureSelector",
    options: argparse.Namespace,
    table: Table,
    result: "Result",
    checkpoint: "Checkpoint",
) -> "Assessment | None":
    """The selection stands even if the rows are too few to assess it."""
    from jaxfs import assess

    notify(f"Selecting again in {options.folds} folds for a held-out estimate (--no-assess skips this).")
    try:
        report = assess(
            selector, **nested_arguments(options, table, result.seed), n_random=0, checkpoint=checkpoint
        )
    except (ValueError, MemoryError) as error:
        notify(f"No held-out estimate. {' '.join(str(error).splitlines()) or 'Out of memory.'}")
        return None
    notify(*(notice for notice in report.notices if notice not in result.notices))
    return report
