"""Tall generated tables with many weak features, which a selector loses if it judges them on a small sample."""

import numpy as np
import pandas as pd
from sklearn.preprocessing import scale

from experiments.quality.splits import Split

KINDS = "classes", "numbers", "heavy-tailed"
N_ROWS = 200_000
_N_FEATURES, _N_INFORMATIVE = 100, 50
_DECAY = (
    0.5  # The k-th feature's weight is k to the minus this power, so the last explains 0.4% of the signal.
)
_NOISE = 0.5  # The signal's standard deviation is 1.


def names(n_rows: int) -> list[str]:
    return [f"{kind}-{n_rows}" for kind in KINDS]


def draw(name: str, seed: int) -> Split:
    """A table of one of the ``names``, with half as many fresh rows to test on.

    Half of the 100 normal columns matter. In each ten of those, six act linearly, one by its size, one as a step,
    and two only through their product. The heavy-tailed target is log-normal.
    """
    kind, _, size = name.rpartition("-")
    n_rows, rng = int(size), np.random.default_rng(seed)
    X = rng.standard_normal((n_rows + n_rows // 2, _N_FEATURES))
    terms = X[:, rng.permutation(_N_FEATURES)[:_N_INFORMATIVE]]
    terms[:, 2::10] = np.abs(terms[:, 2::10])
    terms[:, 4::10] = terms[:, 4::10] > 0.5
    terms[:, 6::10] = terms[:, 7::10] = terms[:, 6::10] * terms[:, 7::10]
    weights = np.arange(1, _N_INFORMATIVE + 1) ** -_DECAY
    weights[6::10] = weights[7::10] = weights[6::10] / 2  # A product is there twice.
    signal = scale(scale(terms) @ weights)
    y = signal + _NOISE * rng.standard_normal(len(X))
    y = {"classes": (y > 0).astype(int), "numbers": y, "heavy-tailed": np.exp(y)}[kind]
    frame = pd.DataFrame(X).add_prefix("x")
    task = "classification" if kind == "classes" else "regression"
    return Split(frame[:n_rows], y[:n_rows], frame[n_rows:], y[n_rows:], task)
