"""The target and the chosen features of a user's table, in the form in which a report shows them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from jaxfs.data.dataset import Dataset
from jaxfs.data.schema import Order
from jaxfs.data.sparse_dataset import dense_for, encode_sparse

_MAX_LEVELS = 6  # A small plot has room for this many rows.
_MOSTLY = 0.75  # If this share of a column has one value, its quartiles say nothing.


@dataclass(frozen=True)
class Variable:
    """One column, as numbers or as a few levels.

    Attributes:
        values: The numbers, with NaN where one is missing, or else each row's index into ``levels``.
        levels: The names of the levels, or ``None`` for numbers.
        is_date: Whether the numbers are seconds since 1970.
    """

    values: Float[np.ndarray, " rows"]
    levels: tuple[str, ...] | None = None
    is_date: bool = False

    @classmethod
    def of_codes(cls, codes: Float[np.ndarray, " rows"], labels: Sequence[object]) -> Self:
        """The commonest levels, in their own order, then all the others as one, and then the missing values."""
        is_known = ~np.isnan(codes)
        counts = np.bincount(codes[is_known].astype(int), minlength=len(labels))
        n_present = int(np.count_nonzero(counts))
        n_kept = n_present if n_present <= _MAX_LEVELS else _MAX_LEVELS - 1
        kept = np.sort(np.argsort(-counts, kind="stable")[:n_kept])
        levels = [str(labels[each]) for each in kept] + [f"{n_present - n_kept:,} others"] * (
            n_kept < n_present
        )
        values = np.where(np.isin(codes, kept), np.searchsorted(kept, codes), n_kept)
        return cls(np.where(is_known, values, len(levels)), (*levels, *["missing"] * (not is_known.all())))

    @classmethod
    def of_feature(cls, dataset: Dataset, index: int) -> Self:
        """A numeric feature that is nearly always one or two values is shown as levels too."""
        values, schema = dataset.values[:, index], dataset.schema
        order = schema.conversions[index] if schema.conversions else None
        if (labels := order.categories if isinstance(order, Order) else schema.levels[index]) is not None:
            return cls.of_codes(values, labels.tolist())
        if dataset.frame.iloc[:, index].dtype.kind == "M" and not np.isnan(values).all():
            return cls(values, is_date=True)
        codes, distinct = pd.factorize(values, sort=True)
        counts, gaps = np.bincount(codes[codes >= 0]), np.where(codes < 0, np.nan, 0)
        if len(distinct) <= 2:
            return cls.of_codes(codes + gaps, [f"{each:g}" for each in distinct])
        if counts.max() >= _MOSTLY * counts.sum():
            mode = distinct[counts.argmax()]
            return cls.of_codes((values != mode) + gaps, [f"{mode:g}", f"not {mode:g}"])
        return cls(values)

    @property
    def counts(self) -> Int[np.ndarray, " levels"]:
        """How many rows each level has."""
        return np.bincount(self.values.astype(int))


@dataclass(frozen=True)
class Columns:
    """The target, and the features that a page plots against it, by their positions in the table."""

    target_name: str | None
    target: Variable
    features: dict[int, Variable]

    @classmethod
    def of(
        cls, X: Any, y: Any, names: tuple[str, ...], shown: Bool[np.ndarray, " features"], task: str
    ) -> Self:
        """Encode the ``shown`` columns of ``X``, whose columns must have these ``names``."""
        dataset = encode_sparse(X, y, excluded=lambda _: set(np.flatnonzero(~shown).tolist()), task=task)
        if dataset.schema.names != names:
            raise ValueError("X has other columns than the table that the features were selected from.")
        dataset, (mask,) = dense_for(dataset, shown[None])
        numbers = dataset.target.numbers().astype(float)
        target = Variable(numbers)
        if not dataset.is_regression:
            # A bare number beside an axis would not be taken for a class.
            prefix = "class " * (dataset.classes.dtype.kind in "iuf")
            target = Variable.of_codes(numbers, [f"{prefix}{each}" for each in dataset.classes.tolist()])
        places = zip(np.flatnonzero(shown).tolist(), np.flatnonzero(mask).tolist(), strict=True)
        features = {feature: Variable.of_feature(dataset, place) for feature, place in places}
        return cls(None if (name := getattr(y, "name", None)) is None else str(name), target, features)

    @property
    def n_rows(self) -> int:
        return len(self.target.values)

    @property
    def description(self) -> str:
        """What the target holds, in a sentence."""
        target = self.target
        if target.levels is None:
            low, middle, high = map(number_text, np.quantile(target.values, [0, 0.5, 1]))
            return f"It is a number from {low} to {high}, with a median of {middle}."
        counts = (
            f"{level} ({count:,} rows)" for level, count in zip(target.levels, target.counts, strict=True)
        )
        return f"It holds {in_words(list(counts))}."


def number_text(number: float, digits: int = 3) -> str:
    """A number with about this many significant digits, and with no exponent unless it is extreme."""
    return f"{number:,.0f}" if 10 ** (digits - 1) <= abs(number) < 1e7 else f"{number:z.{digits}g}"


def in_words(items: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
