"""Nested cross-validation: select anew in each outer fold, and score on the rows held out."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from time import perf_counter
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit
from sklearn.utils.validation import has_fit_parameter

from jaxfs.analysis.assessment import SCORES, Assessment
from jaxfs.analysis.final_model import FinalModel
from jaxfs.analysis.outer_folds import outer_folds
from jaxfs.data import screening
from jaxfs.data.chronology import forward_folds, order_in_time
from jaxfs.data.dataset import Dataset
from jaxfs.data.splits import DEFAULT_FOLDS, Fold, PerRun
from jaxfs.estimators.constraints import make_space
from jaxfs.estimators.selector import FeatureSelector, draw_seed
from jaxfs.evaluators.base import Task
from jaxfs.evaluators.scoring import resolve_scoring
from jaxfs.kernels.threads import count_threads
from jaxfs.options import check_count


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
    n_random: int = 10,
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
        n_random: How many random subsets each fold scores.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> report = assess(FeatureSelector("forward", "knn"), *load_iris(return_X_y=True))
        >>> report.score > 0.9 > report.majority_score
        True
    """
    check_count("n_random", n_random, 0)
    dataset, model = Dataset.of(X, y, groups, sample_weight), FinalModel.of(model, selector)
    return _Study.of([selector], dataset, cv, model, scoring, time, random_state).assess(selector, n_random)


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
    dataset, model = Dataset.of(X, y, groups, sample_weight), FinalModel.of(model)
    study = _Study.of(list(selectors.values()), dataset, cv, model, scoring, time, random_state)
    reports = {label: study.assess(selector, n_random=0) for label, selector in selectors.items()}
    figures = "score", "standard_error", "gain", "gain_standard_error", "size", "stability"
    rows = [
        {name: getattr(report, name) for name in figures} | {"seconds": report.folds["seconds"].mean()}
        for report in reports.values()
    ]
    first, everything = next(iter(reports.values())), SCORES["baseline_score"]
    rows.append(
        first.summary.drop(columns="spread").loc[everything].to_dict() | {"size": study.columns.sum()}
    )
    table = pd.DataFrame(rows, pd.Index([*reports, everything], name="method"))
    notices = tuple(dict.fromkeys(notice for report in reports.values() for notice in report.notices))
    table.attrs = {
        "scoring": first.scoring,
        "model": first.model,
        "folds": len(study.folds),
        "seed": first.seed,
        "notices": notices,
    }
    return table


def in_time_order(selector: Any, time: Any, groups: Any = None) -> Any:
    """A clone of the selector whose own folds train on earlier rows and predict later ones.

    It must be fitted on the rows that ``time`` and ``groups`` describe.
    """
    selector = clone(selector)
    if "cv" not in (options := selector.get_params(deep=False)):
        return selector
    n_folds = DEFAULT_FOLDS if options["cv"] is None or options["cv"] == "auto" else options["cv"]
    if not isinstance(n_folds, Integral):
        raise ValueError(f"With time, the selector's cv must be 'auto' or a fold count, not {n_folds!r}.")
    check_count("cv", n_folds, 2)
    blocks = None if groups is None else pd.factorize(np.asarray(groups))[0]
    return selector.set_params(cv=forward_folds(order_in_time(time, len(time)), int(n_folds), blocks))


@dataclass(frozen=True)
class _Study:
    """What the selectors under assessment share.

    Attributes:
        columns: What "all features" means.
    """

    task: Task
    folds: list[Fold]
    columns: Bool[np.ndarray, " features"]
    times: Int[np.ndarray, " rows"] | None
    model: FinalModel
    seed: int
    notices: list[str]

    @classmethod
    def of(
        cls,
        selectors: list[Any],
        dataset: Dataset,
        cv: Any,
        model: FinalModel,
        scoring: Any,
        time: Any,
        random_state: Any,
    ) -> Self:
        for selector in selectors:
            _check_selector(selector)
        seed, columns = draw_seed(random_state), _usable_columns(selectors, dataset)
        times = None if time is None else order_in_time(time, dataset.n_rows)
        folds, notices = outer_folds(cv, dataset, columns, times, seed)
        if max(len(fold.train) for fold in folds) > (most_rows := model.most_rows(dataset)):
            notices.append(
                f"{model.name} is trained and scored on samples of up to {most_rows:,} rows a fold."
            )
        if scoring == "auto" and isinstance(selectors[0], FeatureSelector):
            scoring = selectors[0].scoring
        n_threads = count_threads(getattr(selectors[0], "n_jobs", None))
        task = Task(dataset, (), resolve_scoring(scoring, dataset), n_threads)
        return cls(task, folds, columns, times, model, seed, notices)

    def assess(self, selector: Any, n_random: int) -> Assessment:
        dataset, masks, rows = self.task.dataset, [], []
        for index, fold in enumerate(self.folds):
            started = perf_counter()
            masks.append(mask := self._select(selector, fold.train))
            seconds = perf_counter() - started
            # The model's stream is its own, so that every method meets the same sample of a tall table.
            subset_rng, model_rng = np.random.default_rng([self.seed, index]).spawn(2)
            drawn = np.zeros((n_random, dataset.n_features), bool)
            for each in drawn:
                each[subset_rng.permutation(np.flatnonzero(self.columns))[: mask.sum()]] = True
            rivals = np.vstack([mask, self.columns, np.zeros_like(mask), drawn])
            score, baseline, majority, *random = self.model.score(self.task, fold, rivals, model_rng)
            scores = score, baseline, np.mean(random) if random else np.nan, majority
            rows.append((*scores, mask.sum(), *map(len, fold), seconds))
        folds = pd.DataFrame(rows, columns=[*SCORES, "size", "train_rows", "query_rows", "seconds"])
        ignored = [
            f"{type(selector).__name__} takes no {name}, so only the outer folds and the final model heed them."
            for name in self._row_options(np.arange(0))
            if not has_fit_parameter(selector, name)
        ]
        return Assessment(
            folds.rename_axis("fold"),
            np.array(masks),
            dataset.schema.names,
            str(self.task.scoring),
            self.model.name,
            self.seed,
            (*self.notices, *ignored),
        )

    def _select(self, selector: Any, rows: Int[np.ndarray, " train"]) -> Bool[np.ndarray, " features"]:
        """Fit a clone on a table of these rows alone, so that nothing in it can learn from the others."""
        dataset, options = self.task.dataset, self._row_options(rows)
        if self.times is None:
            selector = clone(selector)
        else:
            selector = in_time_order(selector, self.times[rows], options.get("groups"))
        if selector.get_params(deep=False).get("random_state", self.seed) is None:
            selector.set_params(random_state=self.seed)
        y = pd.Categorical.from_codes(dataset.labels[rows], dataset.classes)
        options = {name: value for name, value in options.items() if has_fit_parameter(selector, name)}
        return np.asarray(selector.fit(dataset.frame.iloc[rows], pd.Series(y), **options).get_support())

    def _row_options(self, rows: Int[np.ndarray, " train"]) -> dict[str, np.ndarray]:
        dataset = self.task.dataset
        weights = None if np.isin(dataset.weights, (0, 1)).all() else dataset.weights
        options = {"groups": dataset.groups, "sample_weight": weights}
        return {name: column[rows] for name, column in options.items() if column is not None}


def _check_selector(selector: Any) -> None:
    if isinstance(selector, type) or not hasattr(selector, "get_support"):
        raise ValueError(f"Expected a feature selector, such as FeatureSelector(), not {selector!r}.")
    cv = getattr(selector, "cv", None)
    for each in cv.cvs if isinstance(cv, PerRun) else [cv]:
        if isinstance(each, Iterable | PredefinedSplit) and not isinstance(each, str):
            raise ValueError(
                "The selector's cv holds fixed row indices, which mean other rows inside each outer fold. "
                "Give it a fold count, 'loo' or a splitter."
            )


def _usable_columns(selectors: list[Any], dataset: Dataset) -> Bool[np.ndarray, " features"]:
    """Leave out what every selector excludes, and row ids: either could be a leak that no one would use."""
    every = np.ones(dataset.n_features, bool)
    allowed, included = ~every, ~every
    for selector in selectors:
        own = isinstance(selector, FeatureSelector)
        space = make_space(selector if own else FeatureSelector(), dataset.schema.names)
        allowed, included = allowed | space.free, included | space.included
    distinct = np.unique(screening.first_copy_of(dataset, every))
    ids = screening.row_names(dataset, distinct) | screening.row_numbers(dataset, distinct)
    usable = included | allowed & ~ids
    return usable if usable.any() else allowed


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
