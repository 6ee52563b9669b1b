"""Transposes a table that has a row for each feature, as expression matrices do."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from jaxfs._utils.text import listed
from jaxfs.data.readers.class_codes import class_columns
from jaxfs.data.readers.declarations import Header
from jaxfs.data.readers.names import heading_of, name_columns
from jaxfs.data.readers.options import ReadOptions
from jaxfs.data.readers.rows import Row
from jaxfs.data.spelling import AMBIGUOUS, is_number, is_word

_AMBIGUOUS = {*AMBIGUOUS, *map(str.upper, AMBIGUOUS)}
_INSPECTED_FEATURES = 50
# GCT, featureCounts and BIOM files give these headings to annotations. Only the heading identifies an
# annotation that is numeric or empty.
_ANNOTATION = re.compile(
    r"(gene|feature|probe|transcript|entrez|ensembl|hugo|row)*(id|name|symbol|description|(bio)?type|length)"
    r"|entrez(gene)?|chr(om(osome)?)?|start|end|stop|pos(ition)?|strand|taxonomy|(row)?(mz|rt|retentiontime)"
)


def name_rows(first_cells: Sequence[object]) -> list[str]:
    """The names of the features whose rows begin with these cells."""
    return name_columns(_as_header(first_cells))


def transposed(
    frame: pd.DataFrame, header: Header, first_rows: Sequence[Row], options: ReadOptions, notices: list[str]
) -> tuple[pd.DataFrame, list[str], dict[str, str]]:
    """Return the transposed table, its header, and the columns to set aside with their reasons.

    The first column becomes the header. The old header, if any, becomes the first column. A row of
    classes is taken from ``first_rows``, which keeps its spelling.
    """
    frame = frame.dropna(how="all")
    annotations = _find_annotations(frame, header)
    samples = [position for position in range(1, frame.shape[1]) if position not in annotations]
    if not samples:
        raise ValueError("A transposed file needs a column of feature names, and then one for each case.")
    if annotations:
        skipped = frame.columns[sorted(annotations)].tolist()
        notices.append(f"Skipped the columns that describe the features and are no cases: {listed(skipped)}.")
    columns, names = list(frame.iloc[:, samples].to_numpy()), frame.iloc[:, 0].tolist()
    for index, cells in enumerate(columns):
        if (
            options.decimal == ","
            and cells.dtype == object
            and any(isinstance(cell, str) and "." in cell for cell in cells)
        ):
            continue  # NumPy would read 1.000 as one, but here it is a thousand.
        # This is far faster than parsing each cell. A feature that fails here is parsed that way later.
        with suppress(TypeError, ValueError):
            columns[index] = cells if cells.dtype.kind in "iuf" else _as_numbers(cells)
    if header:
        ids = dict(enumerate(header))
        columns.insert(0, np.array([ids.get(position) or None for position in samples], object))
        names.insert(0, header[0] or "id")
    for name, values in header.characteristics.items():
        columns.append(np.array([values.get(position) for position in samples], object))
        names.append(name)
    unique = name_rows(names)
    for name in class_columns(unique, options.target):
        if len(spelt := [row.cells for row in first_rows if heading_of(row.cells[0]) == name]) == 1:
            cells_of = dict(enumerate(spelt[0]))
            columns[unique.index(name)] = np.array([cells_of.get(position) for position in samples], object)
    aside = dict.fromkeys(unique[len(unique) - len(header.characteristics) :], "describes the samples")
    aside |= {unique[0]: "holds the ids"} if header else {}
    return pd.DataFrame(dict(zip(unique, columns, strict=True))), _as_header(names), aside


def _find_annotations(frame: pd.DataFrame, header: Sequence[str]) -> set[int]:
    """The positions of the columns that describe the features, and so are not samples.

    Such a column has an annotation's heading, or has words while other columns have numbers.
    """
    named = {
        position
        for position, cell in enumerate(header)
        if _ANNOTATION.fullmatch(re.sub(r"[\W_]", "", cell.lower()))
    }
    sample = frame.iloc[:: max(1, len(frame) // _INSPECTED_FEATURES)]
    worded, has_numbers = set(), False
    for position, dtype in enumerate(frame.dtypes):
        if position == 0 or position in named:
            continue
        if dtype.kind != "O":
            has_numbers = has_numbers or sample.iloc[:, position].notna().any()
            continue
        cells = [str(cell) for cell in sample.iloc[:, position].dropna().tolist()]
        n_words, n_numbers = sum(map(is_word, cells)), sum(map(is_number, cells))
        has_numbers |= n_numbers > n_words
        if n_words > max(1, 4 * n_numbers):
            worded.add(position)
    return (named - {0}) | (worded if has_numbers else set())


def _as_numbers(cells: np.ndarray) -> np.ndarray:
    return np.array([np.nan if cell in _AMBIGUOUS else cell for cell in cells.tolist()], np.float64)


def _as_header(cells: Sequence[object]) -> list[str]:
    return ["" if pd.isna(cell) else str(cell) for cell in cells]
