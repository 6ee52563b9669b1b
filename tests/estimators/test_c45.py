import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks

from jaxfs.data.datasets import load_dataset
from jaxfs.estimators.c45 import C45Classifier
from tests.evaluators.wrapper_cases import CLOSE_VALUES, WEKA_SETS, mixed_table, weka_answers


@parametrize_with_checks([C45Classifier()])
def test_follows_scikit_learns_rules(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", [name for name in WEKA_SETS if name not in CLOSE_VALUES])
def test_builds_wekas_tree(name, beside_data):
    X, y = load_dataset(name)
    classifier, expected = C45Classifier().fit(X, y), weka_answers(beside_data, name)["j48_full"]
    assert (classifier.n_leaves_, classifier.n_nodes_) == (expected["leaves"], expected["size"])
    assert (classifier.predict(X) == y).sum() == expected["n_correct_on_training"]
    if expected.get("tree"):
        assert f"\n\n{classifier.export_text()}\n\n" in expected["tree"]


@pytest.mark.usefixtures("data_folder")
def test_soybeans_tree_has_the_papers_size():
    classifier = C45Classifier().fit(*load_dataset("soybean"))
    assert (classifier.n_leaves_, classifier.n_nodes_) == (61, 93)


def test_prints_the_tree():
    X = pd.DataFrame({"sky": ["dull"] * 6 + ["clear"] * 8, "wind": [1, 2, 3, 7, 8, 9] + [1, 9] * 4})
    y = ["go"] * 3 + ["stay"] * 3 + ["swim"] * 7 + ["go"]
    assert C45Classifier().fit(X, y).export_text().splitlines() == [
        "sky = clear: swim (8.0/1.0)",
        "sky = dull",
        "|   wind <= 3: go (3.0)",
        "|   wind > 3: stay (3.0)",
    ]
    assert C45Classifier(min_leaf_rows=8).fit(X, y).export_text() == "swim (14.0/7.0)"
    with pytest.raises(NotFittedError):
        C45Classifier().export_text()


def test_a_tree_may_be_deeper_than_the_stack():
    X, y = np.arange(1500.0)[:, None], np.arange(1500) % 2
    classifier = C45Classifier().fit(X, y, sample_weight=np.full(1500, 10_000))
    assert max(line.count("|") for line in classifier.export_text().splitlines()) > 1000
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(classifier)).predict(X), y)


def test_predicts_when_loaded_read_only(tmp_path):
    X, y = mixed_table(0)
    classifier = C45Classifier().fit(X, y)
    joblib.dump(classifier, tmp_path / "tree")
    loaded = joblib.load(tmp_path / "tree", mmap_mode="r")
    np.testing.assert_array_equal(loaded.predict_proba(X), classifier.predict_proba(X))
