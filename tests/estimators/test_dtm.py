import numpy as np
import pandas as pd
from sklearn.utils.estimator_checks import parametrize_with_checks

from jaxfs.estimators.dtm import DTMClassifier


@parametrize_with_checks([DTMClassifier()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_the_first_papers_table():
    # Guerra-Salcedo and Whitley's seven examples (Table 1), projected on A1 and A2, give their Table 2.
    X = [[1, 1], [1, 1], [1, 1], [1, 0], [0, 1], [1, 1], [1, 1]]
    model = DTMClassifier().fit(X, list("+-+--++"))
    queries = [[1, 1], [1, 0], [0, 1], [0, 0]]
    assert model.predict(queries).tolist() == list("+--+")
    np.testing.assert_allclose(model.predict_proba(queries)[:, 0], [4 / 5, 0, 0, 4 / 7])


def test_missing_matches_missing_and_an_unseen_level_matches_nothing():
    X = pd.DataFrame({"colour": ["red", "red", "red", None, "blue"], "size": [1, 1, 1, np.nan, 0.0]})
    model = DTMClassifier().fit(X, list("aaabc"))
    queries = pd.DataFrame(
        {"colour": [None, "green", "blue", "blue"], "size": [-np.nan, np.nan, -0.0, np.nan]}
    )
    assert model.predict(queries).tolist() == list("baca")
