"""Fits a selector on each outer fold's training rows, and gathers its notices."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Int
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import PredefinedSplit

from jaxfs._utils.options import check_count
from jaxfs.analysis.other_selectors import fit_own, fit_steps, table_for
from jaxfs.analysis.paths import Path, path_of
from jaxfs.data.chronology import forward_folds, order_in_time
from jaxfs.data.dataset import Dataset
from jaxfs.data.screening import Screening
from jaxfs.data.splits import DEFAULT_FOLDS, PerRun
from jaxfs.engine.checkpoint import Checkpoint
from jaxfs.engine.processes import from_first
from jaxfs.estimators.selector import FeatureSelector
from jaxfs.evaluators.sklearn_pipelines import is_selector, steps_of, support_of
from jaxfs.selection.job import Resample
from jaxfs.selection.options import make_config
from jaxfs.selection.select import select

_COUNT = re.compile(r"(?<= )\d[\d,]*(?=[ .])")


@dataclass(frozen=True)
class FoldSelections:
    """An iterable of each outer fold's subset.

    A fold is searched only when its subset is asked for. A final model that cannot work then fails after one
    search, and not after all of them.

    Attributes:
        paths: The path of each fold that has been iterated over. It is empty if the selector has none, or if the
            fold comes from a checkpoint that did not store one.
    """

    selector: Any
    dataset: Dataset
    screening: Screening
    trains: Sequence[Int[np.ndarray, " train"]]
    times: Int[np.ndarray, " rows"] | None
    seed: int
    checkpoint: Checkpoint
    paths: list[Path] = field(default_factory=list)
    _notices_by_fold: list[list[str]] = field(default_factory=list)

    def __iter__(self) -> Iterator[list[bool]]:
        if isinstance(self.selector, FrozenEstimator):
            self.paths.append(_path(self.selector.estimator))
            yield self._fitted_subset()
            return
        folds = [self.checkpoint.part(f"fold{index}") for index in range(len(self.trains))]
        masks = [fold.outcome for fold in folds]
        pending = [index for index, mask in enumerate(masks) if mask is None]
        # Another library's selector, or a subclass that overrides ``fit``, must go through its own ``fit``.
        has_standard_fit = type(self.selector).fit is FeatureSelector.fit
        selections = self._select(pending) if has_standard_fit else map(self._fit, pending)
        for index, mask in enumerate(masks):
            stored_notices, stored_path = (
                self.checkpoint.part(f"{name}{index}") for name in ("notices", "path")
            )
            notices, path = stored_notices.outcome or [], stored_path.outcome or []
            if mask is None:
                mask, notices, path = from_first(next(selections))
                stored_path.finish(path)
                stored_notices.finish(notices)
                folds[index].finish(mask)
            self._notices_by_fold.append(notices)
            self.paths.append(path)
            yield mask

    def notices(self, known: Container[str]) -> Iterator[str]:
        """Merge the folds' notices, other than the ``known`` ones. Call it once all the folds are done."""
        # Notices that differ only in their counts are merged, unless they name a column, in quotes.
        alike = defaultdict(list)
        for notice in chain.from_iterable(self._notices_by_fold):
            if notice not in known:
                alike[notice if "'" in notice.partition(".")[0] else _COUNT.sub("", notice)].append(notice)
        n_folds = len(self.trains)
        for first, *others in alike.values():
            if others == [first] * (n_folds - 1):
                yield first
            else:
                varies = " (the counts are one fold's)" * any(other != first for other in others)
                yield f"In {1 + len(others)} of {n_folds} folds{varies}: {first}"

    def _fitted_subset(self) -> list[bool]:
        """The subset of a selector that the user has fitted already, on a table of these columns."""
        selector, labels = self.selector.estimator, self.dataset.columns
        if list(getattr(selector, "feature_names_in_", labels)) != list(labels):
            raise ValueError("The frozen selector was fitted on other columns than those of X.")
        self.checkpoint.verify(subset=(subset := support_of(selector, len(labels)).tolist()))
        return subset

    def _select(self, indices: list[int]) -> Iterator[tuple[list[bool], list[str], Path]]:
        """The subset, the notices and the path of a ``FeatureSelector`` in each of these folds."""
        selector, resamples = self._seeded(clone(self.selector)), []
        for index in indices:
            rows = self.trains[index]
            cv = None if self.times is None else self._clone(rows).cv
            resamples.append(Resample(rows, cv, self.checkpoint.part(f"fold{index}/search")))
        config = make_config(selector, self.dataset.columns)
        # A batch's state is valid only for the folds that it began with, so its key names the first of them.
        batch = self.checkpoint.part(f"together{indices[0] or ''}")
        for result in select(config, self.dataset, resamples, self.screening, batch):
            if result.interrupted:
                raise KeyboardInterrupt
            yield result.support.tolist(), list(result.notices), path_of(result)

    def _fit(self, index: int) -> tuple[list[bool], list[str], Path]:
        """Fit a clone on a table of one fold's rows alone, so that it cannot learn from the others."""
        rows = self.trains[index]
        selector, options, dataset = self._clone(rows), self._row_options(rows), self.dataset.take(rows)
        if isinstance(selector, FeatureSelector):
            selector.set_params(checkpoint=self.checkpoint.part(f"fold{index}/search") or None)
            fit_own(selector, table_for([selector], dataset), dataset, options)
            return selector.get_support().tolist(), list(selector.result_.notices), _path(selector)
        columns, mask = np.flatnonzero(~self.screening.set_aside), np.zeros(dataset.n_features, bool)
        mask[columns], notices = fit_steps(steps_of(selector), dataset.take_columns(columns), options)
        return mask.tolist(), notices, []

    def _clone(self, rows: Int[np.ndarray, " train"]) -> Any:
        if self.times is None:
            return self._seeded(clone(self.selector))
        blocks = None if self.dataset.blocks is None else self.dataset.blocks[rows]
        return self._seeded(in_time_order(self.selector, self.times[rows], blocks))

    def _seeded(self, selector: Any) -> Any:
        for step in steps_of(selector):
            if step.get_params(deep=False).get("random_state", self.seed) is None:
                step.set_params(random_state=self.seed)
        return selector

    def _row_options(self, rows: Int[np.ndarray, " train"]) -> dict[str, np.ndarray]:
        dataset = self.dataset
        weights = None if np.isin(dataset.weights, (0, 1)).all() else dataset.weights
        options = {"groups": dataset.groups, "sample_weight": weights}
        return {name: column[rows] for name, column in options.items() if column is not None}


def _path(fitted: Any) -> Path:
    return path_of(fitted.result_) if isinstance(fitted, FeatureSelector) else []


def in_time_order(selector: Any, time: Any, groups: Any = None) -> Any:
    """Make a copy of a selector that scores subsets by predicting later rows from earlier ones.

    Ordinary folds would let a model train on the future. Use this for the final fit on a table whose rows have
    times. ``assess`` and ``compare`` do it themselves when they are given ``time``.

    Args:
        selector: A ``FeatureSelector``, or another scikit-learn selector. Its ``cv`` must be a number of folds,
            ``"auto"`` or ``None``. A selector with no ``cv`` option is only copied. In a ``Pipeline``, each
            step that is a selector is treated so.
        time: Each row's time, as numbers, dates or ordered categories. Rows of equal time stay together.
        groups: Each row's group. No group is on both sides of a fold.

    Returns:
        An unfitted copy whose ``cv`` is a list of ``(train, query)`` row indices. Fit it on the rows that
        ``time`` describes, in the same order.

    Example:
        >>> selector = jaxfs.in_time_order(jaxfs.FeatureSelector(cv=2), time=[1, 2, 3, 4, 5, 6])
        >>> [(train.tolist(), query.tolist()) for train, query in selector.cv]
        [([0, 1], [2, 3]), ([0, 1, 2, 3], [4, 5])]
    """
    selector = clone(selector)
    for step in filter(is_selector, steps_of(selector)):
        if "cv" not in (options := step.get_params(deep=False)):
            continue
        n_folds = DEFAULT_FOLDS if options["cv"] is None or options["cv"] == "auto" else options["cv"]
        if not isinstance(n_folds, Integral):
            raise ValueError(f"With time, the selector's cv must be 'auto' or a fold count, not {n_folds!r}.")
        check_count("cv", n_folds, 2)
        blocks = None if groups is None else pd.factorize(np.asarray(groups))[0]
        step.set_params(cv=forward_folds(order_in_time(time, len(time)), int(n_folds), blocks))
    return selector


def unfrozen(selector: Any) -> Any:
    """The selector itself, if the user has wrapped it to say that it is not to be fitted again."""
    return selector.estimator if isinstance(selector, FrozenEstimator) else selector


def check_selector(selector: Any, has_test: bool = False) -> None:
    """Refuse anything that is not a selector, or that cannot be fitted on a part of the rows."""
    if isinstance(selector, FrozenEstimator):
        if has_test:
            return
        raise ValueError(
            "A frozen selector has seen the rows that the folds hold out, so it needs test=(X, y)."
        )
    steps = steps_of(selector)
    if not (steps and is_selector(steps[-1])):
        raise ValueError(
            f"Expected a feature selector, such as FeatureSelector(), or a Pipeline that ends in one, not {selector!r}."
        )
    cvs = (getattr(step, "cv", None) for step in steps)
    for each in chain.from_iterable(cv.cvs if isinstance(cv, PerRun) else [cv] for cv in cvs):
        if isinstance(each, Iterable | PredefinedSplit) and not isinstance(each, str):
            raise ValueError(
                "The selector's cv holds fixed row indices, which mean other rows inside each outer fold. "
                "Give it a fold count, 'loo' or a splitter."
            )
