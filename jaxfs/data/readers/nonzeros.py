"""Makes a frame of the cells that a sparse file stores."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from jaxfs.data.limits import check_file
from jaxfs.data.readers.options import ReadOptions
from jaxfs.data.readers.stored_types import missing_codes
from jaxfs.data.sparse_columns import from_matrix, is_mostly_zeros, with_values


def frame_of(matrix: sparse.csc_array, names: Sequence[str], options: ReadOptions) -> pd.DataFrame:
    """A frame of floats, whose columns are sparse if most cells are zeros and the options leave them so."""
    codes, (n_rows, n_columns) = missing_codes(options), matrix.shape
    if options.transpose or 0 in codes or not is_mostly_zeros(matrix):
        check_file(n_rows, n_columns)
        return pd.DataFrame(matrix.toarray(), columns=names, copy=False)
    check_file(n_rows, n_columns, n_nonzeros=matrix.nnz)
    if codes:
        matrix = with_values(matrix, np.where(np.isin(matrix.data, codes), np.nan, matrix.data))
    return from_matrix(matrix, names)
