"""How far selections on different rows agree."""

import math
from typing import Any

import numpy as np


def stability(masks: Any) -> float:
    """Measure how far several selections agree on which features to keep, allowing for chance.

    Args:
        masks: A boolean matrix with a row for each selection and a column for each feature, such as an
            ``Assessment``'s ``masks``.

    Returns:
        Nogueira's stability index. It is 1 if the selections are all the same, and about 0 if they agree no more
        than random subsets of their size. It is NaN for a single selection, or if they all keep every feature or
        all keep none.

    Example:
        >>> jaxfs.stability([[1, 1, 0, 0], [1, 1, 0, 0]])
        1.0
        >>> jaxfs.stability([[1, 1, 0, 0], [1, 0, 1, 0]])
        0.0

    References:
        Sarah Nogueira, Konstantinos Sechidis and Gavin Brown, "On the Stability of Feature Selection Algorithms",
        Journal of Machine Learning Research 18, 2018.
    """
    masks = np.asarray(masks)
    if masks.ndim != 2 or not np.isin(masks, (0, 1)).all():
        raise ValueError("masks must be a matrix of True and False, with a row for each selection.")
    if len(masks) < 2 or not 0 < (share := masks.mean()) < 1:
        return math.nan
    return float(1 - masks.var(axis=0, ddof=1).mean() / (share * (1 - share)))
