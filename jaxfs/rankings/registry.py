"""The rankings that users can name as a ``measure``."""

import numpy as np
from jaxtyping import Float

from jaxfs._utils.options import check_choice
from jaxfs.data.dataset import Dataset
from jaxfs.data.targets import CLASSIFICATION, TASKS
from jaxfs.rankings.association import chi_squared, gain_ratio, info_gain, symmetrical_uncertainty
from jaxfs.rankings.base import Ranking
from jaxfs.rankings.class_means import distance, t_test
from jaxfs.rankings.gates import gates, gates_and_anova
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
}
RANKINGS: dict[str, Ranking] = MEASURES | {"gates": gates, "gates_and_anova": gates_and_anova}
_FOR_NUMBERS_TOO: set[str] = {"gates", "gates_and_anova"}


def ranking_tasks(measure: str | Ranking | None) -> tuple[str, ...]:
    """The tasks that ``measure`` can serve, as far as can be told before it is called."""
    needs_classes = isinstance(measure, str) and measure in RANKINGS and measure not in _FOR_NUMBERS_TOO
    return (CLASSIFICATION,) if needs_classes else TASKS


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
