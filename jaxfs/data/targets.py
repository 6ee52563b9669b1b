"""What is to be predicted."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Protocol, Self

import numpy as np
from jaxtyping import Float, Int, Real, Shaped
from pandas.api.types import infer_dtype
from scipy.stats import rankdata

CLASSIFICATION, REGRESSION = TASKS = "classification", "regression"

_MAX_STRATA = 10
_MIN_STRATUM = 10  # A stratum has about this many rows or more, so that every fold can get some.


class Target(Protocol):
    """The column to predict, in the forms that splitting, sampling and models need.

    An evaluator or a ranking finds it in ``dataset.target``, and need not construct one. It holds classes or
    numbers. For classes, ``dataset.labels`` and ``dataset.classes`` give them too.

    Attributes:
        task: ``"classification"`` or ``"regression"``.

    Example:
        >>> target = jaxfs.Dataset.of([[0.1], [0.4], [0.9]], ["well", "well", "ill"]).target
        >>> target.strata().tolist()
        [1, 1, 0]
        >>> target.matrix().tolist()
        [[0.0, 1.0], [0.0, 1.0], [1.0, 0.0]]
        >>> target.as_y().tolist()
        ['well', 'well', 'ill']
    """

    task: ClassVar[str]

    @abstractmethod
    def numbers(self) -> Real[np.ndarray, " rows"]:
        """Return each row's value, or the index of its class. Rows have the same target if these are equal."""

    @abstractmethod
    def strata(self) -> Int[np.ndarray, " rows"]:
        """Return a code for each row, by which folds and samples are stratified: its class, or its quantile."""

    @abstractmethod
    def matrix(self) -> Float[np.ndarray, "rows outputs"]:
        """Return the target in the form that a model fits: an indicator for each class, or one standardised column."""

    @abstractmethod
    def take(self, rows: Int[np.ndarray, " taken"]) -> Self:
        """Return the target of some of the rows.

        Args:
            rows: The indices of the rows.
        """

    @abstractmethod
    def as_y(self) -> Shaped[np.ndarray, " rows"]:
        """Return the target as the ``y`` of a scikit-learn model."""

    @abstractmethod
    def as_classes(self) -> "Classes":
        """Return an object with the ``classes`` and with ``labels``, each row's index into them.

        Raises:
            ValueError: The target holds numbers.
        """


@dataclass(frozen=True)
class Classes(Target):
    """A target of classes.

    Attributes:
        labels: Each row's index into ``classes``.
        classes: The classes in the order that decides tied votes. A categorical target declares that order,
            and may declare classes that never occur. Any other target's classes are sorted.
        whole_sizes: The size of each class in the table that these rows were taken from, if they were.
    """

    labels: Int[np.ndarray, " rows"]
    classes: Shaped[np.ndarray, " classes"]
    whole_sizes: Int[np.ndarray, " classes"] | None = None

    task: ClassVar[str] = CLASSIFICATION

    def numbers(self) -> Int[np.ndarray, " rows"]:
        return self.labels

    def strata(self) -> Int[np.ndarray, " rows"]:
        return self.labels

    def matrix(self) -> Float[np.ndarray, "rows outputs"]:
        return (self.labels[:, None] == np.arange(len(self.classes))).astype(float)

    def take(self, rows: Int[np.ndarray, " taken"]) -> Self:
        return type(self)(self.labels[rows], self.classes, self._sizes)

    def as_y(self) -> Shaped[np.ndarray, " rows"]:
        return self.sklearn_classes[self.labels]

    def as_classes(self) -> Self:
        return self

    @property
    def sklearn_classes(self) -> Shaped[np.ndarray, " classes"]:
        """The classes, or their indices if scikit-learn would refuse their type, as it does intervals."""
        classes, kind = self.classes, self.classes.dtype.kind
        is_whole = kind in "biu" or (kind == "f" and not (classes % 1).any())
        is_text = kind in "US" or infer_dtype(classes) == "string"
        return classes if is_whole or is_text else np.arange(len(classes), dtype=self.labels.dtype)

    def positive(self, weights: Float[np.ndarray, " rows"]) -> int | None:
        """The index of the positive class, or ``None`` if over two classes have weight.

        It is the class 1, as in scikit-learn, or else the one with fewer rows, or else the later one. Rows are
        counted in the whole table, so that every fold and sample has the same positive class.
        """
        present = np.flatnonzero(np.bincount(self.labels, weights)).tolist()
        if len(present) > 2:
            return None
        classes, sizes = self.sklearn_classes, self._sizes
        return max(present, key=lambda label: (classes[label] == 1, -sizes[label], label))

    @property
    def _sizes(self) -> Int[np.ndarray, " classes"]:
        if self.whole_sizes is None:
            return np.bincount(self.labels, minlength=len(self.classes))
        return self.whole_sizes


@dataclass(frozen=True)
class Numbers(Target):
    """A numeric target.

    Attributes:
        values: Each row's value, in the user's units.
    """

    values: Float[np.ndarray, " rows"]

    task: ClassVar[str] = REGRESSION

    def numbers(self) -> Float[np.ndarray, " rows"]:
        return self.values

    def strata(self) -> Int[np.ndarray, " rows"]:
        n_rows = len(self.values)
        n_strata = np.clip(n_rows // _MIN_STRATUM, 1, _MAX_STRATA)
        # Equal values share a stratum, so that the order of the rows does not matter.
        return np.unique((rankdata(self.values) - 1) * n_strata // n_rows, return_inverse=True)[1]

    def matrix(self) -> Float[np.ndarray, "rows outputs"]:
        # Scaling first keeps the squares of huge or tiny values within range.
        values = self.values / (np.abs(self.values).max() or 1)
        return ((values - values.mean()) / (values.std() or 1))[:, None]

    def take(self, rows: Int[np.ndarray, " taken"]) -> Self:
        return type(self)(self.values[rows])

    def as_y(self) -> Float[np.ndarray, " rows"]:
        return self.values

    def as_classes(self) -> Classes:
        # scikit-learn's estimator checks look for the first sentence.
        raise ValueError(
            "Unknown label type: continuous. The target holds numbers, but this method needs classes."
        )
