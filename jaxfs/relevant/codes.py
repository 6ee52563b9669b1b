"""A table that is binned once, without its target, and held sparse."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Float32, Int, Int32, UInt8
from scipy.sparse import csc_array

from jaxfs.boosting.binning import bin_sparse
from jaxfs.boosting.rules import MISSING
from jaxfs.data.sparse_columns import with_values

MAX_BINS = 9  # Few bins give a null column few chances to fit noise, and make a fit quick.


class Codes(NamedTuple):
    """The bin of every cell. No bin depends on the target, so a decoy is binned exactly as its column is.

    Attributes:
        stored: The codes of the cells that are not zero. The codes of a nominal column have no order.
        zero_codes: The code of each column's other cells.
        n_bins: How many bins each column's known values have.
        is_nominal: Which columns have more than two levels, and so need putting in order.
    """

    stored: csc_array
    zero_codes: UInt8[np.ndarray, " features"]
    n_bins: Int32[np.ndarray, " features"]
    is_nominal: Bool[np.ndarray, " features"]

    @classmethod
    def of(
        cls, values: Float[np.ndarray, "rows features"] | csc_array, n_levels: Int[np.ndarray, " features"]
    ) -> Self:
        table = csc_array(values, dtype=np.float64, copy=True)
        for feature in np.flatnonzero(n_levels >= MISSING):
            _pool_rare_levels(table.data[table.indptr[feature] : table.indptr[feature + 1]])
        codes, zero_codes, n_bins = bin_sparse(table, np.where(n_levels > 0, MISSING, MAX_BINS))
        return cls(with_values(table, codes), zero_codes, n_bins, (n_levels > 0) & (n_bins > 2))

    def find_constant(self) -> Bool[np.ndarray, " features"]:
        """Which columns have one value. A missing value counts as a value of its own."""
        n_missing = with_values(self.stored, self.stored.data == MISSING).sum(axis=0)
        return (self.n_bins == 1) & (n_missing % self.stored.shape[0] == 0)

    def dense(self, features: Int[np.ndarray, " taken"]) -> UInt8[np.ndarray, "taken rows"]:
        """The codes of some columns."""
        part, zero_codes = self.stored[:, features], self.zero_codes[features]
        # Bytes wrap round, so adding the code of zero again restores the stored cells and fills in the others.
        part.data -= np.repeat(zero_codes, np.diff(part.indptr))
        return part.T.toarray() + zero_codes[:, None]


def centred(codes: UInt8[np.ndarray, "columns rows"]) -> Float32[np.ndarray, "columns rows"]:
    """Each bin's number less its column's mean, which is much like a centred rank. A missing value becomes 0."""
    is_known = codes != MISSING
    means = (codes * is_known).sum(axis=1) / np.maximum(is_known.sum(axis=1), 1)
    return (codes - means.astype(np.float32)[:, None]) * is_known


def _pool_rare_levels(levels: Float[np.ndarray, " stored"]) -> None:
    """Give all but the commonest levels one code, so that each code fits in a byte."""
    is_known = ~np.isnan(levels)
    known = levels[is_known].astype(np.intp)
    counts = np.bincount(known)
    is_common = np.zeros(len(counts), bool)
    is_common[np.argsort(-counts, kind="stable")[: MISSING - 2]] = True
    levels[is_known] = np.where(is_common[known], known, -1)
