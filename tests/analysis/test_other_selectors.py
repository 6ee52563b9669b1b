import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.feature_selection import RFE, RFECV, SelectFromModel, SelectKBest, SequentialFeatureSelector
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, KFold

import jaxfs

ROWS = np.arange(240)
X = pd.DataFrame(np.random.default_rng(0).normal(size=(240, 4)), columns=list("abcd"))
GROUPS = ROWS // 4
# Most rows follow a, and the few heavy ones follow b.
WEIGHTS = np.where(ROWS % 4, 0.01, 1)
Y = np.where(ROWS % 4, X.a > 0, X.b > 0)
MODEL = LogisticRegression()


def assess(selector, y=Y, **rows):
    return jaxfs.assess(selector, X, y, cv=2, n_random=0, **rows)


@pytest.mark.parametrize(
    "selector",
    [
        RFE(MODEL, n_features_to_select=1),
        SelectFromModel(MODEL, threshold=-np.inf, max_features=1),
        RFECV(MODEL, cv=GroupKFold(2)),
        SequentialFeatureSelector(MODEL, n_features_to_select=1, cv=2, scoring="balanced_accuracy"),
    ],
    ids=lambda selector: type(selector).__name__,
)
def test_weights_reach_a_selector_that_passes_them_on(selector):
    report = assess(selector, groups=GROUPS, sample_weight=WEIGHTS)
    assert report.masks[:, 1].all()
    assert report.size < 4
    assert not any("takes no sample_weight" in notice for notice in report.notices)


@pytest.mark.parametrize("cv", [None, 3, GroupKFold(2), KFold(3)])
def test_no_fold_of_a_selectors_own_crosses_a_group(cv, monkeypatch):
    seen, fit = [], RFECV.fit

    def spy(self, table, y, **options):
        seen.extend((table.index[train] // 4, table.index[query] // 4) for train, query in self.cv)
        return fit(self, table, y, **options)

    monkeypatch.setattr(RFECV, "fit", spy)
    assert not assess(RFECV(MODEL, cv=cv), groups=GROUPS).notices
    assert len(seen) >= 4
    assert all(set(train).isdisjoint(query) for train, query in seen)


def test_a_fit_that_takes_any_keyword_gets_both():
    given = []

    class Open(SelectKBest):
        def fit(self, X, y, **options):
            given.append(sorted(options))
            return super().fit(X, y)

    assess(Open(k=1), groups=GROUPS, sample_weight=WEIGHTS)
    assert given == [["groups", "sample_weight"]] * 2


def test_the_users_own_routing_stands():
    with config_context(enable_metadata_routing=True):
        selector = RFE(LogisticRegression().set_fit_request(sample_weight=True), n_features_to_select=1)
        assert assess(selector, groups=GROUPS, sample_weight=WEIGHTS).masks[:, 1].all()


@pytest.mark.parametrize(
    "selector", [SelectKBest(k=1), jaxfs.FeatureSelector("forward", "naive_bayes", cv=3)]
)
def test_intervals_are_classes(selector):
    bands = pd.qcut(X.a, 3)
    assert assess(selector, bands).score == assess(selector, bands.cat.codes).score > 0.8
