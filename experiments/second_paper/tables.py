"""Computes each table, with the same rows and columns as the published one."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

import jaxfs
from experiments.second_paper.protocol import CrossValidation, cfs_selector
from jaxfs.data.datasets import load_dataset

REPEATS = 10

# For these rows, the paper's figures come from a different file than the row's name suggests.
FILES = {"weather": "weather.numeric"}
FILES_OF_TABLE_B = {"weather": "weather.nominal", "segment-challenge": "segment"}

BAYES_AND_TREE = {"naive Bayes": "naive_bayes", "C4.5": "c45"}

# The paper does not name its mixed subset, and no single one gives both of its cells.
IRIS_SUBSETS = {
    "sepals": np.array([True, True, False, False]),
    "sepal width, petal length": np.array([False, True, True, False]),
    "sepal width, petal width": np.array([False, True, False, True]),
}


def table_a(names: Sequence[str]) -> pd.DataFrame:
    rows = {}
    for name in names:
        X, y = load_dataset(FILES.get(name, name))
        rows[name] = {"rows": len(X), "columns with the class": X.shape[1] + 1, "classes": y.nunique()}
    return _frame(rows)


def table_b(names: Sequence[str]) -> pd.DataFrame:
    rows = {}
    for name in names:
        cv = CrossValidation.of(FILES_OF_TABLE_B.get(name, name), REPEATS)
        rows[name] = {label: cv.mean_percent(model) for label, model in _classifiers(k=5).items()}
    return _frame(rows)


def table_c(names: Sequence[str]) -> pd.DataFrame:
    rows = {}
    for name in names:
        cv = CrossValidation.of(FILES.get(name, name), REPEATS)
        masks = cv.select_by_cfs().masks
        rows[name] = {label: cv.mean_percent(model, masks) for label, model in _classifiers(k=10).items()}
    return _frame(rows)


def table_d(names: Sequence[str], max_rows: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Percent correct, and the seconds that a selection takes: the median, since the first one compiles."""
    percents: dict[str, dict[str, float]] = {name: {} for name in names}
    seconds: dict[str, dict[str, float]] = {name: {} for name in names}
    for name in names:
        cv = CrossValidation.of(FILES.get(name, name))
        for label, model in _classifiers(k=10).items():
            selection = cv.select_by_wrapper("best_first", model, max_rows)
            percents[name][label] = cv.pooled_percent(model, selection.masks)
            seconds[name][label] = np.median(selection.seconds)
    return _frame(percents), _frame(seconds)


def table_e() -> pd.DataFrame:
    cv = CrossValidation.of("iris")
    subsets = {"all": None, "CFS": cv.select_by_cfs().masks, **IRIS_SUBSETS}
    return _frame(
        {
            subset: {label: cv.pooled_percent(model, masks) for label, model in BAYES_AND_TREE.items()}
            for subset, masks in subsets.items()
        }
    )


def table_f() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Percent correct and the tree on all rows, and the seconds that each model takes to select and fit."""
    repeated, once = CrossValidation.of("soybean", REPEATS), CrossValidation.of("soybean")
    masks = once.select_by_cfs().masks
    rows = {
        "all": {label: repeated.mean_percent(model) for label, model in BAYES_AND_TREE.items()},
        "CFS": {label: once.pooled_percent(model, masks) for label, model in BAYES_AND_TREE.items()},
    }
    seconds = {}
    for subset, selectors in {"all": [], "CFS": [cfs_selector().set_output(transform="pandas")]}.items():
        bayes, tree = jaxfs.NaiveBayesClassifier(), jaxfs.C45Classifier()
        seconds[subset] = {
            label: _seconds_to_fit(make_pipeline(*selectors, model), once)
            for label, model in zip(BAYES_AND_TREE, (bayes, tree), strict=True)
        }
        rows[subset] |= {"leaves": tree.n_leaves_, "nodes": tree.n_nodes_}
    return _frame(rows), _frame(seconds)


def chc_comparison(names: Sequence[str], max_rows: int, trials: int) -> pd.DataFrame:
    """Each classifier's held-out percent correct with all features and with CHC's, and how many CHC keeps."""
    rows: dict[str, dict[str, float]] = {name: {} for name in names}
    for name in names:
        cv = CrossValidation.of(FILES.get(name, name))
        for label, model in {"C4.5": "c45", "EDT": "edt"}.items():
            selection = cv.select_by_wrapper(jaxfs.CHC(trials=trials), model, max_rows)
            rows[name] |= {
                f"{label}, all": cv.pooled_percent(model),
                f"{label}, CHC": cv.pooled_percent(model, selection.masks),
                f"{label}, kept": selection.mean_size,
            }
    return _frame(rows)


def _classifiers(k: int) -> dict[str, Any]:
    return {**BAYES_AND_TREE, f"{k}-NN": jaxfs.KNN(k)}


def _seconds_to_fit(model: Any, cv: CrossValidation) -> float:
    model.fit(cv.X, cv.y)  # The first fit compiles, so it is not timed.
    started = time.perf_counter()
    model.fit(cv.X, cv.y)
    return time.perf_counter() - started


def _frame(rows: dict[str, dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame.from_dict(rows, orient="index")
