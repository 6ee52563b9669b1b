"""The held-out splits, and the final models that judge a subset on them."""

from functools import cache

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

from jaxfs.data.datasets import load_dataset

# The default's settings were tuned on the first of these lists, and never on the second.
TUNING = (
    "madelon-train",
    "mfeat-factors",
    "waveform-5000",
    "sonar",
    "ionosphere",
    "arrhythmia",
    "colon",
    "vehicle",
    "landsat-train",
)
HELD_OUT = ("splice", "soybean", "anneal", "segment", "letter", "mfeat-zernike", "lymph", "glass")

TRAIN_SHARE, MAX_TRAIN, MAX_TEST = 0.7, 1400, 2000
_MAX_LEVELS = 32

_load = cache(load_dataset)


class Split:
    """Training and test rows, as given and as scikit-learn's models take them."""

    def __init__(self, X: pd.DataFrame, y: np.ndarray, X_test: pd.DataFrame, y_test: np.ndarray) -> None:
        self.X, self.y, self.y_test, self.n_features = X, y, y_test, X.shape[1]
        codes = np.unique(np.concatenate([y, y_test]), return_inverse=True)[1]
        self.labels, self.test_labels = np.split(codes, [len(y)])
        blocks = [_encode(X.iloc[:, index], X_test.iloc[:, index]) for index in range(X.shape[1])]
        self.train, self.test = np.split(np.hstack(blocks), [len(X)])
        self.feature_of: Int[np.ndarray, " columns"] = np.repeat(
            np.arange(X.shape[1]), [block.shape[1] for block in blocks]
        )

    @classmethod
    def draw(cls, name: str, seed: int) -> "Split":
        X, target = _load(name)
        y = np.asarray(target).astype(str)
        n_train = min(MAX_TRAIN, int(TRAIN_SHARE * len(X)))
        train, test = train_test_split(
            np.arange(len(X)),
            train_size=n_train,
            test_size=min(MAX_TEST, len(X) - n_train),
            stratify=y,
            random_state=seed,
        )
        if name == "landsat-train":  # Its rows overlap, so only the separate test file is unseen.
            X_test, y_test = _load("landsat-test")
            return cls(X.iloc[train], y[train], X_test, np.asarray(y_test).astype(str))
        return cls(X.iloc[train], y[train], X.iloc[test], y[test])

    def neighbour_accuracy(self, mask: Bool[np.ndarray, " features"]) -> float:
        return self._accuracy(KNeighborsClassifier(5, algorithm="brute"), mask)

    def forest_accuracy(self, mask: Bool[np.ndarray, " features"]) -> float:
        return self._accuracy(RandomForestClassifier(100, random_state=0), mask)

    def _accuracy(
        self, model: KNeighborsClassifier | RandomForestClassifier, mask: Bool[np.ndarray, " features"]
    ) -> float:
        columns = mask[self.feature_of]
        model.fit(self.train[:, columns], self.labels)
        return 100 * model.score(self.test[:, columns], self.test_labels)


def _encode(train: pd.Series, test: pd.Series) -> Float[np.ndarray, "rows columns"]:
    """Numbers standardised, with gaps at the mean; nominal values one-hot. Both are learnt from ``train``."""
    if isinstance(train.dtype, pd.CategoricalDtype):
        levels = train.cat.codes.value_counts().index.to_numpy()[:_MAX_LEVELS]
        return (np.concatenate([train.cat.codes, test.cat.codes])[:, None] == levels).astype(float)
    values = np.concatenate([train, test]).astype(float)
    known = values[: len(train)][~np.isnan(values[: len(train)])]
    return np.nan_to_num((values - known.mean()) / (known.std() or np.inf))[:, None]
