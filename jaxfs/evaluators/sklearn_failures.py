"""Tells a model that fails on some subsets from one that is set up wrongly for the table."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from jaxfs.evaluators.sklearn_compat import name_of
from jaxfs.evaluators.sklearn_fits import FitJob
from jaxfs.evaluators.sklearn_names import is_about_names, renamed

_MAX_COLUMNS_NAMED = 8
_PROBED_SIZES, _PROBES_PER_SIZE = 8, 3


class Diagnosis:
    """Checks each batch's failures, and raises if they are due to the set-up and not to the subsets."""

    def __init__(self, table: pd.DataFrame) -> None:
        self._table, self._has_worked = table, False
        # A column is accepted once the model has worked on a subset that holds it.
        self._accepted = np.zeros(table.shape[1], bool)

    def check(
        self, job: FitJob, masks: Bool[np.ndarray, "masks features"], scores: Float[np.ndarray, " masks"]
    ) -> None:
        """Raise if the model cannot take names, text or missing values that it was given, or works on no subset."""
        failed = np.isneginf(scores)
        self._accepted |= masks[~failed].any(axis=0)
        # The full subset proves nothing: a model that expects a fixed number of columns works on it alone.
        self._has_worked |= bool((~failed & masks.any(axis=1) & ~masks.all(axis=1)).any())
        for mask in masks[failed]:
            if not self._accepted[mask].all() and _advice_on_columns(
                job, subset := self._table.iloc[:, mask]
            ):
                raise_failure(job, subset)
        if failed.any() and not self._has_worked:
            self._has_worked = any(np.isfinite(job.score(each)).all() for each in self._probes())
            if not self._has_worked:
                raise_failure(job, self._table.iloc[:, masks[failed.argmax()]])

    def _probes(self) -> Iterator[pd.DataFrame]:
        """Subsets of all sizes to try the model on, the smallest first. They favour complete numeric columns."""
        rng, n_features = np.random.default_rng(0), self._table.shape[1]
        needs_encoding = _needs_encoding(self._table)
        for size in np.unique(np.geomspace(1, max(1, n_features - 1), _PROBED_SIZES).round().astype(int)):
            for _ in range(_PROBES_PER_SIZE):
                order = np.argsort(needs_encoding + rng.random(n_features))
                yield self._table.iloc[:, np.sort(order[:size])]


def raise_failure(job: FitJob, subset: pd.DataFrame) -> None:
    """Fit the subset again, and raise its failure with the columns' names and any advice."""
    names = [repr(str(name)) for name in subset.columns[:_MAX_COLUMNS_NAMED]]
    more = ["..."] if subset.shape[1] > len(names) else []
    subject = f"{name_of(job.model)} on the columns [{', '.join(names + more)}]"
    try:
        total = sum(job.fold_scores(subset))
    except Exception as error:
        advice = _advice_on_columns(job, subset) + _advice_on_classes(job)
        raise ValueError(f"{subject} failed. {type(error).__name__}: {error}{advice}") from error
    if not np.isfinite(total):
        needed = "two rows or more" if job.is_regression else "every class"
        raise ValueError(f"{subject} scored {total}. Does every fold hold {needed}?{_advice_on_classes(job)}")


def _refuses_kinds(job: FitJob, subset: pd.DataFrame) -> bool:
    """Whether the model fails for the subset's text or missing values, and would work on numbers in their place.

    The model is fitted on all rows, with a column of noise added. That rules out two other causes of failure:
    a fold that lacks a rare level, and a subset in which no column varies.
    """
    if not (needs_encoding := _needs_encoding(subset)).any():
        return False
    columns = [subset.iloc[:, position].reset_index(drop=True) for position in range(subset.shape[1])]
    # scikit-learn refuses a table in which only some labels are strings.
    label = "noise of jaxfs" if isinstance(subset.columns[0], str) else -1
    noise = pd.Series(np.random.default_rng(0).random(len(subset)), name=label)
    numbers = [
        pd.Series(pd.factorize(column.astype(str))[0] + 1, name=column.name) if encodes else column
        for column, encodes in zip(columns, needs_encoding, strict=True)
    ]
    as_given, as_numbers = (pd.concat([*each, noise], axis=1) for each in (columns, numbers))
    return _fit_error(job, as_given) is not None and _fit_error(job, as_numbers) is None


def _fit_error(job: FitJob, table: pd.DataFrame) -> Exception | None:
    table = renamed(table, job.aliases)
    rows = np.unique(np.concatenate([rows for fold in job.validation.folds for rows in fold]))
    try:
        job.fit(table, rows).predict(table.take(rows))
    except Exception as error:
        return error
    return None


def _needs_encoding(table: pd.DataFrame) -> Bool[np.ndarray, " features"]:
    """The columns with text or missing values. Empty columns do not count, since losing them costs nothing."""
    missing, is_numeric = (
        table.isna().to_numpy(),
        np.array([*map(pd.api.types.is_numeric_dtype, table.dtypes)], bool),
    )
    return (missing.any(axis=0) | ~is_numeric) & ~missing.all(axis=0)


def _advice_on_columns(job: FitJob, subset: pd.DataFrame) -> str:
    """What to do if the columns' names or kinds make the model fail, and otherwise nothing."""
    if is_about_names(_fit_error(job, subset)):
        return (
            "\nThe model refuses a name that an earlier step passes on. Rename the column or its level with "
            "letters, digits and underscores, or have that step return an array."
        )
    if not _refuses_kinds(job, subset):
        return ""
    return (
        "\nThese columns hold nominal or missing values. Encode and impute them in a Pipeline that picks "
        "its columns with make_column_selector, or use one of jaxfs's own evaluators."
    )


def _advice_on_classes(job: FitJob) -> str:
    """What to do if a fold has a class on one side only, and otherwise nothing."""
    if job.is_regression:
        return ""
    for train, query in job.validation.folds:
        if lacking := np.setxor1d(job.targets[train], job.targets[query]).tolist():
            return (
                f"\nA fold has the class {lacking[0]!r} on one side only. If that is the cause, use fewer "
                "folds, or cv='loo', which pools the predictions."
            )
    return ""
