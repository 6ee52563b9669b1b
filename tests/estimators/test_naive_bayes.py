import pickle

import numpy as np
import pandas as pd
from sklearn.utils.estimator_checks import parametrize_with_checks

from jaxfs.estimators.naive_bayes import NaiveBayesClassifier
from tests.evaluators.wrapper_cases import mixed_table


@parametrize_with_checks([NaiveBayesClassifier()])
def test_follows_scikit_learns_rules(estimator, check):
    check(estimator)


def test_pickles_without_its_training_rows():
    X, y = mixed_table(0, n_rows=5000)
    classifier = NaiveBayesClassifier().fit(X, y)
    saved = pickle.dumps(classifier)
    assert len(saved) < 20_000
    np.testing.assert_array_equal(pickle.loads(saved).predict_proba(X), classifier.predict_proba(X))


def test_never_predicts_a_class_that_is_only_declared():
    X = pd.DataFrame({f"column {index}": list("aaaabbbb") for index in range(9)})
    y = pd.Series(pd.Categorical(list("zzzzyyyy"), list("zxy")))
    classifier = NaiveBayesClassifier().fit(X, y)
    assert list(classifier.classes_) == ["y", "z"]
    assert list(classifier.predict(X.replace("b", "new"))) == ["z"] * 8
