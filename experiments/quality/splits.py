"""The quality tables, their held-out splits, and the models that judge a subset on them."""

import os
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from scipy.io import loadmat
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import check_scoring
from sklearn.model_selection import KFold, StratifiedKFold, train_test_split
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.preprocessing import StandardScaler

from jaxfs.data.readers import read_labelled

Mask = Bool[np.ndarray, " features"]
Rows = Int[np.ndarray, " rows"]

CLASSES = (
    "arrhythmia",
    "colon",
    "ionosphere",
    "madelon-train",
    "mfeat-zernike",
    "pcmac",
    "prostate",
    "segment",
    "sick",
    "sonar",
    "splice",
    "vehicle",
    "waveform-5000",
)
NUMBERS = ("ailerons", "cpu-act", "puma32h", "tecator", "triazines", "wisconsin")
TABLES = CLASSES + NUMBERS

# The default's settings are tuned on the first of these lists, and never on the second.
TUNING = (
    "arrhythmia",
    "colon",
    "madelon-train",
    "sick",
    "sonar",
    "vehicle",
    "waveform-5000",
    "pcmac",
    "cpu-act",
    "tecator",
    "triazines",
    "wisconsin",
)
HELD_OUT = tuple(name for name in TABLES if name not in TUNING)

TRAIN_SHARE, MAX_TRAIN, MAX_TEST = 0.7, 1500, 2000
_INNER_FOLDS, _MAX_LEVELS, _ABSORBANCES = 3, 32, 100


@cache
def load(name: str) -> tuple[pd.DataFrame, np.ndarray]:
    """A table from the folder that ``JAXFS_DATA`` names. Classes are numbered from 0."""
    folder = Path(os.environ.get("JAXFS_DATA", "."))
    paths = [folder / f"{name}{suffix}" for suffix in (".arff", ".arff.gz", ".mat")]
    if not (path := next(filter(Path.is_file, paths), None)):
        raise FileNotFoundError(f"Put {name}.arff or {name}.mat in a folder, and name it in JAXFS_DATA.")
    if path.suffix == ".mat":
        arrays = loadmat(path)
        X, y = pd.DataFrame(arrays["X"].astype(float)).add_prefix("x"), arrays["Y"].ravel()
    else:
        table = read_labelled(path, target="fat" if name == "tecator" else -1, keep=True)
        X, y = table.X, np.asarray(table.y)
    if name == "tecator":  # Its later columns give the target away.
        X = X.iloc[:, :_ABSORBANCES]
    return X, y.astype(float) if name in NUMBERS else np.unique(y.astype(str), return_inverse=True)[1]


class Split:
    """Training and test rows. A selector sees the training rows, and a judge scores its subset on the others.

    Attributes:
        X: The training rows, as a user would pass them.
        y: Their targets.
        task: "classification" or "regression".
        nominal: Which features are nominal.
        values: The training rows as trees take them, with a code for each nominal value and NaN for gaps.
    """

    def __init__(
        self, X: pd.DataFrame, y: np.ndarray, X_test: pd.DataFrame, y_test: np.ndarray, task: str
    ) -> None:
        self.X, self.y, self.X_test, self.y_test, self.task = X, y, X_test, y_test, task
        self.has_classes, self.n_features = task == "classification", X.shape[1]
        self.nominal: Mask = np.array([isinstance(dtype, pd.CategoricalDtype) for dtype in X.dtypes])
        self.values, self.test_values = _as_numbers(X), _as_numbers(X_test)

    @classmethod
    def draw(cls, name: str, seed: int) -> "Split":
        (X, y), has_classes = load(name), name not in NUMBERS
        n_train = min(MAX_TRAIN, int(TRAIN_SHARE * len(X)))
        train, test = train_test_split(
            np.arange(len(X)),
            train_size=n_train,
            test_size=min(MAX_TEST, len(X) - n_train),
            stratify=y if has_classes else None,
            random_state=seed,
        )
        task = "classification" if has_classes else "regression"
        return cls(X.iloc[train], y[train], X.iloc[test], y[test], task)

    def as_numeric(self) -> "Split":
        """The same split for a model that takes neither gaps nor categories, with medians and codes for those."""
        imputer = SimpleImputer(strategy="median", keep_empty_features=True).fit(self.values)
        values = imputer.transform(np.vstack([self.values, self.test_values]))
        for feature in np.flatnonzero(self.nominal):
            # A file lists an identifier's values in the order of its rows, which can give the class away.
            values[:, feature] = pd.factorize(values[:, feature])[0]
        X, n_rows = pd.DataFrame(values, columns=self.X.columns), len(self.y)
        return Split(X[:n_rows], self.y, X[n_rows:], self.y_test, self.task)

    def folds(self, seed: int) -> list[tuple[Rows, Rows]]:
        """The folds of the training rows in which every peer chooses its size."""
        splitter = StratifiedKFold if self.has_classes else KFold
        return list(splitter(_INNER_FOLDS, shuffle=True, random_state=seed).split(self.values, self.y))

    @cached_property
    def feature_of(self) -> Int[np.ndarray, " columns"]:
        """The feature that each column of ``standardised`` comes from."""
        return np.repeat(np.arange(self.n_features), [len(levels) or 1 for levels in self._levels])

    @cached_property
    def standardised(
        self,
    ) -> tuple[Float[np.ndarray, "rows columns"], Float[np.ndarray, "test_rows columns"]]:
        """The training and test rows, with nominal values one-hot, gaps at the mean and unit variances."""
        columns = np.vstack([self.values, self.test_values]).T
        blocks = [
            column == levels[:, None] if len(levels) else column
            for column, levels in zip(columns, self._levels, strict=True)
        ]
        train, test = np.split(np.vstack(blocks, dtype=float).T, [len(self.y)])
        scaler = StandardScaler().fit(train)
        return np.nan_to_num(scaler.transform(train)), np.nan_to_num(scaler.transform(test))

    @cached_property
    def _levels(self) -> list[np.ndarray]:
        """Each nominal feature's commonest values in the training rows. A numeric feature has none."""
        return [
            pd.Series(column).value_counts().index.to_numpy()[:_MAX_LEVELS] if nominal else np.empty(0)
            for column, nominal in zip(self.values.T, self.nominal, strict=True)
        ]

    def booster(self) -> Any:
        """The LightGBM that judges subsets, and that the peers select with."""
        from lightgbm import LGBMClassifier, LGBMRegressor  # The other experiments must run without it.

        model = LGBMClassifier if self.has_classes else LGBMRegressor
        return model(n_estimators=60, num_leaves=15, importance_type="gain", n_jobs=1, verbose=-1)

    def fit_trees(self, model: Any, mask: Mask, rows: Rows | slice = slice(None)) -> Any:
        """A copy of a model of trees, fitted on some features of some training rows."""
        nominal = np.flatnonzero(self.nominal[mask]).tolist()
        options = {"categorical_feature": nominal} if type(model).__module__.startswith("lightgbm") else {}
        return clone(model).fit(self.values[:, mask][rows], self.y[rows], **options)

    def trees(self, model: Any, mask: Mask, scoring: str | None = None) -> float:
        """A model of trees' held-out points, by default of accuracy or R2, which the other judges also give."""
        scorer = check_scoring(model, scoring)
        return 100 * scorer(self.fit_trees(model, mask), self.test_values[:, mask], self.y_test)

    def lightgbm(self, mask: Mask) -> float:
        return self.trees(self.booster(), mask)

    def linear(self, mask: Mask) -> float:
        return self._on_standardised(LogisticRegression(max_iter=5000) if self.has_classes else Ridge(), mask)

    def neighbours(self, mask: Mask) -> float:
        model = KNeighborsClassifier if self.has_classes else KNeighborsRegressor
        return self._on_standardised(model(5, algorithm="brute"), mask)

    def _on_standardised(self, model: Any, mask: Mask) -> float:
        train, test = (rows[:, mask[self.feature_of]] for rows in self.standardised)
        return 100 * model.fit(train, self.y).score(test, self.y_test)


def _as_numbers(X: pd.DataFrame) -> Float[np.ndarray, "rows features"]:
    codes = {
        name: column.cat.codes.where(column.notna()) for name, column in X.select_dtypes("category").items()
    }
    return X.assign(**codes).to_numpy(float)
