"""Permutes a target so that it loses its link to the features, and keeps its likeness among related rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxfs.analysis.outer_folds import find_blocks
from jaxfs.data.dataset import Dataset
from jaxfs.relevant.draws import shuffled_order, size_strata

Codes = Int[np.ndarray, " moved"]


@dataclass(frozen=True)
class Shuffler:
    """Draws permutations. A *unit* is a set of rows that share a target, and the units of a stratum exchange theirs.

    Attributes:
        rows: The rows whose targets move.
        units: Each of those rows' unit.
        donors: A row of each unit.
        strata: Each unit's stratum.
        times: Each unit's first time, if the targets are shifted in time and not shuffled.
        description: What it does, in words that can follow "with the target".
    """

    rows: Int[np.ndarray, " moved"]
    units: Codes
    donors: Int[np.ndarray, " units"]
    strata: Int[np.ndarray, " units"]
    times: Int[np.ndarray, " units"] | None
    description: str

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        columns: Bool[np.ndarray, " features"],
        rows: Int[np.ndarray, " moved"],
        times: Int[np.ndarray, " rows"] | None,
    ) -> Self:
        """A shuffler for these rows of a table that has a block for each row. Copies agree in these columns."""
        assert dataset.blocks is not None
        blocks, targets = _codes(dataset.blocks[rows]), _codes(dataset.target.numbers()[rows])
        sizes = np.bincount(blocks)
        is_constant = np.bincount(blocks[_firsts(_codes(blocks, targets))]) == 1
        # In a paired design, a few blocks may be constant by chance. They then stay as they are.
        swaps = is_constant & (2 * sizes[is_constant].sum() > len(rows))
        copies = find_blocks(replace(dataset, groups=None, related=None), columns)[0][rows]
        units = _codes(blocks, np.where(swaps[blocks], 0, _codes(copies, targets)))
        strata = -1 - np.arange(len(sizes))
        if swaps.any():
            # If large blocks tend to have one class, a free exchange would change the sizes of the classes.
            strata[swaps] = size_strata(sizes[swaps])
        order = np.arange(len(rows)) if times is None else np.argsort(times[rows], kind="stable")
        firsts = order[_firsts(units[order])]
        verb = "shuffled" if times is None else "shifted circularly in time"
        where = (
            "" if sizes.max() == 1 else f" {'between' if swaps.any() else 'within'} groups of related rows"
        )
        unit_times = None if times is None else times[rows[firsts]]
        return cls(rows, units, rows[firsts], strata[blocks[firsts]], unit_times, verb + where)

    def permute(self, dataset: Dataset, seed: int, index: int) -> Dataset:
        """The table with the permutation of this index, which does not depend on how many others are drawn."""
        if self.times is None:
            takers = np.argsort(self.strata, kind="stable")
            givers = shuffled_order(self.strata, np.random.default_rng([seed, index, len(self.rows)]))
        else:
            takers = np.lexsort((self.times, self.strata))
            givers = takers[self._rotation(self.times, seed, index)]
        by_unit, sources = np.empty_like(self.donors), np.arange(dataset.n_rows)
        by_unit[takers] = self.donors[givers]
        sources[self.rows] = by_unit[self.units]
        weights = dataset.weights[sources] if self._weighs_classes(dataset) else dataset.weights
        return replace(dataset, target=dataset.target.take(sources), weights=weights)

    def _rotation(self, times: Int[np.ndarray, " units"], seed: int, index: int) -> Int[np.ndarray, " units"]:
        """Rotate every stratum's places by one share of their number, which is where some time begins."""
        shares: Float[np.ndarray, " times"] = _firsts(np.sort(times)) / len(times)
        # No shift repeats until all have been used. That includes the shift of zero, so that a table with few
        # times cannot get a smaller p-value than they allow.
        share = np.append(np.random.default_rng(seed).permutation(shares[1:]), 0)[index % len(shares)]
        sizes = np.unique(self.strata, return_counts=True)[1]
        start, size = np.repeat(np.cumsum(sizes) - sizes, sizes), np.repeat(sizes, sizes)
        return start + (np.arange(len(times)) - start + np.rint(share * size).astype(int)) % size

    def _weighs_classes(self, dataset: Dataset) -> bool:
        """Whether each class has one weight. The weights then belong to the target, and must move with it."""
        if dataset.is_regression:
            return False
        labels = dataset.labels[self.rows]
        return bool(_codes(labels, _codes(dataset.weights[self.rows])).max() == _codes(labels).max())


def _codes(*keys: np.ndarray) -> Codes:
    """Number the distinct combinations of these keys from zero."""
    return np.unique(np.column_stack(keys), axis=0, return_inverse=True)[1].ravel()


def _firsts(codes: Codes) -> Int[np.ndarray, " codes"]:
    """Where each code first occurs, in the order of the codes."""
    return np.unique(codes, return_index=True)[1]
