"""Nested cross-validation: select anew in each outer fold, and score on the rows held out."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import pandas as pd

from jaxfs._utils.options import check_count
from jaxfs.analysis.assessment import SCORES, Assessment
from jaxfs.analysis.final_model import FinalModel
from jaxfs.analysis.study import Study
from jaxfs.data.dataset import Dataset
from jaxfs.data.splits import DEFAULT_FOLDS
from jaxfs.engine.checkpoint import open_checkpoint
from jaxfs.engine.processes import collective
from jaxfs.estimators.selector import FeatureSelector
from jaxfs.selection.columns import excluded_by_all


@collective("assess")
def assess(
    selector: Any,
    X: Any,
    y: Any,
    cv: Any = DEFAULT_FOLDS,
    groups: Any = None,
    random_state: Any = 0,
    *,
    model: Any = "auto",
    scoring: Any = "auto",
    sample_weight: Any = None,
    time: Any = None,
    keep: Any = None,
    n_random: int = 10,
    checkpoint: Any = None,
) -> Assessment:
    """Estimate how the selector's subsets do on new rows, by selecting anew in each outer fold.

    Args:
        selector: A ``FeatureSelector``, or any scikit-learn selector. It is cloned and never changed.
        cv: The outer folds: a count of shuffled stratified ones, a splitter, or ``(train, query)`` pairs.
        groups: Each row's group. No fold of either loop crosses one.
        random_state: Seeds the folds, the random subsets, and the selector if it has no seed of its own.
        model: The classifier that is scored: any of scikit-learn's, or its class's name, or a wrapper such
            as ``"c45"``. ``"auto"`` is the selector's wrapper if one was chosen, and otherwise 5-NN on ranks.
        scoring: The held-out score. ``"auto"`` is the selector's.
        sample_weight: Each row's weight, in selecting, training and scoring.
        time: Each row's time. Both loops then train on earlier rows and predict later ones.
        keep: Columns that screening must not set aside, beside those in a ``FeatureSelector``'s own ``keep``.
        n_random: How many random subsets each fold scores.
        checkpoint: A file that keeps the work as it goes, from which the same call resumes. The selector's own
            ``checkpoint`` is not used.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> report = assess(FeatureSelector("forward", "knn"), *load_iris(return_X_y=True))
        >>> report.score > 0.9 > report.majority_score
        True
    """
    check_count("n_random", n_random, 0)
    dataset = Dataset.of(X, y, groups, sample_weight, _excluded([selector]))
    model = FinalModel.of(model, selector)
    with open_checkpoint(checkpoint, "assessment") as kept:
        study = Study.of([selector], dataset, cv, model, scoring, time, random_state, keep, kept)
        return study.assess(selector, n_random, kept)


@collective("compare")
def compare(
    methods: Mapping[str, Any] | Iterable[Any],
    X: Any,
    y: Any,
    cv: Any = DEFAULT_FOLDS,
    groups: Any = None,
    random_state: Any = 0,
    *,
    model: Any = "auto",
    scoring: Any = "auto",
    sample_weight: Any = None,
    time: Any = None,
    keep: Any = None,
    checkpoint: Any = None,
) -> pd.DataFrame:
    """Assess several selectors on the same outer folds, with the same final model.

    Args:
        methods: Selectors, in a list or by label. Text such as ``"forward"`` or ``"best_first:cfs"`` names a
            search, and perhaps its evaluator.
        model: As for ``assess``, but ``"auto"`` is always 5-NN on ranks.
        scoring: ``"auto"`` is the first method's.

    The other arguments are those of ``assess``.

    Returns:
        A row for each method, and a last one for all features: the held-out ``score``, its ``gain`` over all
        features, their standard errors, and the ``size``, ``stability`` and ``seconds`` of a selection.
        ``attrs`` holds ``scoring``, ``model``, ``folds``, ``seed`` and ``notices``.
    """
    selectors = _labelled(methods)
    dataset = Dataset.of(X, y, groups, sample_weight, _excluded(selectors.values()))
    model = FinalModel.of(model)
    with open_checkpoint(checkpoint, "comparison") as kept:
        study = Study.of(
            list(selectors.values()), dataset, cv, model, scoring, time, random_state, keep, kept
        )
        reports = {
            label: study.assess(selector, 0, kept.part(f"method{index}"))
            for index, (label, selector) in enumerate(selectors.items())
        }
    figures = "score", "standard_error", "gain", "gain_standard_error", "size", "stability", "seconds"
    rows = [{name: getattr(report, name) for name in figures} for report in reports.values()]
    first, everything = next(iter(reports.values())), SCORES["baseline_score"]
    baseline = first.summary.drop(columns="spread").to_dict("index").get(everything, {})
    rows.append(baseline | {"size": study.columns.sum()})
    table = pd.DataFrame(rows, pd.Index([*reports, everything], name="method"))
    table.attrs = {
        "scoring": first.scoring,
        "model": first.model,
        "folds": len(study.folds),
        "seed": first.seed,
        "notices": _pooled_notices(reports),
    }
    return table


def _excluded(selectors: Iterable[Any]) -> Callable[[pd.Index], set[int]]:
    """Finds the columns that no selector may choose. Another library's selector excludes none."""
    excludes = [each.exclude if isinstance(each, FeatureSelector) else None for each in selectors]
    return partial(excluded_by_all, excludes)


def _labelled(methods: Mapping[str, Any] | Iterable[Any]) -> dict[str, Any]:
    if isinstance(methods, str) or not isinstance(methods, Iterable):
        methods = [methods]
    if not isinstance(methods, Mapping):
        methods = {each if isinstance(each, str) else " ".join(repr(each).split()): each for each in methods}
    if not methods:
        raise ValueError("methods must hold at least one selector.")
    return {
        label: FeatureSelector(*each.split(":", 1)) if isinstance(each, str) else each
        for label, each in methods.items()
    }


def _pooled_notices(reports: Mapping[str, Assessment]) -> tuple[str, ...]:
    """Each notice once, after the labels of the methods that gave it unless all did."""
    givers = defaultdict(list)
    for label, report in reports.items():
        for notice in report.notices:
            givers[notice].append(str(label))
    return tuple(
        notice if len(labels) == len(reports) else f"{', '.join(labels)}: {notice}"
        for notice, labels in givers.items()
    )
