"""Generated tables with planted features: one with a rare class, one very tall and one very wide."""

import multiprocessing
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from jaxtyping import Bool, Float
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score, roc_auc_score

import jaxfs
from experiments.peak_memory import peak_gigabytes

PLANTED = np.array([3, 11, 17, 26, 34, 42])


def planted_table(
    n_rows: int, n_features: int, positive_share: float, seed: int
) -> tuple[Float[np.ndarray, "rows features"], Bool[np.ndarray, " rows"]]:
    """Normal columns. Three planted ones act linearly, one by its size, and two only through their product."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_features))
    a, b, c, d, e, f = X[:, PLANTED].T
    risk = 1.5 * a + b - 0.7 * c + 1.5 * np.abs(d) + 1.5 * np.tanh(2 * e * f) + rng.logistic(size=n_rows) / 2
    return X, risk > np.quantile(risk, 1 - positive_share)


def rare_class() -> Iterator[str]:
    (X, y), (X_test, y_test) = (
        planted_table(n_rows, 50, 0.01, seed) for seed, n_rows in enumerate((500_000, 200_000))
    )
    support = jaxfs.FeatureSelector(random_state=0).fit(X, y).support_
    yield f"500,000 x 50 with 1% positives: {_found(support, PLANTED)}."
    for name, mask in ("the selected", support), ("all", np.ones_like(support)):
        model = HistGradientBoostingClassifier(random_state=0).fit(X[:, mask], y)
        risks = model.predict_proba(X_test[:, mask])[:, 1]
        yield (
            f"Gradient boosting on {name} features: ROC AUC {roc_auc_score(y_test, risks):.4f}, "
            f"average precision {average_precision_score(y_test, risks):.3f}."
        )


def limits() -> Iterator[str]:
    """Each fit has a new process, so that its compilation and its peak memory are its own."""
    for shape in (1_000_000, 100), (200, 20_000):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            yield pool.submit(_measure, *shape).result()


def _measure(n_rows: int, n_features: int) -> str:
    if n_rows > n_features:
        X, y = planted_table(n_rows, n_features, 0.5, 0)
    else:  # With so few rows, only a shift in the mean can be detected.
        X, y = np.random.default_rng(0).standard_normal((n_rows, n_features)), np.arange(n_rows) % 2 == 0
        X[:, PLANTED] += y[:, None]
    started = time.process_time()
    support = jaxfs.FeatureSelector(random_state=0).fit(X, y).support_
    seconds = time.process_time() - started
    return (
        f"{n_rows:,} x {n_features:,}: {seconds:.0f} s of CPU time, {peak_gigabytes():.1f} GB at the peak "
        f"with the table, {_found(support, PLANTED)}."
    )


def _found(support: Bool[np.ndarray, " features"], planted: np.ndarray) -> str:
    n_found = support[planted].sum()
    return f"{n_found} of the {len(planted)} planted features and {support.sum() - n_found} others"
