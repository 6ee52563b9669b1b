import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import jaxfs
from jaxfs.evaluators.sklearn_compat import unfitted
from jaxfs.evaluators.sklearn_model import SklearnModel
from tests.evaluators.wrapper_cases import bind

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(90, 3)), columns=list("abc")).assign(
    site=rng.choice(["north", "south"], 90)
)
codes = ((X["b"] > 0) & (X["site"] == "north")).to_numpy(int)
words = np.array(["no", "yes"])[codes]


def score(model, names, y=codes, X=X, **options):
    return bind(SklearnModel(model), X, y, **options).score(X.columns.isin(names)[None])[0]


def expected(model, names, X=X, **options):
    return cross_val_score(model, X[names], codes, cv=3, **options).mean()


def encoding(numbers, text, encoder=None):
    steps = (StandardScaler(), numbers), (encoder or OneHotEncoder(), text)
    return make_pipeline(make_column_transformer(*steps), RidgeClassifier())


@pytest.mark.parametrize(
    "model",
    [
        encoding(["a", "b", "c"], ["site"]),
        encoding(X.columns[:3], "site", CountVectorizer()),
        encoding([0, 1, 2], [-1]),
        encoding(slice(3), [False, False, False, True]),
        GridSearchCV(encoding(slice("a", "c"), [3]), {}, cv=2),
    ],
)
def test_listed_columns_follow_the_subset(model):
    assert score(model, ["b", "site"]) == expected(encoding(["b"], ["site"]), ["b", "site"])
    assert score(model, ["b"]) == expected(encoding(["b"], []), ["b"])


@pytest.mark.parametrize("model", [make_pipeline(SimpleImputer(), encoding([0], [])), encoding(["z"], [])])
def test_a_list_that_cannot_follow_is_refused(model):
    with pytest.raises(ValueError, match="make_column_selector"):
        score(model, ["b"])


@pytest.mark.parametrize("listed", [["site"], [3]])
def test_categorical_features_follow_the_subset(listed):
    model = HistGradientBoostingClassifier(max_iter=5, learning_rate=1, categorical_features=listed)
    for names, own in (["b", "site"], ["site"]), (["b"], None):
        assert score(model, names) == expected(clone(model).set_params(categorical_features=own), names)


def test_relevance_gives_a_listing_model_the_shuffled_copies():
    listing, plain = encoding(["a", "b"], []), make_pipeline(StandardScaler(), RidgeClassifier())
    pd.testing.assert_frame_equal(
        *(jaxfs.relevance(X[["a", "b"]], codes, each, 2, n_shuffles=3, n_jobs=1) for each in (listing, plain))
    )


class NeedsCodes(GaussianNB):
    def fit(self, X, y):
        if np.unique(y).tolist() != list(range(len(set(y)))):
            raise ValueError("The classes must count from 0.")
        return super().fit(X, y)


def xgboost():
    return pytest.importorskip("xgboost").XGBClassifier(n_estimators=3, n_jobs=1)


def lightgbm(**options):
    return pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=20, n_jobs=1, verbose=-1, **options)


def catboost(**options):
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return pytest.importorskip("catboost").CatBoostClassifier(iterations=5, **quiet, **options)


@pytest.mark.parametrize("make", [NeedsCodes, xgboost, lightgbm, catboost])
@pytest.mark.parametrize(
    ("y", "scoring", "on_codes"),
    [
        (words, "accuracy", "accuracy"),
        (codes + 1, "neg_log_loss", "neg_log_loss"),
        (words, "roc_auc", "roc_auc"),
        (words, make_scorer(f1_score, pos_label="yes"), "f1"),
        (words, lambda model, X, y: model.score(X, y), "accuracy"),
    ],
)
def test_any_classes_score_as_their_codes(make, y, scoring, on_codes):
    actual = score(make_pipeline(make()), ["b"], y, scoring=scoring)
    assert actual == pytest.approx(expected(make(), ["b"], scoring=on_codes))


@pytest.mark.parametrize("options", [{"cv": 3}, {"cv": "loo", "groups": np.arange(90) % 3}])
def test_a_class_may_be_absent_from_a_fold(options):
    y = np.where(np.arange(90) == 0, 0, codes + 1)
    assert score(NeedsCodes(), ["b"], y, **options) == score(GaussianNB(), ["b"], y, **options)


def test_weights_by_class_are_never_given_to_other_classes():
    with pytest.raises(ValueError, match="class_weight"):
        score(RidgeClassifier(class_weight={0: 1, 1: 9}), ["b"], words)


@pytest.mark.parametrize("classes", [pd.interval_range(0, 2), [0.5, 1.5]])
def test_classes_of_a_type_that_scikit_learn_refuses(classes):
    y, folds = pd.Categorical.from_codes(codes, classes), [(np.arange(60), np.arange(60, 90))]
    assert score(GaussianNB(), ["b"], y, cv=folds, scoring="f1") == score(
        GaussianNB(), ["b"], cv=folds, scoring="f1"
    )


@pytest.mark.parametrize("listed", [["site"], [3]])
def test_catboost_takes_listed_categorical_columns(listed):
    for names, own in (["b", "site"], ("site",)), (["b"], None):
        assert score(catboost(cat_features=listed), names) == expected(catboost(cat_features=own), names)


@pytest.mark.filterwarnings("ignore:categorical_feature")
def test_lightgbm_takes_listed_categorical_columns():
    table = X.astype({"site": "category"})
    for names in ["b", "site"], ["b"]:
        assert score(lightgbm(categorical_feature=[3]), names, X=table) == expected(lightgbm(), names, table)


class CopiesOptions(GaussianNB):
    def get_params(self, deep=True):
        return {"priors": list(self.priors)}


class ChangesOptions(GaussianNB):
    def __init__(self, var_smoothing=1.0):
        self.var_smoothing = var_smoothing * 2


def test_a_model_may_copy_its_options_but_not_change_them():
    selector = jaxfs.FeatureSelector("forward", make_pipeline(CopiesOptions(priors=[0.3, 0.7])))
    assert clone(selector).evaluator[0].priors == [0.3, 0.7]
    with pytest.raises(RuntimeError, match="Cannot clone"):
        unfitted(ChangesOptions())


@pytest.mark.parametrize("make", [xgboost, lambda: catboost(cat_features=["site"])])
def test_boosters_select_and_are_assessed(make):
    table = X[["a", "b", "site"]].astype({"site": "category"})
    model = make() if make is not xgboost else make().set_params(enable_categorical=True, min_child_weight=0)
    selector = jaxfs.FeatureSelector("backward", model, cv=2, n_jobs=1)
    assert jaxfs.assess(selector, table, words, cv=2, n_random=1).score > 0.9
