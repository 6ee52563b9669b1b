import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest, f_regression

import jaxfs
from jaxfs.data.dataset import Dataset
from jaxfs.evaluators.named_models import named_model
from jaxfs.evaluators.sklearn_model import fitted_importances

PACKAGES = {"LGBM": "lightgbm", "XGB": "xgboost", "CatBoost": "catboost"}


def awkward_table():
    """Only the first column matters. It is nominal, has missing values, and has a level in the last row alone."""
    rng = np.random.default_rng(0)
    site = rng.choice(np.array(["a", "b", "c", None], object), 300)
    site[-1] = "new"
    dose = np.where(rng.random(300) < 0.2, np.nan, rng.random(300))
    when = pd.Timestamp(0) + pd.to_timedelta(rng.integers(99, size=300), "D")
    return pd.DataFrame({"site [id]": site, "dose: mg": dose, "when": when}), pd.isna(site) | (site == "b")


@pytest.mark.parametrize("kind", ["Classifier", "Regressor"])
@pytest.mark.parametrize("prefix", PACKAGES)
def test_a_named_booster_takes_any_columns_and_leaves_no_trace(prefix, kind, tmp_path, monkeypatch, capfd):
    pytest.importorskip(PACKAGES[prefix])
    monkeypatch.chdir(tmp_path)
    X, y = awkward_table()
    y = np.where(y, "ill", "well") if kind == "Classifier" else 1e9 + y * 0.5
    model = named_model(prefix + kind, "model")
    getattr(model[-1], "regressor", model[-1]).set_params(n_estimators=20, learning_rate=0.3)
    split, masks = [(np.arange(200), np.arange(200, 300))], [[1, 1, 1], [1, 0, 0], [0, 1, 1]]
    everything, site, others = jaxfs.score_subsets(X, y, masks, model, cv=split, n_jobs=1)
    assert min(everything, site) > 0.9 > 0.7 > others > -np.inf
    assert fitted_importances(model, Dataset.of(X, y), np.ones(3, bool)).argmax() == 0
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())


def test_a_missing_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    with pytest.raises(ValueError, match="LGBMRegressor needs the package lightgbm: pip install lightgbm"):
        named_model("LGBMRegressor", "model")


@pytest.mark.parametrize(("name", "hint"), [("XGB", "XGBClassifier"), ("lgbmclassifier", "LGBMClassifier")])
def test_a_near_name_gets_a_hint(name, hint):
    with pytest.raises(ValueError, match=f"Did you mean '{hint}'"):
        named_model(name, "model")


def test_a_pipeline_is_named_by_its_last_step():
    X = np.random.default_rng(0).normal(size=(30, 2))
    model = named_model("Ridge", "model")
    assessment = jaxfs.assess(SelectKBest(f_regression, k=1), X, X[:, 0], cv=2, model=model, n_random=0)
    assert assessment.model == "Ridge"
