"""Measures of single features. Each takes a dataset and a thread count, and higher is better."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float

from jaxfs.data.dataset import Dataset
from jaxfs.rankings.association import chi_squared, gain_ratio, info_gain, symmetrical_uncertainty
from jaxfs.rankings.class_means import distance, t_test
from jaxfs.rankings.relieff import relieff

MEASURES: dict[str, Callable[[Dataset, int], Float[np.ndarray, " features"]]] = {
    "info_gain": info_gain,
    "gain_ratio": gain_ratio,
    "symmetrical_uncertainty": symmetrical_uncertainty,
    "chi_squared": chi_squared,
    "t_test": t_test,
    "distance": distance,
    "relieff": relieff,
}
