"""Peers from other packages. Nothing here imports jaxfs or JAX, so a peer's script pays for neither.

A peer is called with the arrays and its ``n_jobs``. scikit-learn's modules load on first use.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import sklearn
from jaxtyping import Bool

from experiments.benchmarks.breadth.tables import Arrays

FOLDS, TREES = 5, 100
ONE_CORE, ALL_CORES, BEST_OF_BOTH = (1,), (-1,), (1, -1)


class Package(NamedTuple):
    """A peer that does the whole job, or a share of it.

    Attributes:
        make: A function of the arrays and ``n_jobs`` that returns a selector to fit, or does the work itself.
        n_jobs: The settings to try. The best one counts.
        needs: The module without which the job is skipped.
        share: How much of the job it does.
        n_scored: Counts the subsets that the fitted selector scored, so that its time can be scaled to our count.
    """

    name: str
    make: Callable[..., Any]
    n_jobs: tuple[int, ...] = BEST_OF_BOTH
    needs: str = "sklearn"
    share: float = 1.0
    n_scored: Callable[[Any], int] | None = None

    def run(self, arrays: Arrays, n_jobs: int, *masks: Bool[np.ndarray, "masks features"]) -> Any:
        made = self.make(arrays, n_jobs, *masks)
        return made.fit(arrays.X, arrays.y) if hasattr(made, "fit") else made


def nearest_model(evaluator: str, nominal: bool = False) -> Any:
    """The scikit-learn classifier that is most like one of our evaluators."""
    match evaluator:
        case "edt" | "knn":
            return sklearn.neighbors.KNeighborsClassifier(1 if evaluator == "edt" else 5)
        case "smooth":
            return sklearn.neighbors.KNeighborsClassifier(12, weights="distance")
        case "naive_bayes":
            return sklearn.naive_bayes.CategoricalNB() if nominal else sklearn.naive_bayes.GaussianNB()
        case "linear":
            return sklearn.linear_model.RidgeClassifier()
        case "logistic":
            return sklearn.linear_model.LogisticRegression()
        case "c45":
            return sklearn.tree.DecisionTreeClassifier(random_state=0)
        case "boosting":
            return sklearn.ensemble.HistGradientBoostingClassifier(
                learning_rate=0.25,
                max_iter=25,
                max_depth=4,
                min_samples_leaf=5,
                max_bins=32,
                early_stopping=False,
            )
    return getattr(sklearn.linear_model, evaluator)()


def sequential(arrays: Arrays, n_jobs: int, evaluator: str, size: int, direction: str = "forward") -> Any:
    return sklearn.feature_selection.SequentialFeatureSelector(
        nearest_model(evaluator, arrays.nominal),
        n_features_to_select=size,
        direction=direction,
        cv=FOLDS,
        n_jobs=n_jobs,
    )


def genetic(arrays: Arrays, n_jobs: int, evaluator: str, generations: int = 1, cv: Any = FOLDS) -> Any:
    from sklearn_genetic import GAFeatureSelectionCV

    return GAFeatureSelectionCV(
        nearest_model(evaluator, arrays.nominal),
        cv=cv,
        scoring="accuracy",
        population_size=50,
        generations=generations,
        refit=False,
        verbose=False,
        n_jobs=n_jobs,
        random_state=0,
    )


def forest(arrays: Arrays, n_jobs: int, n_trees: int = TREES) -> Any:
    model = sklearn.ensemble.RandomForestClassifier(n_trees, n_jobs=n_jobs, random_state=0)
    return sklearn.feature_selection.SelectFromModel(model)


def boruta(arrays: Arrays, n_jobs: int) -> Any:
    from boruta import BorutaPy

    model = sklearn.ensemble.RandomForestClassifier(max_depth=5, n_jobs=n_jobs)
    return BorutaPy(model, n_estimators="auto", early_stopping=True, n_iter_no_change=10, random_state=0)


def recursive(arrays: Arrays, n_jobs: int) -> Any:
    return sklearn.feature_selection.RFECV(nearest_model("LogisticRegression"), cv=FOLDS, n_jobs=n_jobs)


def cfs(arrays: Arrays, n_jobs: int) -> Any:
    from fast_select import CFS

    return CFS(backend="cpu", n_jobs=n_jobs)


def cfs_on_a_quarter(arrays: Arrays, n_jobs: int) -> None:
    """CFS on a quarter of the columns. That is a sixteenth of the work, since it correlates every pair."""
    cfs(arrays, n_jobs).fit(arrays.X[:, ::4], arrays.y)


def relieff(arrays: Arrays, n_jobs: int) -> Any:
    from fast_select import ReliefF

    return ReliefF(n_neighbors=10, backend="cpu", n_jobs=n_jobs)


def boosted_gains(arrays: Arrays, n_jobs: int) -> Any:
    from lightgbm import LGBMClassifier

    size: dict[str, Any] = {"n_estimators": 25, "max_depth": 4, "max_bin": 32, "min_child_samples": 5}
    return LGBMClassifier(learning_rate=0.25, importance_type="gain", n_jobs=n_jobs, verbose=-1, **size)


def anova(arrays: Arrays, n_jobs: int, size: int = 10) -> Any:
    return sklearn.feature_selection.SelectKBest(k=size)


def lasso_path(arrays: Arrays, n_jobs: int) -> Any:
    """The path for the first class's indicator alone."""
    X = sklearn.preprocessing.scale(arrays.X)
    return sklearn.linear_model.lars_path(
        X, (arrays.y == 0) - np.mean(arrays.y == 0), method="lasso", max_iter=256
    )


def mutual_information(arrays: Arrays, n_jobs: int) -> Any:
    return sklearn.feature_selection.mutual_info_classif(
        arrays.X, arrays.y, discrete_features=arrays.nominal, random_state=0, n_jobs=n_jobs
    )


def chi2(arrays: Arrays, n_jobs: int) -> Any:
    """Run ``chi2`` on one-hot levels or bins. The sum over a feature's columns is then Pearson's statistic."""
    encoder = (
        sklearn.preprocessing.OneHotEncoder if arrays.nominal else sklearn.preprocessing.KBinsDiscretizer
    )
    return sklearn.feature_selection.chi2(encoder().fit_transform(arrays.X), arrays.y)


def cross_validate_each(
    arrays: Arrays, n_jobs: int, masks: Bool[np.ndarray, "masks features"], evaluator: str
) -> Any:
    from joblib import Parallel, delayed

    score, model = delayed(sklearn.model_selection.cross_val_score), nearest_model(evaluator, arrays.nominal)
    return Parallel(n_jobs)(score(model, arrays.X[:, mask], arrays.y, cv=FOLDS) for mask in masks)


def nested(
    arrays: Arrays, n_jobs: int, make: Callable[..., Any], evaluator: str = "knn", cv: int = FOLDS
) -> Any:
    """Select anew in each fold. It scores one subset a fold, where ``assess`` also scores twelve baselines."""
    pipeline = sklearn.pipeline.make_pipeline(make(arrays, n_jobs), nearest_model(evaluator, arrays.nominal))
    return sklearn.model_selection.cross_val_score(pipeline, arrays.X, arrays.y, cv=cv)


def select_and_assess(arrays: Arrays, n_jobs: int) -> Any:
    """What ``jaxfs select`` does: three folds for a held-out score, and a fit on all rows."""
    nested(arrays, n_jobs, forest, cv=3)
    return forest(arrays, n_jobs)
