"""The checked, encoded table that every evaluator and ranking is given."""

from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int, Shaped

from jaxfs.data.limits import check_table
from jaxfs.data.per_row import check_weights, one_per_row
from jaxfs.data.schema import Schema, as_frame
from jaxfs.data.targets import Classes, Target, target_name


@dataclass(frozen=True)
class Dataset:
    """A table with its target, weights and groups, checked and encoded as numbers.

    Evaluators and rankings are given one. They must not change its arrays.

    Attributes:
        schema: The name of each column, and the levels of each nominal one.
        values: Numbers as given, nominal values as codes, and NaN where a value is missing.
        target: What is to be predicted.
        weights: Ones unless the user gave weights. A weight of 2 counts as the row written twice.
        groups: Codes of the user's groups. No fold or neighbour may cross a group.
        frame: The table with its own dtypes, for models that encode it themselves.
        related: The groups, merged wherever screening found copies or one id in several of them.

    Example:
        >>> dataset = Dataset.of([[1.5, "red"], [None, "blue"]], ["ill", "well"])
        >>> dataset.values.tolist(), dataset.labels.tolist()
        ([[1.5, 1.0], [nan, 0.0]], [0, 1])
    """

    schema: Schema
    values: Float[np.ndarray, "rows features"]
    target: Target
    weights: Float[np.ndarray, " rows"]
    groups: Int[np.ndarray, " rows"] | None
    frame: pd.DataFrame
    related: Int[np.ndarray, " rows"] | None = None

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any,
        groups: Any = None,
        sample_weight: Any = None,
        excluded: Callable[[pd.Index], Container[int]] | None = None,
    ) -> Self:
        """Check and encode a user's arguments.

        Args:
            excluded: Given the column labels, it returns the positions of the columns that are no features.
        """
        check_table(X)
        frame = as_frame(X)
        target = Classes.of(y, len(frame))
        schema = Schema.of(frame, excluded(frame.columns) if excluded else ())
        frame = schema.retype(frame)
        values = schema.encode(frame)
        weights = check_weights(sample_weight, len(frame))
        if groups is not None:
            groups = pd.factorize(one_per_row("groups", groups, len(frame)), sort=True)[0]
        return cls(schema, values, target, weights, groups, frame)._checked(target_name(y))

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A classifier that jaxfs 0.2 pickled holds the labels and classes in place of a target."""
        if "target" not in state:
            state["target"] = Classes(state.pop("labels"), state.pop("classes"))
        self.__dict__.update(state)

    @property
    def n_rows(self) -> int:
        return self.values.shape[0]

    @property
    def n_features(self) -> int:
        return self.values.shape[1]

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
        return len(self.classes)

    @property
    def blocks(self) -> Int[np.ndarray, " rows"] | None:
        """Codes of the sets of rows that no fold or neighbour may cross, or ``None`` if each row is its own."""
        return self.groups if self.related is None else self.related

    @property
    def class_weights(self) -> Float[np.ndarray, " classes"]:
        """The total weight of each class."""
        return np.bincount(self.labels, self.weights, self.n_classes)

    def counted(self) -> Self:
        """The rows that have weight, with weights that can be read as counts.

        Weights whose mean is below 1 are scaled up to it. Ones that sum to 1 would otherwise make the table a
        single row, in which no split or difference is significant.
        """
        dataset = self if self.weights.all() else self.take(np.flatnonzero(self.weights))
        mean = dataset.weights.mean()
        return dataset if mean >= 1 else replace(dataset, weights=dataset.weights / mean)

    def take(self, rows: Int[np.ndarray, " taken"]) -> Self:
        """The given rows, under the same schema and classes."""
        return type(self)(
            self.schema,
            self.values[rows],
            self.target.take(rows),
            self.weights[rows],
            None if self.groups is None else self.groups[rows],
            self.frame.iloc[rows],
            None if self.related is None else self.related[rows],
        )

    def resample(self, rows: Int[np.ndarray, " taken"]) -> Self:
        """The given rows, encoded as if they were the whole table.

        ``take`` keeps the levels of text that occur only in other rows. A fold must not know of those, since
        their number affects some models, such as naive Bayes.
        """
        taken = self.take(rows)
        schema, values = self.schema.without_unused_levels(taken.frame, taken.values)
        groups = None if taken.groups is None else np.unique(taken.groups, return_inverse=True)[1]
        return replace(taken, schema=schema, values=values, groups=groups)._checked("The target of a fold")

    def take_columns(self, features: Int[np.ndarray, " taken"]) -> Self:
        """The given columns of all rows."""
        return replace(
            self,
            schema=self.schema.take(features),
            values=self.values[:, features],
            frame=self.frame.iloc[:, features],
        )

    def _checked(self, name: str) -> Self:
        if len(present := np.unique(self.labels[self.weights > 0])) < 2:
            only = self.classes.tolist()[present[0]]
            raise ValueError(f"{name} has only one class ({only!r}): there is nothing to tell apart.")
        return self
