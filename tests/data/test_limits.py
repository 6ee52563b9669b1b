import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import jaxfs
from jaxfs.data import limits

X, y = np.arange(40.0).reshape(20, 2), np.arange(20) % 2
WAYS_IN = {
    "select": lambda X: jaxfs.FeatureSelector().fit(X, y),
    "assess": lambda X: jaxfs.assess(jaxfs.FeatureSelector(), X, y),
    "score_features": lambda X: jaxfs.score_features(X, y),
    "score_subsets": lambda X: jaxfs.score_subsets(X, y, [[True]]),
    "fit": lambda X: jaxfs.DTMClassifier().fit(X, y),
    "predict": lambda queries: jaxfs.NaiveBayesClassifier().fit(X, y).predict(queries),
}


@pytest.mark.parametrize("way_in", WAYS_IN)
@pytest.mark.parametrize(
    ("huge", "message"),
    [
        (
            np.broadcast_to(np.int8(0), (10**7, 10**6)),
            r"dense.* needs about 400,000.0 GB, and this machine has.*SelectKBest",
        ),
        (sparse.coo_array((10**8, 10**6)), r"dense.* needs about .* GB, and this machine has.*sample"),
        (np.broadcast_to(np.int8(0), (10**8 + 1, 1)), "100,000,001 rows.* at most 100,000,000.* sample"),
        (sparse.coo_array((20, 5 * 10**6 + 1)), "5,000,001 columns.* at most 5,000,000.* Drop columns"),
    ],
    ids=["memory", "shortlist", "rows", "columns"],
)
def test_a_table_past_the_limits_is_refused_before_any_copy(way_in, huge, message):
    def refuse():
        with pytest.raises(ValueError, match=message):
            WAYS_IN[way_in](huge)

    refuse()  # imports
    tracemalloc.start()
    refuse()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**6


def test_classes_are_taken_up_to_the_limit():
    codes = np.append(np.arange(limits.MAX_CLASSES), np.arange(limits.MAX_CLASSES))
    target = pd.Series(codes, dtype="category", name="who")
    assert jaxfs.score_subsets(codes[:, None], target, [[True]], "dtm", "loo").tolist() == [1]
    with pytest.raises(ValueError, match=r"'who' has 100,001 classes.* at most 100,000.* identifier"):
        jaxfs.score_features(codes[:, None], target.cat.add_categories(-1))


def test_categories_are_taken_up_to_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_LEVELS", 2)
    assert jaxfs.score_features(pd.DataFrame({"id": y.astype(str)}), y).tolist() == [1]
    with pytest.raises(ValueError, match=r"Column 'id' has 20 categories.* at most 2.* Drop it"):
        jaxfs.score_features(pd.DataFrame({"id": [f"case {row}" for row in range(len(y))]}), y)


@pytest.mark.parametrize(
    ("evaluator", "scoring", "message"),
    [
        ("dtm", "roc_auc", r"probabilities of 100 classes.* 'accuracy'"),
        ("c45", "accuracy", r"C4.5 tree.* another"),
    ],
)
def test_work_that_cannot_be_tiled_is_refused_with_the_way_out(evaluator, scoring, message, monkeypatch):
    monkeypatch.setattr(limits, "machine_memory", lambda: 10**5)
    labels = np.arange(1000) % 100
    assert jaxfs.score_subsets(labels[:, None], labels, [[True]], "dtm", 2).tolist() == [1]
    with pytest.raises(ValueError, match=message):
        jaxfs.score_subsets(labels[:, None], labels, [[True]], evaluator, 2, scoring)


def test_the_docs_state_the_limits():
    page = (Path(__file__).parents[2] / "docs" / "limits.md").read_text()
    for most in (limits.MAX_ROWS, limits.MAX_FEATURES, limits.MAX_CLASSES, limits.MAX_LEVELS):
        assert f"| {most:,} |" in page
    assert f"{limits.BYTES_PER_CELL} bytes a cell" in page
