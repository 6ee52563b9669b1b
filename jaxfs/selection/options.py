"""Checks a ``FeatureSelector``'s options against a table's columns, and makes a ``Config`` of them."""

import copy
from collections.abc import Iterable
from typing import Any

import pandas as pd

from jaxfs._utils.options import check_count, check_flag
from jaxfs.engine.checkpoint import Checkpoint
from jaxfs.engine.progress import Callback
from jaxfs.evaluators.base import Evaluator
from jaxfs.evaluators.families import NEIGHBOURS, ModelFamilies
from jaxfs.evaluators.smooth import SmoothNeighbours
from jaxfs.searches.base import Search
from jaxfs.searches.gates import Gates
from jaxfs.searches.seeded_chc import SeededCHC
from jaxfs.selection.columns import feature_indices, kept_columns, names_numeric_labels, recorded_columns
from jaxfs.selection.config import Config, Recipe
from jaxfs.selection.constraints import Constraints
from jaxfs.selection.default.for_neighbours import neighbours_recipe
from jaxfs.selection.default.own_model import own_model_recipe
from jaxfs.selection.default.recipe import default_recipe
from jaxfs.selection.measures import check_measure, given_scores
from jaxfs.selection.named import named_recipe
from jaxfs.selection.registry import EVALUATORS, pair_of

_MAX_RUNS = 100_000
# The last two are recorded as options of the evaluator.
_NOT_SETTINGS = "random_state", "callbacks", "n_jobs", "progress", "checkpoint", "model", "allowed_loss"


def make_config(selector: Any, labels: pd.Index) -> Config:
    """Refuse bad options before any work is done."""
    search, evaluator = pair_of(selector)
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
        recipe=_recipe_for(search, evaluator),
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
    search, evaluator = pair_of(selector)
    resolved = {"search": search, "evaluator": evaluator, "screen": bool(selector.screen)}
    options = selector.get_params(deep=False) | resolved
    return {name: value for name, value in options.items() if name not in _NOT_SETTINGS}


def selector_as_begun(selector: Any, checkpoint: Checkpoint) -> Any:
    """The selector that finishes this checkpoint. One that the default began under jaxfs 0.2 selects for neighbours."""
    if not (checkpoint.default_is_neighbours and hasattr(selector, "allowed_loss")):
        return selector
    evaluator = pair_of(selector)[1]
    if isinstance(evaluator, ModelFamilies) and evaluator.model is None and evaluator.allowed_loss == "auto":
        selector = copy.copy(selector)
        selector.model = NEIGHBOURS
    return selector


def _recipe_for(search: Search, evaluator: Evaluator) -> Recipe:
    """The recipe follows from the parts, since results and checkpoints record those, and not ``"auto"``."""
    if isinstance(search, SeededCHC) and isinstance(evaluator, ModelFamilies):
        return default_recipe if evaluator.own_model is None else own_model_recipe
    if isinstance(search, SeededCHC | Gates) and isinstance(evaluator, SmoothNeighbours):
        return neighbours_recipe
    return named_recipe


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
