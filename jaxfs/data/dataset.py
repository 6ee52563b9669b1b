"""The checked, encoded table that every evaluator and ranking is given."""

from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int, Shaped
from scipy import sparse

from jaxfs.data.limits import check_table
from jaxfs.data.per_row import check_weights, one_per_row
from jaxfs.data.schema import Schema, as_frame
from jaxfs.data.target_encoding import encode_target, target_name
from jaxfs.data.targets import REGRESSION, Classes, Target


@dataclass(frozen=True)
class Dataset:
    """A table with its target, weights and groups, checked and encoded as numbers.

    An evaluator finds one in ``task.dataset``, and a ranking is called with one. Neither may change its arrays.
    To make one yourself, for example in a test, call ``Dataset.of``.

    Attributes:
        schema: The columns' ``names``, their ``levels`` (``None`` for a numeric column), and ``n_levels``
            (0 for a numeric column).
        values: The table as float64. Nominal values are indices into their column's levels, dates are seconds
            since 1970, and missing values are NaN.
        target: What is to be predicted.
        weights: The weight of each row, which is 1 by default. A weight of 2 counts as the row written twice.
        groups: A code for each row's group, or ``None`` if the user gave no groups.
        frame: The table as a DataFrame that keeps its categories and text, for models that encode it themselves.
        related: A code for each row's block, if screening joined rows or groups that share copies or an id.
            Otherwise it is ``None``. Use ``blocks``, which covers both this and ``groups``.
        omitted: If these columns are the shortlist of a sparse table, a number for each row that differs where the
            rows differ in the table's other columns. Otherwise it is ``None``.

    Example:
        >>> dataset = jaxfs.Dataset.of([[1.5, "red"], [None, "blue"]], ["ill", "well"])
        >>> dataset.values.tolist()
        [[1.5, 1.0], [nan, 0.0]]
        >>> dataset.schema.n_levels.tolist()
        [0, 2]
        >>> dataset.labels.tolist(), dataset.classes.tolist()
        ([0, 1], ['ill', 'well'])
    """

    schema: Schema
    values: Float[np.ndarray, "rows features"]
    target: Target
    weights: Float[np.ndarray, " rows"]
    groups: Int[np.ndarray, " rows"] | None
    frame: pd.DataFrame
    related: Int[np.ndarray, " rows"] | None = None
    omitted: Float[np.ndarray, " rows"] | None = None

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any,
        groups: Any = None,
        sample_weight: Any = None,
        excluded: Callable[[pd.Index], Container[int]] | None = None,
        task: str = "auto",
        preferred_task: str | None = None,
    ) -> Self:
        """Check and encode the arguments of ``fit``.

        Args:
            X: The table: a pandas or Polars frame, an array, a sparse matrix or a list of rows.
            y: The class or the number of each row.
            groups: The group of each row, such as its patient.
            sample_weight: The weight of each row.
            excluded: A function from the column labels to the positions of the columns that are not features.
                Ambiguous text in those columns is read as categories, instead of raising an error.
            task: ``"classification"``, ``"regression"``, or ``"auto"`` to decide from ``y``.
            preferred_task: The task that ``"auto"`` takes if ``y`` allows both, as whole numbers do.

        Returns:
            The encoded table.

        Raises:
            ValueError: An argument is malformed, the table is too large, or the target never varies.
        """
        check_table(X)
        frame = as_frame(X)
        schema = Schema.of(frame, excluded(frame.columns) if excluded else ())
        frame = schema.retype(frame)
        values = schema.encode(frame)
        return cls(
            schema, values, *encode_rows(y, groups, sample_weight, values, task, preferred_task), frame
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore a pickle. One from jaxfs 0.2 holds the labels and classes in place of a target."""
        if "target" not in state:
            state["target"] = Classes(state.pop("labels"), state.pop("classes"))
        self.__dict__.update(state)

    @property
    def n_rows(self) -> int:
        """The number of rows, including those of weight zero."""
        return self.values.shape[0]

    @property
    def n_features(self) -> int:
        """The number of columns."""
        return self.values.shape[1]

    @property
    def columns(self) -> pd.Index:
        """The labels of the columns."""
        return self.frame.columns

    @property
    def is_regression(self) -> bool:
        """Whether the target holds numbers. If so, ``labels`` and ``classes`` raise ``ValueError``."""
        return self.target.task == REGRESSION

    @property
    def labels(self) -> Int[np.ndarray, " rows"]:
        """Each row's index into ``classes``."""
        return self.target.as_classes().labels

    @property
    def classes(self) -> Shaped[np.ndarray, " classes"]:
        """The classes, in the order that decides tied votes."""
        return self.target.as_classes().classes

    @property
    def n_classes(self) -> int:
        """The number of classes, including any that a categorical target declares but no row has."""
        return len(self.classes)

    @property
    def blocks(self) -> Int[np.ndarray, " rows"] | None:
        """A code for each row's block, or ``None`` if the rows are independent.

        A block is a set of rows that no split may separate. Nor may a row be predicted from a neighbour in
        its own block.
        """
        return self.groups if self.related is None else self.related

    @property
    def class_weights(self) -> Float[np.ndarray, " classes"]:
        """The total weight of each class."""
        return np.bincount(self.labels, self.weights, self.n_classes)

    def counted(self) -> Self:
        """Return the rows of positive weight, with weights that can be read as counts.

        If the mean weight is below 1, the weights are scaled to a mean of 1. Weights that sum to 1 would
        otherwise count as a single row, in which no split or difference is significant.
        """
        dataset = self if self.weights.all() else self.take(np.flatnonzero(self.weights))
        mean = dataset.weights.mean()
        return dataset if mean >= 1 else replace(dataset, weights=dataset.weights / mean)

    def take(self, rows: Int[np.ndarray, " taken"]) -> Self:
        """Return some of the rows, with the same schema and classes.

        Args:
            rows: The indices of the rows.
        """
        return replace(
            self,
            values=self.values[rows],
            target=self.target.take(rows),
            weights=self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
            frame=self.frame.iloc[rows],
            related=None if self.related is None else self.related[rows],
            omitted=None if self.omitted is None else self.omitted[rows],
        )

    def resample(self, rows: Int[np.ndarray, " taken"]) -> Self:
        """Return some of the rows, encoded as if they were the whole table.

        ``take`` keeps the levels of text that occur only in other rows. A fold must not know of those, since
        their number affects some models, such as naive Bayes.

        Args:
            rows: The indices of the rows.
        """
        taken = self.take(rows)
        schema, values = self.schema.without_unused_levels(taken.frame, taken.values)
        return replace(taken, schema=schema, values=values)._as_fold()

    def take_columns(self, features: Int[np.ndarray, " taken"]) -> Self:
        """Return some of the columns, with all the rows.

        Args:
            features: The indices of the columns.
        """
        return replace(
            self,
            schema=self.schema.take(features),
            values=self.values[:, features],
            frame=self.frame.iloc[:, features],
        )

    def _as_fold(self) -> Self:
        _check_varies(self.target, self.weights, "The target of a fold")
        return (
            self
            if self.groups is None
            else replace(self, groups=np.unique(self.groups, return_inverse=True)[1])
        )


def encode_rows(
    y: Any,
    groups: Any,
    sample_weight: Any,
    values: Float[np.ndarray, "rows features"] | sparse.csc_array,
    task: str,
    preferred_task: str | None,
) -> tuple[Target, Float[np.ndarray, " rows"], Int[np.ndarray, " rows"] | None]:
    """Check and encode the target, the weights and the groups of a table with these encoded features."""
    target = encode_target(y, values, task, preferred_task)
    weights = check_weights(sample_weight, values.shape[0])
    if groups is not None:
        groups = pd.factorize(one_per_row("groups", groups, len(weights)), sort=True)[0]
    _check_varies(target, weights, target_name(y))
    return target, weights, groups


def _check_varies(target: Target, weights: Float[np.ndarray, " rows"], name: str) -> None:
    if np.ptp(present := target.numbers()[weights > 0]):
        return
    if target.task == REGRESSION:
        raise ValueError(f"{name} has only one value ({present[0]:g}): there is nothing to predict.")
    only = target.as_classes().classes.tolist()[present[0]]
    raise ValueError(f"{name} has only one class ({only!r}): there is nothing to tell apart.")
