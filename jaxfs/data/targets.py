"""What is to be predicted."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int, Shaped
from pandas.api.types import infer_dtype
from sklearn.utils import column_or_1d

from jaxfs.data.limits import check_classes
from jaxfs.data.per_row import as_array, one_per_row

_MANY_CLASSES = 20


class Target(Protocol):
    """The column to predict, in the forms that splitting, sampling and models need.

    An evaluator or a ranking finds it in ``dataset.target``, and need not construct one. Every target is a
    column of classes, which ``dataset.labels`` and ``dataset.classes`` also give.

    Example:
        >>> target = jaxfs.Dataset.of([[0.1], [0.4], [0.9]], ["well", "well", "ill"]).target
        >>> target.strata().tolist()
        [1, 1, 0]
        >>> target.matrix().tolist()
        [[0.0, 1.0], [0.0, 1.0], [1.0, 0.0]]
        >>> target.as_y().tolist()
        ['well', 'well', 'ill']
    """

    @abstractmethod
    def strata(self) -> Int[np.ndarray, " rows"]:
        """Return a code for each row, by which folds and samples are stratified. For classes, it is the label."""

    @abstractmethod
    def matrix(self) -> Float[np.ndarray, "rows outputs"]:
        """Return the target as numbers that a model can be fitted to: one indicator column for each class."""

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
        """Return an object with the ``classes`` and with ``labels``, each row's index into them."""


@dataclass(frozen=True)
class Classes(Target):
    """A target of classes.

    Attributes:
        labels: Each row's index into ``classes``.
        classes: The classes in the order that decides tied votes. A categorical target declares that order,
            and may declare classes that never occur. Any other target's classes are sorted.
    """

    labels: Int[np.ndarray, " rows"]
    classes: Shaped[np.ndarray, " classes"]

    @classmethod
    def of(cls, y: Any, n_rows: int) -> Self:
        """Check and encode a user's ``y``."""
        labels, classes = _encode_target(y, n_rows)
        check_classes(target_name(y), len(classes))
        return cls(labels, classes)

    def strata(self) -> Int[np.ndarray, " rows"]:
        return self.labels

    def matrix(self) -> Float[np.ndarray, "rows outputs"]:
        return (self.labels[:, None] == np.arange(len(self.classes))).astype(float)

    def take(self, rows: Int[np.ndarray, " taken"]) -> Self:
        return type(self)(self.labels[rows], self.classes)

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


def target_name(y: Any) -> str:
    """How an error message refers to the target."""
    name = getattr(y, "name", None)
    return f"The target {name!r}" if name else "The target y"


def _encode_target(y: Any, n_rows: int) -> tuple[Int[np.ndarray, " rows"], Shaped[np.ndarray, " classes"]]:
    if y is None:
        raise ValueError("jaxfs requires y to be passed, but the target y is None.")
    name = target_name(y)
    array = as_array(y)
    array = one_per_row(name, column_or_1d(array, warn=True) if array.shape[1:] == (1,) else array, n_rows)
    if isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
        declared = pd.Categorical(y)
        return declared.codes.astype(np.int32), np.asarray(declared.categories)
    if array.dtype == object:
        if infer_dtype(array) in ("mixed", "mixed-integer"):
            raise ValueError(f"Unknown label type: {name} mixes text and numbers. Convert it to one kind.")
        array = pd.Series(array).infer_objects().to_numpy()
    if array.dtype.kind == "f" and not (np.isfinite(array).all() and (array == np.round(array)).all()):
        raise ValueError(
            f"Unknown label type: continuous. {name} holds fractions or infinity, and jaxfs selects features "
            "for classification. Choose a column of classes, or bin this one. If these are codes of classes, "
            "make the column categorical, or name it in --nominal."
        )
    classes, labels = np.unique(array, return_inverse=True)
    if array.dtype.kind in "iuf" and len(classes) > max(_MANY_CLASSES, n_rows / 2):
        raise ValueError(
            f"Unknown label type: continuous. {name} has {len(classes):,} different numbers in {n_rows:,} rows, "
            "and jaxfs selects features for classification. Bin it, or make it categorical if they are classes."
        )
    return labels.astype(np.int32), classes
