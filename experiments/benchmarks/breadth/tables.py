"""Seeded tables of six kinds, and the plain arrays that peers are given."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

TARGET = "class"
_INFORMATIVE, _REDUNDANT, _MAX_LEVELS = 8, 4, 8


class Kind(NamedTuple):
    n_rows: int
    n_features: int
    n_classes: int
    nominal: bool = False
    missing: float = 0.0

    def __str__(self) -> str:
        gaps = f", {self.missing:.0%} missing" if self.missing else ""
        return f"{self.n_rows:,} x {self.n_features:,}, {self.n_classes} classes{gaps}"


KINDS = {
    "small": Kind(300, 20, 2),
    "tall": Kind(20_000, 24, 3),
    "wide": Kind(160, 5000, 2),
    "nominal": Kind(3000, 24, 4, nominal=True),
    "missing": Kind(1500, 40, 3, missing=0.1),
    "many-class": Kind(2400, 32, 30),
}


def generate(kind: Kind, seed: int) -> tuple[Any, Int[np.ndarray, " rows"]]:
    """A table in which each class is two Gaussian clusters in a few columns. The rest are mixtures of those, or noise.

    It is an array, or a DataFrame if it is nominal.
    """
    rng = np.random.default_rng([seed, kind.n_rows, kind.n_features])
    clusters = rng.permutation(kind.n_rows) % (2 * kind.n_classes)
    X = rng.normal(size=(kind.n_rows, kind.n_features))
    X[:, :_INFORMATIVE] += rng.normal(size=(2 * kind.n_classes, _INFORMATIVE))[clusters]
    X[:, -_REDUNDANT:] += X[:, :_INFORMATIVE] @ rng.normal(size=(_INFORMATIVE, _REDUNDANT))
    X = (rng.permutation(X, axis=1) / rng.uniform(0.1, 10, kind.n_features)).round(5)
    X[rng.random(X.shape) < kind.missing] = np.nan
    if not kind.nominal:
        return X, clusters // 2
    levels = [rng.permutation(list("abcdefgh"[: rng.integers(2, _MAX_LEVELS + 1)])) for _ in X.T]
    columns = [
        pd.qcut(column, len(own), labels=own).as_unordered() for column, own in zip(X.T, levels, strict=True)
    ]
    return pd.DataFrame(dict(enumerate(columns))).add_prefix("x"), clusters // 2


class Arrays(NamedTuple):
    """A table in the form that suits scikit-learn: standardised numbers with 0 for missing, or category codes."""

    X: Float[np.ndarray, "rows features"]
    y: Int[np.ndarray, " rows"]
    nominal: bool = False

    @classmethod
    def of(cls, X: Any, y: Any) -> Self:
        frame = pd.DataFrame(X)
        if not pd.api.types.is_numeric_dtype(frame.dtypes.iloc[0]):
            return cls(np.column_stack([frame[name].factorize()[0] for name in frame]), np.asarray(y), True)
        values = np.ascontiguousarray(frame)
        return cls(np.nan_to_num((values - np.nanmean(values, 0)) / np.nanstd(values, 0)), np.asarray(y))
