"""Generated tables in which it is known which columns are null."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from scipy import sparse, stats

from experiments.quality.madelon import relevant_columns
from jaxfs.data.datasets import load_dataset


class Table(NamedTuple):
    """A table and the truth about it.

    Attributes:
        planted: The columns that the target was made from.
        null: The columns that are independent of the target. Any others are proxies of planted ones.
    """

    X: Any
    y: np.ndarray
    planted: Bool[np.ndarray, " features"]
    null: Bool[np.ndarray, " features"]
    groups: np.ndarray | None = None
    weights: np.ndarray | None = None


def _signal(
    columns: Float[np.ndarray, "rows planted"], rng: np.random.Generator
) -> Float[np.ndarray, " rows"]:
    """A sum of lines, steps, bumps and sigmoids of unequal strength, with a variance of 1."""
    shapes = (lambda x: x, np.tanh, lambda x: x > 0.3, lambda x: np.exp(-(x**2)))
    terms = [stats.zscore(1.0 * shapes[place % 4](each)) for place, each in enumerate(columns.T)]
    return stats.zscore(rng.uniform(0.5, 1, len(terms)) * rng.choice([-1, 1], len(terms)) @ terms)


def _target(
    signal: Float[np.ndarray, " rows"],
    rng: np.random.Generator,
    noise: float = 0.7,
    share: float | None = None,
) -> np.ndarray:
    """Classes of which one has the given share of the rows. Without a share, even classes or numbers at random."""
    numbers = signal + noise * rng.normal(size=len(signal))
    if share is None and rng.random() < 0.5:
        return numbers
    return (numbers > np.quantile(numbers, 1 - (share or 0.5))).astype(int)


def _table(
    X: Any, y: np.ndarray, n_planted: int, n_related: int = 0, groups: np.ndarray | None = None
) -> Table:
    """The planted columns come first, and then their proxies."""
    places = np.arange(X.shape[1])
    return Table(X, y, places < n_planted, places >= max(n_planted, n_related), groups)


def _block(
    common: Float[np.ndarray, " rows"], size: int, correlation: float, rng: np.random.Generator
) -> np.ndarray:
    return correlation**0.5 * common[:, None] + (1 - correlation) ** 0.5 * rng.normal(
        size=(len(common), size)
    )


def independent(
    rng: np.random.Generator, n_rows: int = 300, n_features: int = 200, n_planted: int = 12, **target: Any
) -> Table:
    X = rng.normal(size=(n_rows, n_features))
    signal = _signal(X[:, :n_planted], rng) if n_planted else np.zeros(n_rows)
    return _table(X, _target(signal, rng, **target), n_planted)


def correlated(rng: np.random.Generator) -> Table:
    """The nulls come in blocks of 5 to 40 columns, which are correlated at 0.5 to 0.95."""
    planted = rng.normal(size=(300, 8))
    sizes, correlations = (5, 10, 20, 40, 5, 10, 20, 40, 40), rng.uniform(0.5, 0.95, 9)
    nulls = [_block(rng.normal(size=300), *each, rng) for each in zip(sizes, correlations, strict=True)]
    return _table(np.column_stack([planted, *nulls]), _target(_signal(planted, rng), rng), 8)


@cache
def _real_table(name: str) -> Float[np.ndarray, "rows features"]:
    X = load_dataset(name)[0].select_dtypes("number").dropna(axis=1)
    return X.loc[:, X.nunique() > 10].to_numpy(float)


def real_columns(rng: np.random.Generator) -> Table:
    """Eight columns of ``sonar`` make the target. The nulls are columns of ``arrhythmia``, for unrelated rows."""
    sonar, nulls = _real_table("sonar"), _real_table("arrhythmia")
    planted = stats.zscore(stats.rankdata(sonar[:, rng.choice(60, 8, replace=False)], axis=0))
    X = np.column_stack([planted, nulls[rng.choice(len(nulls), len(sonar), replace=False)]])
    return _table(X, _target(_signal(planted, rng), rng), 8)


def nominal(rng: np.random.Generator) -> Table:
    """Nulls of 2 to 100 levels lie among numeric ones with missing values. Two planted columns are nominal."""
    numbers = rng.normal(size=(400, 66))
    levels = np.column_stack([rng.integers(n, size=400) for n in (4, 20, *(2, 5, 20, 50, 100) * 6)])
    effects = [stats.zscore(rng.normal(size=20)[each]) for each in levels.T[:2]]
    y = _target(_signal(np.column_stack([*effects, numbers[:, :6]]), rng), rng)
    numbers[rng.random(numbers.shape) < 0.1] = np.nan
    categories, numeric = pd.DataFrame(levels).astype("category"), pd.DataFrame(numbers)
    parts = categories.iloc[:, :2], numeric, categories.iloc[:, 2:]
    return _table(pd.concat(parts, axis=1, ignore_index=True), y, 8)


def grouped(rng: np.random.Generator, n_planted: int = 4) -> Table:
    """Sixty patients have 2 to 10 rows each. The target, and a third of the columns, depend mostly on the patient."""
    groups = np.repeat(np.arange(60), rng.integers(2, 11, 60))
    of_patient, shares = rng.normal(size=(60, 90)), np.resize([0.5, 0.95, 0.0], 90)
    shares[:n_planted] = 0.8
    X = shares**0.5 * of_patient[groups] + (1 - shares) ** 0.5 * rng.normal(size=(len(groups), 90))
    signal = _signal(of_patient[:, :n_planted], rng) if n_planted else np.zeros(60)
    return _table(X, _target(signal, rng, noise=0.4)[groups], n_planted, groups=groups)


def few_groups(rng: np.random.Generator) -> Table:
    """Pure noise from eight sites of very different sizes. The target and each column differ between the sites."""
    groups = np.repeat(np.arange(8), rng.integers(3, 60, 8))
    X = rng.normal(size=(8, 20))[groups] + rng.uniform(0.1, 2, 20) * rng.normal(size=(len(groups), 20))
    return _table(X, _target(rng.normal(size=8)[groups], rng), 0, groups=groups)


def weighted(rng: np.random.Generator) -> Table:
    """Five uneven classes, skewed columns, and weights that depend on the class and on a null column."""
    X = rng.normal(size=(400, 60))
    y = (X[:, :5] + np.arange(5) / 2 + rng.gumbel(size=(400, 5))).argmax(axis=1)
    return _table(np.exp(X), y, 5)._replace(weights=np.exp(X[:, -1] / 2) * (5 - y))


def block(rng: np.random.Generator, size: int) -> Table:
    """The planted columns are noisy copies of one signal, correlated at 0.9."""
    common = rng.normal(size=200)
    X = np.column_stack([_block(common, size, 0.9, rng), rng.normal(size=(200, 150))])
    return _table(X, _target(common, rng, noise=1.5), size)


def interaction(rng: np.random.Generator) -> Table:
    """The target depends on the product of two columns' signs, so neither says anything alone."""
    X = rng.normal(size=(600, 30))
    return _table(X, _target(np.sign(X[:, 0] * X[:, 1]), rng), 2)


def words(rng: np.random.Generator) -> Table:
    """Sparse counts of words, whose frequencies fall with their rank."""
    y, rates = (rng.random(400) < 0.3).astype(int), np.tile(3 / np.arange(5, 1005), (400, 1))
    rates[:, :10] = 0.05 + 0.2 * y[:, None]
    return _table(sparse.csr_array(rng.poisson(rates)), y, 10)


def madelon(rng: np.random.Generator) -> Table:
    """The training rows of Madelon, whose 20 relevant columns are known. Every draw is the same table."""
    X, y = load_dataset("madelon-train")
    relevant = relevant_columns(X.to_numpy(float))
    return Table(X.to_numpy(float), y.cat.codes.to_numpy(), relevant, ~relevant)


DESIGNS: dict[str, Callable[[np.random.Generator], Table]] = {
    "independent": independent,
    "correlated": correlated,
    "real columns": real_columns,
    "nominal": nominal,
    "rare class": partial(independent, n_rows=600, n_features=80, n_planted=5, share=0.05, noise=0.5),
    "groups": grouped,
    "weights": weighted,
    "60 x 2,000": partial(independent, n_rows=60, n_features=2000, n_planted=2, noise=0.5),
    "5,000 x 50": partial(independent, n_rows=5000, n_features=50, n_planted=15, noise=4),
    "block of 20": partial(block, size=20),
    "block of 100": partial(block, size=100),
    "interaction": interaction,
    "sparse": words,
    "noise": partial(independent, n_rows=150, n_features=100, n_planted=0),
    "noise, 60 x 2,000": partial(independent, n_rows=60, n_features=2000, n_planted=0),
    "noise in groups": partial(grouped, n_planted=0),
    "noise in 8 groups": few_groups,
    "noise, 20 x 3": partial(independent, n_rows=20, n_features=3, n_planted=0),
    "madelon": madelon,
}
