import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import RFECV, SelectFromModel, SelectKBest, VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.svm import SVC

import jaxfs

pytestmark = pytest.mark.usefixtures("in_one_process")

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(120, 5)), columns=list("abcde")).assign(a=0.0)
Y = X.c + X.e > 0


class Boruta(BaseEstimator):
    """Has BorutaPy's interface: it indexes its table as an array, and sets only ``support_``."""

    def __init__(self, least=0.4):
        self.least = least

    def fit(self, X, y):
        self.support_ = np.array(
            [abs(X[y, j].mean() - X[~y, j].mean()) > self.least for j in range(X.shape[1])]
        )
        return self


class ByName(Boruta):
    def fit(self, X, y):
        self.support_ = X.columns.isin(["c", "e"])
        return self


def chosen(selector, table=X, y=Y, **options):
    report = jaxfs.assess(selector, table, y, cv=2, model="GaussianNB", n_random=0, **options)
    return [table.columns[mask].tolist() for mask in report.masks]


@pytest.mark.parametrize(
    "selector",
    [
        Boruta(0.6),
        ByName(),
        make_pipeline(VarianceThreshold(), SelectKBest(k=2)),
        make_pipeline(make_pipeline(VarianceThreshold(), StandardScaler()), "passthrough", Boruta(0.6)),
        make_pipeline(Boruta(0.01), SelectKBest(k=2)),
        make_pipeline(VarianceThreshold(), jaxfs.FeatureSelector("forward", "cfs", max_features=2)),
        make_pipeline(
            make_column_transformer((StandardScaler(), [4, 1]), ("drop", "a"), remainder="passthrough"),
            SelectKBest(k=2),
        ),
    ],
)
def test_the_subset_is_of_the_tables_columns(selector):
    assert chosen(selector) == [["c", "e"]] * 2


def test_encoded_columns_are_traced_to_their_source():
    # The indicator of the level "x" of "b" has the same name as another column.
    table = X.drop(columns="a").assign(b=RNG.choice(list("xyz"), 120), b_x=X.b, d=X.d.mask(X.c > 0), c=X.b**2)
    numeric = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    encoder = make_column_transformer(
        (numeric, make_column_selector(dtype_include="number")), (OneHotEncoder(), ["b"])
    )
    y = (table.b == "x") | table.d.isna()
    assert chosen(make_pipeline(encoder, SelectKBest(k=2)), table, y) == [["b", "d"]] * 2


def test_a_product_needs_both_its_columns():
    selector = make_pipeline(VarianceThreshold(), PolynomialFeatures(include_bias=False), SelectKBest(k=1))
    assert chosen(selector, y=X.b * X.d > 0) == [["b", "d"]] * 2


def test_a_selector_may_keep_nothing():
    report = jaxfs.assess(make_pipeline(Boruta(9), SelectKBest()), X, Y, cv=2, model="GaussianNB")
    assert (report.size, report.score) == (0, report.majority_score)


def test_weights_reach_a_selector_in_a_pipeline():
    heavy = np.arange(120) % 3 == 0
    selector = make_pipeline(
        StandardScaler(), SelectFromModel(LogisticRegression(), threshold=-np.inf, max_features=1)
    )
    y = np.where(heavy, X.b > 0, X.d > 0)
    assert chosen(selector, y=y, sample_weight=np.where(heavy, 1, 0.01)) == [["b"]] * 2


def test_time_reaches_a_selector_in_a_pipeline():
    selector = jaxfs.in_time_order(
        make_pipeline(StandardScaler(), RFECV(LogisticRegression(), cv=2)), range(6)
    )
    assert [query.tolist() for _, query in selector[-1].cv] == [[2, 3], [4, 5]]


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        (make_pipeline(PCA(3), SelectKBest(k=1)), "PCA makes new features"),
        (make_pipeline(FunctionTransformer(np.negative), Boruta()), "one-to-one"),
        (make_pipeline(SelectKBest(k=1), StandardScaler()), "Pipeline that ends in one"),
        (SVC(), "Expected a feature selector"),
        (type("Bare", (Boruta,), {"fit": lambda self, X, y: self})(), "Cannot tell which columns Bare keeps"),
    ],
)
def test_what_gives_no_subset_is_refused(selector, message):
    with pytest.raises(ValueError, match=message):
        chosen(selector)
