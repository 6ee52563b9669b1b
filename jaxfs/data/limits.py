"""The largest tables that jaxfs takes. ``docs/limits.md`` states the same numbers."""

from typing import Any

from jaxfs._utils.memory import machine_memory

MAX_ROWS = 100_000_000  # With more rows, one row would not register in a 30-bit count of errors.
MAX_FEATURES = 5_000_000
MAX_CLASSES = 100_000
MAX_LEVELS = 10_000_000  # This is for one column. float32 can tell that many codes apart.
BYTES_PER_CELL = 40  # This covers the float64 table, a fold's copies of it, and an evaluator's own arrays.
BYTES_PER_NONZERO = 64  # This covers a sparse matrix, its copies in other layouts, and a fold's rows.
BYTES_PER_SPARSE_COLUMN = 3_000  # pandas keeps several objects for each.

DENSE_CELLS = 20_000_000  # A sparse table of up to this many cells is made dense.
# A larger one's shortlist has this many cells, within these widths. The default holds many copies of it at once.
_SHORTLIST_CELLS, SHORTLIST_COLUMNS = 7_500_000, (128, 4_000)

_COPIES_OF_TEXT = 2  # Text is held as bytes, and again as the parser's strings.
_DROP_COLUMNS = "Drop columns first, for example with scikit-learn's VarianceThreshold or SelectKBest"


def check_table(X: Any) -> None:
    """Refuse a table that is too large. Only its shape is read, so nothing is copied or made dense."""
    shape = getattr(X, "shape", ())
    if len(shape) != 2:
        return
    n_rows, n_features = map(int, shape)
    _check_shape(n_rows, n_features)
    check_memory(
        f"X has {n_rows:,} rows and {n_features:,} columns. This job holds a table dense, so working on it",
        n_rows * n_features * BYTES_PER_CELL,
        f"{_DROP_COLUMNS}, or take a random sample of the rows. FeatureSelector also takes sparse input, and keeps "
        "it sparse.",
    )


def shortlist_size(n_rows: int) -> int:
    """How many columns of a sparse table are made dense. The machine has no say, so that a seed repeats a result."""
    fewest, most = SHORTLIST_COLUMNS
    return min(max(_SHORTLIST_CELLS // n_rows, fewest), most)


def stays_sparse(n_rows: int, n_columns: int) -> bool:
    """Whether a sparse table of this shape is too large to be made dense as a whole."""
    return n_rows * n_columns > DENSE_CELLS and n_columns > shortlist_size(n_rows)


def check_sparse_table(n_rows: int, n_features: int) -> None:
    """Refuse a sparse table whose shape is past the limits, or whose shortlist would not fit in memory."""
    _check_shape(n_rows, n_features)
    check_dense(n_rows, shortlist_size(n_rows))


def check_dense(n_rows: int, n_columns: int) -> None:
    """Refuse to make these columns of a sparse table dense, if they would not fit in memory."""
    check_memory(
        f"This job needs {n_columns:,} of the sparse table's columns dense. With {n_rows:,} rows, that",
        int(n_rows) * n_columns * BYTES_PER_CELL,
        "Take a random sample of the rows, or name fewer columns.",
    )


def check_file(n_rows: int, n_columns: int, n_bytes: int = 0, n_nonzeros: int | None = None) -> None:
    """Refuse a file if the part of its table that is known so far is too large.

    Call it before loading that part.

    Args:
        n_bytes: The size of its contents once unpacked, which matters where the cells are long.
        n_nonzeros: How many cells it stores, if the table is to stay sparse.
    """
    fewer_columns, sample = "Save a file with fewer columns", "a random sample of the rows"
    if n_columns > MAX_FEATURES + 1:  # One of the columns is the target.
        raise ValueError(
            f"The table has over {MAX_FEATURES:,} columns, the most that jaxfs takes. {fewer_columns}."
        )
    if n_rows > MAX_ROWS + 1:  # One of the rows may be the header.
        raise ValueError(f"The table has over {MAX_ROWS:,} rows, the most that jaxfs takes. Save {sample}.")
    if n_nonzeros is None and n_rows * n_columns * BYTES_PER_CELL > machine_memory():
        excess = f"The table has at least {n_rows:,} rows and {n_columns:,} columns, which jaxfs holds dense."
    elif (
        n_nonzeros is not None
        and n_nonzeros * BYTES_PER_NONZERO + n_columns * BYTES_PER_SPARSE_COLUMN > machine_memory()
    ):
        excess = f"The table has at least {n_columns:,} columns and {n_nonzeros:,} cells that are not zero."
    elif n_bytes * _COPIES_OF_TEXT > machine_memory():
        excess = f"The file's contents take at least {n_bytes:,} bytes."
    else:
        return
    raise ValueError(
        f"{excess} That needs more than this machine's {machine_memory() / 1e9:,.1f} GB. "
        f"{fewer_columns}, or with {sample}."
    )


def check_classes(target: str, n_classes: int) -> None:
    remedy = "Check that it is not an identifier, and merge or drop the rare and unused classes."
    _check_count(target, n_classes, "classes", MAX_CLASSES, remedy)


def check_levels(column: object, n_levels: int) -> None:
    remedy = "Drop it if it is an identifier, or else merge the rare categories."
    _check_count(f"Column {column!r}", n_levels, "categories", MAX_LEVELS, remedy)


def check_memory(work: str, n_bytes: int, remedy: str) -> None:
    """Refuse work that needs more memory at once than the machine has."""
    if n_bytes > machine_memory():
        raise ValueError(
            f"{work} needs about {n_bytes / 1e9:,.1f} GB, and this machine has {machine_memory() / 1e9:,.1f} GB. "
            f"{remedy}"
        )


def _check_shape(n_rows: int, n_features: int) -> None:
    _check_count("X", n_rows, "rows", MAX_ROWS, "Select on a random sample of them.")
    _check_count("X", n_features, "columns", MAX_FEATURES, f"{_DROP_COLUMNS}.")


def _check_count(owner: str, count: int, things: str, most: int, remedy: str) -> None:
    if count > most:
        raise ValueError(f"{owner} has {count:,} {things}, and jaxfs takes at most {most:,}. {remedy}")
