"""Checks a ``FeatureSelector``'s options against a table's columns, and makes a ``Config`` of them."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from jaxfs._utils.options import check_count, check_flag
from jaxfs.engine.progress import Callback
from jaxfs.evaluators.base import Evaluator
from jaxfs.searches.base import Search
from jaxfs.selection.columns import feature_indices, kept_columns, names_numeric_labels, recorded_columns
from jaxfs.selection.config import Config
from jaxfs.selection.constraints import Constraints
from jaxfs.selection.default import default_recipe, is_default
from jaxfs.selection.measures import check_measure, given_scores
from jaxfs.selection.named import named_recipe
from jaxfs.selection.registry import EVALUATORS, make_pair

_MAX_RUNS = 100_000
_NOT_SETTINGS = "random_state", "callbacks", "n_jobs", "progress", "checkpoint"


def make_config(selector: Any, labels: pd.Index) -> Config:
    """Refuse bad options before any work is done."""
    search, evaluator = make_pair(selector.search, selector.evaluator)
    if search.measure is not None:
        check_measure(search.measure, labels)
    _check_pair(search, evaluator)
    check_count("n_runs", selector.n_runs, 1, _MAX_RUNS)
    check_flag("screen", selector.screen)
    constraints = Constraints.of(selector, labels)
    space, columns = constraints.space(), recorded_columns(selector, search, labels)
    if (scores := given_scores(search.measure, labels)) is not None:
        columns["measure"] = scores
    kept = kept_columns(selector.keep, labels) | space.included
    for option in search.feature_options:
        if isinstance(features := getattr(search, option), Iterable) and not isinstance(features, str):
            setattr(search, option, positions := feature_indices(option, features, labels))
            kept[positions] = True
    search.check(space)
    return Config(
        recipe=default_recipe if is_default(search, evaluator) else named_recipe,
        search=search,
        evaluator=evaluator,
        constraints=constraints,
        space=space,
        kept=kept,
        search_is_named=selector.search != "auto",
        screen=bool(selector.screen),
        cv=selector.cv,
        scoring=selector.scoring,
        n_runs=selector.n_runs,
        random_state=selector.random_state,
        n_jobs=selector.n_jobs,
        progress=selector.progress,
        callbacks=_as_callbacks(selector.callbacks),
        settings=settings_of(selector),
        columns=columns,
        names_numeric_labels=names_numeric_labels(selector, labels),
    )


def settings_of(selector: Any) -> dict[str, Any]:
    """The options that decide a result, other than the seed, with the search and the evaluator as objects."""
    search, evaluator = make_pair(selector.search, selector.evaluator)
    resolved = {"search": search, "evaluator": evaluator, "screen": bool(selector.screen)}
    options = selector.get_params(deep=False) | resolved
    return {name: value for name, value in options.items() if name not in _NOT_SETTINGS}


def _check_pair(search: Search, evaluator: Evaluator) -> None:
    if search.needs_monotone and not evaluator.monotone:
        monotone = " or ".join(repr(name) for name, kind in EVALUATORS.items() if kind.monotone)
        raise ValueError(
            f"{type(search).__name__} needs a monotone evaluator, but adding a feature can lower the score "
            f"of {type(evaluator).__name__}, so the best subset could be pruned. Use {monotone}, or another "
            "search."
        )


def _as_callbacks(callbacks: Any) -> list[Callback]:
    if callbacks is None:
        return []
    listed = list(callbacks) if isinstance(callbacks, list | tuple) else [callbacks]
    if not all(map(callable, listed)):
        raise ValueError(f"callbacks must be functions, not {callbacks!r}.")
    return listed
