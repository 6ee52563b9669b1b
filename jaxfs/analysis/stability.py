"""How far selections on different rows agree."""

import math
from typing import Any

import numpy as np


def stability(masks: Any) -> float:
    """The index of Nogueira, Sechidis and Brown (2018) for a boolean ``[selections, features]`` matrix.

    It is 1 if all selections agree, and about 0 if they agree no more than random subsets of their size do.
    It is NaN for a single selection, or if all keep every feature or none.

    Example:
        >>> stability([[1, 1, 0, 0], [1, 0, 1, 0]])
        0.0
    """
    masks = np.asarray(masks)
    if masks.ndim != 2 or not np.isin(masks, (0, 1)).all():
        raise ValueError("masks must be a matrix of True and False, with a row for each selection.")
    if len(masks) < 2 or not 0 < (share := masks.mean()) < 1:
        return math.nan
    return float(1 - masks.var(axis=0, ddof=1).mean() / (share * (1 - share)))
