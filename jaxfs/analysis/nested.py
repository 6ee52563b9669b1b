"""Nested cross-validation: select anew in each outer fold, and score on the rows held out."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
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
from jaxfs.analysis.batching import select_together
from jaxfs.analysis.final_model import FinalModel
from jaxfs.analysis.outer_folds import find_blocks, outer_folds
from jaxfs.data import screening
from jaxfs.data.chronology import forward_folds, order_in_time
from jaxfs.data.dataset import Dataset
from jaxfs.data.splits import DEFAULT_FOLDS, Fold, PerRun, Validation
from jaxfs.engine.checkpoint import Checkpoint, open_checkpoint
from jaxfs.engine.provenance import digest, fingerprint, plain
from jaxfs.estimators.constraints import make_space
from jaxfs.estimators.selector import FeatureSelector, settings_of, settle_seed
from jaxfs.evaluators.base import Task
from jaxfs.evaluators.scoring import resolve_scoring
from jaxfs.evaluators.uncertainty import standard_errors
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
    dataset, model = Dataset.of(X, y, groups, sample_weight), FinalModel.of(model, selector)
    with open_checkpoint(checkpoint, "assessment") as kept:
        study = _Study.of([selector], dataset, cv, model, scoring, time, random_state, kept)
        return study.assess(selector, n_random, kept)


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
    dataset, model = Dataset.of(X, y, groups, sample_weight), FinalModel.of(model)
    with open_checkpoint(checkpoint, "comparison") as kept:
        study = _Study.of(list(selectors.values()), dataset, cv, model, scoring, time, random_state, kept)
        reports = {
            label: study.assess(selector, 0, kept.part(f"method{index}"))
            for index, (label, selector) in enumerate(selectors.items())
        }
    figures = "score", "standard_error", "gain", "gain_standard_error", "size", "stability", "seconds"
    rows = [{name: getattr(report, name) for name in figures} for report in reports.values()]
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
        blocks: Rows that are one observation, being a group or copies.
        columns: What "all features" means.
    """

    task: Task
    folds: list[Fold]
    blocks: Int[np.ndarray, " rows"]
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
        checkpoint: Checkpoint,
    ) -> Self:
        for selector in selectors:
            _check_selector(selector)
        if checkpoint:
            settings = {str(index): _settings(selector) for index, selector in enumerate(selectors)}
            checkpoint.claim(data=fingerprint(dataset), model=model, scoring=scoring, selector=settings)
        seed, columns = settle_seed(random_state, checkpoint), _usable_columns(selectors, dataset)
        times = None if time is None else order_in_time(time, dataset.n_rows)
        blocks, notices = find_blocks(dataset, columns)
        folds, fold_notices = outer_folds(cv, dataset, blocks, times, seed)
        checkpoint.claim(time=None if times is None else digest([times]))
        checkpoint.claim_folds(folds)
        notices += [*fold_notices, *checkpoint.notices()]
        if max(len(fold.train) for fold in folds) > (most_rows := model.most_rows(dataset)):
            notices.append(
                f"{model.name} is trained and scored on samples of up to {most_rows:,} rows a fold."
            )
        if scoring == "auto" and isinstance(selectors[0], FeatureSelector):
            scoring = selectors[0].scoring
        n_threads = count_threads(getattr(selectors[0], "n_jobs", None))
        task = Task(dataset, (), resolve_scoring(scoring, dataset), n_threads)
        return cls(task, folds, blocks, columns, times, model, seed, notices)

    def assess(self, selector: Any, n_random: int, checkpoint: Checkpoint) -> Assessment:
        checkpoint.claim(n_random=n_random)
        dataset, selections = self.task.dataset, self._selections(selector, checkpoint)
        masks, rows, seconds = [], [], 0.0
        for index, fold in enumerate(self.folds):
            started = perf_counter()
            masks.append(mask := np.array(next(selections)))
            seconds += checkpoint.part(f"seconds{index}").once(
                partial(float, perf_counter() - started)
            ) / len(self.folds)
            scores = checkpoint.part(f"scores{index}").once(partial(self._scores, index, mask, n_random))
            rows.append((*scores, mask.sum(), *map(len, fold)))
        folds = pd.DataFrame(rows, columns=[*SCORES, "size", "train_rows", "query_rows"])
        means = folds[["score", "baseline_score"]].mean()
        blocked, validation = replace(dataset, groups=self.blocks), Validation(tuple(self.folds))
        errors = standard_errors(
            replace(self.task, dataset=blocked, validations=[validation]), means.to_numpy()
        )
        ignored = [
            f"{type(selector).__name__} takes no {name}, so only the outer folds and the final model heed them."
            for name in self._row_options(np.arange(0))
            if not has_fit_parameter(selector, name)
        ]
        return Assessment(
            folds.rename_axis("fold"),
            np.array(masks),
            seconds,
            dict(zip(means.index, errors.tolist(), strict=True)),
            dataset.schema.names,
            str(self.task.scoring),
            self.model.name,
            self.seed,
            (*self.notices, *ignored),
        )

    def _scores(self, index: int, mask: Bool[np.ndarray, " features"], n_random: int) -> list[float]:
        """One fold's ``SCORES``."""
        # The model's stream is its own, so that every method meets the same sample of a tall table.
        subset_rng, model_rng = np.random.default_rng([self.seed, index]).spawn(2)
        drawn = np.zeros((n_random, len(mask)), bool)
        for each in drawn:
            each[subset_rng.permutation(np.flatnonzero(self.columns))[: mask.sum()]] = True
        rivals = np.vstack([mask, self.columns, np.zeros_like(mask), drawn])
        score, baseline, majority, *random = self.model.score(self.task, self.folds[index], rivals, model_rng)
        return list(map(float, (score, baseline, np.mean(random) if random else np.nan, majority)))

    def _selections(self, selector: Any, checkpoint: Checkpoint) -> Iterator[list[bool]]:
        """Each fold's subset, when it is asked for: a model that cannot work then fails after one search."""
        trains = [fold.train for fold in self.folds]
        clones = [self._clone(selector, rows) for rows in trains]
        batch, parts = (
            checkpoint.part("together"),
            [checkpoint.part(f"fold{index}") for index in range(len(trains))],
        )
        # Folds that were begun one by one, on another device, go on so.
        if not parts[0].begun and (
            masks := batch.once(lambda: plain(select_together(clones, self.task.dataset, trains, batch)))
        ):
            yield from masks
            return
        for each, rows, part in zip(clones, trains, parts, strict=True):
            if isinstance(each, FeatureSelector):
                each.set_params(checkpoint=part.part("search") or None)
            yield part.once(partial(self._select, each, rows))

    def _clone(self, selector: Any, rows: Int[np.ndarray, " train"]) -> Any:
        if self.times is None:
            selector = clone(selector)
        else:
            selector = in_time_order(selector, self.times[rows], self._row_options(rows).get("groups"))
        if selector.get_params(deep=False).get("random_state", self.seed) is None:
            selector.set_params(random_state=self.seed)
        return selector

    def _select(self, selector: Any, rows: Int[np.ndarray, " train"]) -> list[bool]:
        """Fit on a table of these rows alone, so that nothing in the selector can learn from the others."""
        dataset, options = self.task.dataset, self._row_options(rows)
        y = pd.Categorical.from_codes(dataset.labels[rows], dataset.classes)
        options = {name: value for name, value in options.items() if has_fit_parameter(selector, name)}
        return np.asarray(
            selector.fit(dataset.frame.iloc[rows], pd.Series(y), **options).get_support()
        ).tolist()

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


def _settings(selector: Any) -> Any:
    if not isinstance(selector, FeatureSelector):
        return selector
    return settings_of(selector) | {"random_state": selector.random_state}


def _usable_columns(selectors: list[Any], dataset: Dataset) -> Bool[np.ndarray, " features"]:
    """Leave out what every selector excludes, and row ids: either could be a leak that no one would use."""
    allowed = included = np.zeros(dataset.n_features, bool)
    for selector in selectors:
        own = isinstance(selector, FeatureSelector)
        space = make_space(selector if own else FeatureSelector(), dataset.schema.names)
        allowed, included = allowed | space.free, included | space.included
    usable = included | allowed & ~screening.row_ids(dataset)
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
