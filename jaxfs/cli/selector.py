"""The options that describe a ``FeatureSelector``."""

import argparse
import ast
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxfs._utils.options import check_choice

if TYPE_CHECKING:
    from jaxfs import FeatureSelector


def add_selector_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the search").add_argument
    add("--search", default="auto", metavar="NAME", help="such as chc, genesis, forward or best_first")
    add(
        "--evaluator",
        default="auto",
        metavar="NAME",
        help="such as edt, knn, naive_bayes, c45, cfs or LogisticRegression",
    )
    add("--cv", default="auto", type=_literal, metavar="FOLDS", help="a number of folds, or loo")
    add(
        "--scoring",
        default="auto",
        metavar="NAME",
        help="such as accuracy, balanced_accuracy, f1_macro or mcc",
    )
    add("--trials", type=int, metavar="N", help="how many subsets a run may score")
    add("--runs", type=int, default=1, metavar="N", help="independent runs, of which the best is kept")
    add("--seed", type=int, metavar="N", help="makes the result repeatable")
    add("--checkpoint", type=Path, metavar="FILE", help="keeps the work, so that the same command resumes it")
    add("--no-screen", action="store_true", help="take the table as it was read, with independent rows")
    add("--jobs", type=int, metavar="N", help="threads on the CPU (default: every core)")
    add("--progress", action=argparse.BooleanOptionalAction, help="the bar (default: only in a terminal)")
    add(
        "--set",
        action="append",
        default=[],
        metavar="OPTION=VALUE",
        help="such as search.population=20 or evaluator.scale=none",
    )
    add = parser.add_argument_group("constraints").add_argument
    add("--min-features", type=int, default=1, metavar="N")
    add("--max-features", type=int, metavar="N")
    add("--include", action="append", metavar="NAME", help="a column to keep whatever it scores")
    add("--exclude", action="append", metavar="NAME", help="a column never to keep")
    add(
        "--feature-group",
        action="append",
        nargs="+",
        metavar="NAME",
        help="columns that enter and leave together",
    )
    add(
        "--cost",
        action="append",
        type=_cost,
        metavar="NAME=COST",
        help="a column's cost; the others are free",
    )
    add("--max-cost", type=float, metavar="COST", help="the most that the subset may cost")
    add("--cost-penalty", type=float, default=0.0, metavar="SCORE", help="what one unit of cost is worth")


def make_selector(options: argparse.Namespace) -> "FeatureSelector":
    from jaxfs import FeatureSelector
    from jaxfs.analysis.final_model import named_classifier
    from jaxfs.selection.registry import EVALUATORS, make_pair

    own = options.evaluator in EVALUATORS
    search, evaluator = make_pair(
        options.search, options.evaluator if own else named_classifier(options.evaluator, "evaluator")
    )
    parts: dict[str, Any] = {"search": search, "evaluator": evaluator}
    known = [f"{name}.{option}" for name, part in parts.items() for option in part.get_params()]
    settings = options.set + ([] if options.trials is None else [f"search.trials={options.trials}"])
    for setting in settings:
        path, _, value = setting.partition("=")
        check_choice("--set option", path, known)
        name, option = path.split(".")
        parts[name].set_params(**{option: _literal(value)})
    # A part that the user chose is treated otherwise: its trials stand, and it is an assessment's final model.
    for name in parts:
        if getattr(options, name) == "auto" and not any(each.startswith(f"{name}.") for each in settings):
            parts[name] = "auto"
    return FeatureSelector(
        **parts,
        cv=options.cv,
        scoring=options.scoring,
        n_runs=options.runs,
        random_state=options.seed,
        n_jobs=options.jobs,
        progress=options.progress,
        min_features=options.min_features,
        max_features=options.max_features,
        include=options.include,
        exclude=options.exclude,
        feature_groups=options.feature_group,
        costs=options.cost and dict(options.cost),
        max_cost=options.max_cost,
        cost_penalty=options.cost_penalty,
        screen=not options.no_screen,
    )


def _cost(text: str) -> tuple[str, float]:
    name, _, cost = text.rpartition("=")
    try:
        return name, float(cost)
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected NAME=COST, such as biopsy=250, not {text!r}") from None


def _literal(text: str) -> Any:
    """A number, list, True, False or None if the text spells one, and otherwise the text."""
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(text.lower(), text))
    except (ValueError, SyntaxError):
        return text
