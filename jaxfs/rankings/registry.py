"""The rankings that users can name as a ``measure``."""

from typing import Any

import numpy as np
from jaxtyping import Float
from sklearn.base import is_classifier, is_regressor

from jaxfs._utils.options import check_choice
from jaxfs.data.dataset import Dataset
from jaxfs.data.targets import CLASSIFICATION, REGRESSION, TASKS
from jaxfs.rankings.association import chi_squared, gain_ratio, info_gain, symmetrical_uncertainty
from jaxfs.rankings.base import Ranking
from jaxfs.rankings.boosting import boosting
from jaxfs.rankings.class_means import distance, t_test
from jaxfs.rankings.correlations import correlation, f_test
from jaxfs.rankings.gates import gates, gates_and_anova
from jaxfs.rankings.lasso import l1
from jaxfs.rankings.mrmr import mrmr
from jaxfs.rankings.relieff import relieff

# These scores have a meaning beyond their order, so ``score_features`` offers them.
MEASURES: dict[str, Ranking] = {
    "info_gain": info_gain,
    "gain_ratio": gain_ratio,
    "symmetrical_uncertainty": symmetrical_uncertainty,
    "chi_squared": chi_squared,
    "t_test": t_test,
    "distance": distance,
    "relieff": relieff,
    "correlation": correlation,
    "f_test": f_test,
    "l1": l1,
    "boosting": boosting,
}
ORDERS: dict[str, Ranking] = {"mrmr": mrmr}  # It offers these too, whose scores tell each feature's place.
RANKINGS: dict[str, Ranking] = MEASURES | ORDERS | {"gates": gates, "gates_and_anova": gates_and_anova}
# In these, a feature loses its score to another that holds the same information.
COMPETITIVE = {"l1", "boosting", "mrmr"}
# These score each feature by itself, and the first set cuts a numeric target into classes.
BINNING = {"info_gain", "gain_ratio", "symmetrical_uncertainty", "chi_squared"}
UNIVARIATE = BINNING | {"t_test", "distance", "correlation", "f_test"}
_NEED_CLASSES = {"t_test", "distance"}


def is_model(measure: Any) -> bool:
    """Whether ``measure`` is a scikit-learn model, whose importances are to be the scores."""
    return hasattr(type(measure), "fit")


def ranking_tasks(measure: Any) -> tuple[str, ...]:
    """The tasks that ``measure`` can serve, as far as can be told before it is called."""
    if is_model(measure) and hasattr(measure, "__sklearn_tags__"):
        if is_classifier(measure):
            return (CLASSIFICATION,)
        if is_regressor(measure):
            return (REGRESSION,)
    return (CLASSIFICATION,) if isinstance(measure, str) and measure in _NEED_CLASSES else TASKS


def get_ranking(measure: str | Ranking, choices: dict[str, Ranking] = RANKINGS) -> Ranking:
    """The ranking that ``measure`` names, or ``measure`` itself if it is a function."""
    if callable(measure):
        return measure
    check_choice("measure", measure, choices)
    return choices[measure]


def rank(measure: str | Ranking, dataset: Dataset, n_threads: int) -> Float[np.ndarray, " features"]:
    """Each feature's score. NaN, such as a constant column's correlation, becomes minus infinity."""
    scores = np.asarray(get_ranking(measure)(dataset, n_threads), float)
    if scores.shape != (dataset.n_features,):
        raise ValueError(
            f"measure must give one score for each of the {dataset.n_features} features, not an array of "
            f"shape {scores.shape}."
        )
    return np.where(np.isnan(scores), -np.inf, scores)
