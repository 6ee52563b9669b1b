"""Other libraries' models by the names of their classes, set up to take any table."""

from collections.abc import Collection
from importlib import import_module
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Shaped
from sklearn.base import BaseEstimator, TransformerMixin, is_regressor
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, RobustScaler, StandardScaler
from sklearn.utils import all_estimators, get_tags

from jaxfs._utils.options import check_choice
from jaxfs.data.schema import Schema

_MAX_LEVELS = 64
# At their default penalty of 1, these models would drop every feature for a standardised target.
_L1_MODELS, _L1_PENALTY = ("ElasticNet", "Lasso", "LassoLars", "QuantileRegressor"), 0.01
_BOOSTER_PACKAGES = {
    f"{prefix}{kind}": package
    for prefix, package in {"LGBM": "lightgbm", "XGB": "xgboost", "CatBoost": "catboost"}.items()
    for kind in ("Classifier", "Regressor")
}
# A fit has one thread, because the fits run side by side, and because sums of floats vary with the threads.
_BOOSTER_OPTIONS: dict[str, dict[str, Any]] = {
    "lightgbm": {"n_jobs": 1, "verbose": -1, "importance_type": "gain"},
    "xgboost": {"n_jobs": 1, "verbosity": 0, "enable_categorical": True},
    "catboost": {"thread_count": 1, "verbose": 0, "allow_writing_files": False},
}


def named_model(name: str, option: str, others: Collection[str] = ()) -> Pipeline:
    """A pipeline that prepares a table for the scikit-learn, LightGBM, XGBoost or CatBoost model of this name.

    Args:
        option: The option that gave the name, for an error to mention.
        others: The option's other values, which an error may suggest.
    """
    models = dict(all_estimators(["classifier", "regressor"]))
    names = [*models, *_BOOSTER_PACKAGES]
    if f"{name}Classifier" in names and f"{name}Regressor" in names:
        raise ValueError(f"Unknown {option} {name!r}. Did you mean '{name}Classifier' or '{name}Regressor'?")
    check_choice(option, name, [*others, *names])
    if package := _BOOSTER_PACKAGES.get(name):
        # CatBoost takes categories only with a list of their columns, which would differ for each subset.
        numbers = FunctionTransformer(_as_numbers, feature_names_out="one-to-one")
        encoder = _one_hot_encoder(numbers) if package == "catboost" else _AsCategories()
        model = _booster(name, package)
    else:
        try:
            encoder, model = _one_hot_encoder(_imputed_and_scaled()), models[name]()
        except TypeError as error:
            raise ValueError(f"{name} needs arguments, so pass an instance of it as the {option}.") from error
    if name in _L1_MODELS:
        model.set_params(alpha=_L1_PENALTY)
    # The fits of Lasso, SVR and others would otherwise depend on the target's units.
    if is_regressor(model) and not get_tags(model).target_tags.positive_only:
        scaler = StandardScaler()
        if (
            package == "xgboost"
        ):  # It predicts in float32, which would lose a target's small steps on a large offset.
            scaler = make_pipeline(scaler, FunctionTransformer(inverse_func=np.float64))
        model = TransformedTargetRegressor(model, transformer=scaler, check_inverse=False)
    return make_pipeline(encoder, model)


def _booster(name: str, package: str) -> Any:
    try:
        module = import_module(package)
    except ImportError as error:
        raise ValueError(f"{name} needs the package {package}: pip install {package}") from error
    return getattr(module, name)(random_state=0, **_BOOSTER_OPTIONS[package])


def _imputed_and_scaled() -> Pipeline:
    return make_pipeline(
        FunctionTransformer(_as_numbers),
        SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True),
        RobustScaler(),
    )


def _one_hot_encoder(numeric: Any) -> ColumnTransformer:
    """Gives the numeric columns to this transformer, and one-hot encodes the others."""
    nominal = OneHotEncoder(handle_unknown="ignore", sparse_output=False, max_categories=_MAX_LEVELS)
    return make_column_transformer((numeric, _is_numeric), remainder=nominal)


def _is_numeric(frame: pd.DataFrame) -> Bool[np.ndarray, " features"]:
    """Mark the numeric columns with a mask, since scikit-learn would read integer labels as positions."""
    return Schema.of(frame).n_levels == 0


def _as_numbers(frame: pd.DataFrame) -> Float[np.ndarray, "rows features"]:
    """The columns as floats, with dates and durations in seconds."""
    return Schema.of(frame).encode(frame)


class _AsCategories(TransformerMixin, BaseEstimator):
    """Makes each column floats or categories, under a name that LightGBM and XGBoost accept.

    Missing values stay missing, and so does a level that the training rows lack.
    """

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.schema_ = Schema.of(X)
        return self

    def transform(self, X: pd.DataFrame) -> Any:
        values, n_levels = self.schema_.encode(X), self.schema_.n_levels
        table = pd.DataFrame(values).add_prefix("x")
        for index in np.flatnonzero(n_levels).tolist():
            codes = np.where(values[:, index] < n_levels[index], values[:, index], -1).astype(int)
            table.isetitem(index, pd.Categorical.from_codes(codes, range(n_levels[index])))
        return table

    def get_feature_names_out(self, input_features: Any = None) -> Shaped[np.ndarray, " features"]:
        return np.array(self.schema_.names if input_features is None else input_features, object)
