"""A selection's path is its best subset at each size. This picks the sizes at which the folds' paths are scored."""

from collections.abc import Sequence

import numpy as np

from jaxfs.engine.result import Result

Path = list[list[int]]  # The indices of each subset's features, from the smallest subset up.

# A long path keeps only the first subset that reaches each of these sizes, since every fold's path is stored.
_KEPT_SIZES = np.union1d(np.arange(1, 11), 10 * 1.2 ** np.arange(80))
_ROUND_SIZES, _MAX_SIZES = (1, 2, 3, 5, 10), 10


def path_of(result: Result) -> Path:
    """The path of a ``FeatureSelector``'s result. Of subsets that have one size, it takes the cheapest."""
    if result.best_subsets is None:
        return []
    subsets = result.best_subsets.subsets()
    sizes, firsts = np.unique([len(subset) for subset in subsets], return_index=True)
    # The selected subset's size is this fold's own, so it must not displace a size that all the folds have.
    is_kept = firsts == result.best_subsets.selected
    others = np.flatnonzero(~is_kept)
    if len(others):
        is_kept[others[np.searchsorted(sizes[others], _KEPT_SIZES).clip(max=len(others) - 1)]] = True
    return [subsets[first].tolist() for first in firsts[is_kept & (sizes > 0)]]


def common_sizes(paths: Sequence[Path]) -> list[int]:
    """A few sizes that every path has: the round ones, the largest, and others that fill the widest gaps."""
    sizes = np.array(sorted(set.intersection(*({len(subset) for subset in path} for path in paths))), int)
    chosen = np.isin(sizes, [*_ROUND_SIZES, *sizes[:1], *sizes[-1:]])
    while chosen.sum() < min(_MAX_SIZES, len(sizes)):
        chosen[np.abs(np.log(sizes[:, None] / sizes[chosen])).min(axis=1).argmax()] = True
    return sizes[chosen].tolist()
