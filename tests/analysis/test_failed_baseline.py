"""A model that fails on all features shows no gain from selecting."""

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectKBest
from sklearn.naive_bayes import GaussianNB

from jaxfs import assess, compare
from jaxfs.cli.assess import assessment_lines

RNG = np.random.default_rng(0)
Y = RNG.integers(0, 2, 90)
X = pd.DataFrame(RNG.normal(size=(90, 3)) + np.outer(Y, [0, 4, 0]), columns=list("abc"))


class Narrow(GaussianNB):
    def fit(self, X, y):
        if X.shape[1] == 3:
            raise ValueError("too wide")
        return super().fit(X, y)


def test_an_assessment_has_no_gain():
    report = assess(SelectKBest(k=1), X, Y, cv=3, model=Narrow(), n_random=1)
    assert report.score > 0.9
    assert np.isnan([report.baseline_score, report.gain, report.gain_standard_error]).all()
    assert not report.helped
    assert (
        assessment_lines(report)[-1] == "Whether selection helped is unknown: Narrow failed on all features."
    )
    assert any("all features in 3 of 3 folds" in notice for notice in report.notices)


def test_a_comparison_has_no_gain():
    table = compare({"best": SelectKBest(k=1)}, X, Y, cv=3, model=Narrow())
    assert table["gain"].isna().all()
    assert table["score"].isna().tolist() == [False, True]
