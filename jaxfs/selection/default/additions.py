"""Adds the features that nearest neighbours still lack, such as those that matter only together."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Bool, Float, Int

Genes = Bool[np.ndarray, " genes"]

_MAX_PREFIXES = 12
_MAX_FLIPPED, _MAX_ROUNDS = (
    16,
    8,
)  # This many of the best-ranked genes are tried singly, for this many rounds.


def additions(
    skills_of: Callable[[Bool[np.ndarray, "subsets genes"]], Float[np.ndarray, " subsets"]],
    kept: Genes,
    promising: Int[np.ndarray, " promising"],
    allowed_loss: float,
    n_rows: float,
) -> Int[np.ndarray, " added"]:
    """The promising genes to add to ``kept``, best first. There are none unless they gain over ``allowed_loss``.

    The rows that score these subsets also ranked the genes. So each gene must gain more than the luckiest of as
    many useless ones would, which is the risk inflation criterion (Foster and George, 1994).

    Args:
        skills_of: The neighbours' skill on each subset.
        promising: The genes that may be added, best first.
    """
    if not len(promising):
        return promising
    counts = np.unique(np.geomspace(1, len(promising) + 1, _MAX_PREFIXES).round().astype(int)) - 1

    def skills_with(added: Bool[np.ndarray, "subsets promising"]) -> Float[np.ndarray, " subsets"]:
        subsets = np.tile(kept, (len(added), 1))
        subsets[:, promising] = added
        return skills_of(subsets)

    prefixes = np.arange(len(promising)) < counts[:, None]
    skills = skills_with(prefixes)
    charge = 2 * np.log(len(kept)) * (1 - skills.max()) / n_rows + allowed_loss / 4
    merits = skills - charge * counts
    if merits.max() - merits[0] <= allowed_loss:
        return promising[:0]
    added, merit = prefixes[merits.argmax()], merits.max()
    for _ in range(_MAX_ROUNDS):
        flips = np.eye(len(promising), dtype=bool)[added | (np.arange(len(promising)) < _MAX_FLIPPED)]
        merits = skills_with(added ^ flips) - charge * (added ^ flips).sum(axis=1)
        if merits.max() <= merit:
            break
        added, merit = added ^ flips[merits.argmax()], merits.max()
    return promising[added]
