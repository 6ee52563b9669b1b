"""The notices that recipes add to their results."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from jaxtyping import Bool

from jaxfs.data.screening import listed_columns
from jaxfs.engine.result import Result

NO_USABLE_COLUMN = "No usable column is left, so the selection means nothing."


def with_notices(
    result: Result, notices: Iterable[str], set_aside: Bool[np.ndarray, " features"] | None = None
) -> Result:
    """The result with these notices first, and a last one if it holds columns that were set aside."""
    notices = [*notices, *result.notices]
    if set_aside is not None and not set_aside.all() and (kept := result.support & set_aside).any():
        listed = listed_columns(result.feature_names, kept)
        notices.append(f"To meet the constraints, some columns that were set aside are kept: {listed}.")
    return replace(result, notices=tuple(notices))


def copies_notice(n_copies: int, n_rows: int, n_parted: int = 0) -> str:
    outcome = (
        f"The given groups or cv separate {n_parted:,} of them from their originals, which may flatter the score."
        if n_parted
        else "Each stays in its original's fold."
    )
    return f"Exact copies of other rows: {n_copies:,} of {n_rows:,}. {outcome}"
