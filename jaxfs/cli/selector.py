"""The options that describe a ``FeatureSelector``."""

import argparse
import ast
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxfs._utils.options import check_choice

if TYPE_CHECKING:
    from jaxfs import FeatureSelector


def add_selector_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("how to select").add_argument
    add(
        "--for",
        dest="select_for",
        metavar="MODEL",
        help="whom to select for: trees, linear, neighbours, or a model such as RandomForestClassifier or "
        "LGBMRegressor, which then also judges the subset (default: all three families)",
    )
    add(
        "--allowed-loss",
        default="auto",
        type=_literal,
        metavar="SCORE",
        help="what each model may give up for a smaller subset, in units of --scoring, or else of R2 or Brier skill "
        "(default: 0.01 for classes, and 0.004 for numbers)",
    )
    add(
        "--search",
        default="auto",
        metavar="NAME",
        help="how subsets of the columns are proposed, such as forward (add one at a time), best_first, or the genetic "
        "algorithms chc and genesis (default: drop the least useful columns step by step)",
    )
    add(
        "--evaluator",
        default="auto",
        metavar="NAME",
        help="how a subset is scored, such as knn, edt (nearest neighbours), naive_bayes, c45 (a decision tree), "
        "boosting, linear, logistic, cfs (correlations), or a scikit-learn model such as LogisticRegression or Ridge "
        "(default: trees, a linear model and nearest neighbours, or the last alone if you name a search)",
    )
    add(
        "--cv",
        default="auto",
        type=_literal,
        metavar="FOLDS",
        help="how many folds score each subset, or loo for leave-one-out (default: depends on the evaluator)",
    )
    add(
        "--scoring",
        default="auto",
        metavar="NAME",
        help="the metric to maximise, such as accuracy, balanced_accuracy, f1, f1_macro, roc_auc, average_precision "
        "or mcc for classes, and r2, rmse or mae for numbers; errors are negated (default: accuracy, or "
        "balanced_accuracy if the classes are uneven, or r2)",
    )
    add("--trials", type=int, metavar="N", help="the budget of each run, as a number of subsets to score")
    add(
        "--runs",
        type=int,
        default=1,
        metavar="N",
        help="how many times to run the search, keeping the best (default: %(default)s)",
    )
    add_running_options(add)
    add(
        "--checkpoint",
        type=Path,
        metavar="FILE",
        help="save progress in this file, so that the same command resumes after an interruption",
    )
    add(
        "--set",
        action="append",
        default=[],
        metavar="OPTION=VALUE",
        help="set an option of the search or the evaluator, such as search.population=20 or "
        "evaluator.scale=none (repeatable)",
    )
    add = parser.add_argument_group("constraints").add_argument
    add("--min-features", type=int, default=1, metavar="N", help="the fewest columns to select")
    add("--max-features", type=int, metavar="N", help="the most columns to select")
    add("--include", action="append", metavar="NAME", help="a column that must be selected (repeatable)")
    add("--exclude", action="append", metavar="NAME", help="a column that must not be selected (repeatable)")
    add(
        "--feature-group",
        action="append",
        nargs="+",
        metavar="NAME",
        help="columns to select or drop together (repeatable)",
    )
    add(
        "--cost",
        action="append",
        type=_cost,
        metavar="NAME=COST",
        help="what a column costs, such as biopsy=250; unnamed columns cost nothing (repeatable)",
    )
    add("--max-cost", type=float, metavar="COST", help="the most that the selected columns may cost in total")
    add(
        "--cost-penalty",
        type=float,
        default=0.0,
        metavar="SCORE",
        help="how much to subtract from a subset's score for each unit of its cost",
    )


def make_selector(options: argparse.Namespace) -> "FeatureSelector":
    from jaxfs import FeatureSelector
    from jaxfs.evaluators.families import FAMILIES
    from jaxfs.evaluators.named_models import named_model
    from jaxfs.selection.registry import EVALUATORS, make_pair

    is_built_in = options.evaluator in EVALUATORS
    model = options.select_for
    if model is not None and model not in FAMILIES:
        model = named_model(model, "--for", FAMILIES)
    search, evaluator = make_pair(
        options.search,
        options.evaluator if is_built_in else named_model(options.evaluator, "evaluator", EVALUATORS),
        model,
        options.allowed_loss,
    )
    parts: dict[str, Any] = {"search": search, "evaluator": evaluator}
    known = [f"{name}.{option}" for name, part in parts.items() for option in part.get_params()]
    settings = options.set + ([] if options.trials is None else [f"search.trials={options.trials}"])
    for setting in settings:
        path, _, value = setting.partition("=")
        check_choice("--set option", path, known)
        name, option = path.split(".")
        parts[name].set_params(**{option: _literal(value)})
    # A part that the user left alone must stay "auto". Given as an object, a search would not have its trials cut
    # on a tall table, and an evaluator would become the assessment's final model.
    for name in parts:
        if getattr(options, name) == "auto" and not any(each.startswith(f"{name}.") for each in settings):
            parts[name] = "auto"
    return FeatureSelector(
        **parts,
        model=model,
        allowed_loss=options.allowed_loss,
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
        task=getattr(options, "task", "auto"),
    )


def add_running_options(add: Callable[..., object]) -> None:
    """Add the options that every selector has."""
    add("--seed", type=int, metavar="N", help="a random seed, which makes the result repeatable")
    add(
        "--no-screen",
        action="store_true",
        help="do not check the loaded table for ids, row numbers, or copied and related rows",
    )
    add("--jobs", type=int, metavar="N", help="how many CPU threads to use (default: every core)")
    add(
        "--progress",
        action=argparse.BooleanOptionalAction,
        help="show a progress bar (default: only in a terminal)",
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
