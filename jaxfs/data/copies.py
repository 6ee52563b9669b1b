"""Finds rows that equal others, and joins related rows into blocks."""

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from jaxfs.data.chunks import in_chunks
from jaxfs.data.dataset import Dataset
from jaxfs.data.sparse_dataset import SKETCH_SIZE, SparseDataset

# If fewer pairs of rows than this are expected to be equal by chance, equal rows are copies.
_MAX_CHANCE_COPIES = 0.1


def row_hashes(dataset: Dataset, columns: Bool[np.ndarray, " features"]) -> Int[np.ndarray, " rows"]:
    """A 64-bit hash of each row's values in the given columns, and in any that a shortlist omitted."""
    if isinstance(dataset, SparseDataset):
        return pd.util.hash_array(dataset.sketch(columns, 1)[:, 0])
    salts = np.random.default_rng(0).integers(2**64, size=columns.sum(), dtype=np.uint64)

    def hashed(chunk: Float[np.ndarray, "rows features"]) -> Int[np.ndarray, " rows"]:
        cells = chunk.compress(columns, axis=1) + 0.0  # Adding zero turns -0.0 into 0.0.
        cells[np.isnan(cells)] = np.nan
        return pd.util.hash_array((cells.view(np.uint64) + salts).ravel()).reshape(cells.shape).sum(axis=1)

    hashes = np.concatenate([hashed(chunk) for chunk in in_chunks(dataset.values, dataset.n_features)])
    return hashes if dataset.omitted is None else hashes + pd.util.hash_array(dataset.omitted)


def first_copy_of(dataset: Dataset, columns: Bool[np.ndarray, " features"]) -> Int[np.ndarray, " rows"]:
    """For each row, the first row that equals it in the given columns."""
    return first_in_block(row_hashes(dataset, columns))


def equal_by_chance(
    dataset: Dataset, distinct: Int[np.ndarray, " distinct"], columns: Bool[np.ndarray, " features"]
) -> bool:
    """Whether the columns take so few values that independent rows are likely to be equal by chance."""
    expected_copies = float(len(distinct))
    values, features = dataset.values, np.flatnonzero(columns)
    if isinstance(dataset, SparseDataset):
        values, features = dataset.sketch(columns, SKETCH_SIZE), np.arange(SKETCH_SIZE)
    if dataset.omitted is not None:
        expected_copies *= _chance_of_tie(dataset.omitted[distinct])
    for feature in features:
        expected_copies *= _chance_of_tie(values[distinct, feature])
        if expected_copies < _MAX_CHANCE_COPIES:
            return False
    return True


def _chance_of_tie(column: Float[np.ndarray, " rows"]) -> float:
    return float(np.square(np.unique(column, return_counts=True)[1] / len(column)).sum())


def join(
    blocks: Int[np.ndarray, " rows"], rows: Int[np.ndarray, " links"], relatives: Int[np.ndarray, " links"]
) -> Int[np.ndarray, " rows"]:
    """Merge the block of each row in ``rows`` with the block of the matching row in ``relatives``.

    The merged blocks are numbered from 0, in their old order.
    """
    links = sparse.coo_array((np.ones(len(rows)), (blocks[rows], blocks[relatives])), (blocks.max() + 1,) * 2)
    return connected_components(links, directed=False)[1][blocks]


def first_rows(blocks: Int[np.ndarray, " rows"]) -> Int[np.ndarray, " blocks"]:
    """The first row of each block, in the table's order."""
    return np.flatnonzero(~pd.Index(blocks).duplicated())


def first_in_block(blocks: Int[np.ndarray, " rows"]) -> Int[np.ndarray, " rows"]:
    """For each row, the first row of its block."""
    return first_rows(blocks)[pd.factorize(blocks)[0]]
