"""Turns a file that has a row for each feature, as expression matrices do."""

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
from jaxfs.data.spelling import DOUBTFUL, is_number, is_word

_DOUBTFUL = {*DOUBTFUL, *map(str.upper, DOUBTFUL)}
_JUDGED_FEATURES = 50
# The headings of annotations, which may hold numbers or be empty, as GCT, featureCounts and BIOM write them.
_ANNOTATION = re.compile(
    r"(gene|feature|probe|transcript|entrez|ensembl|hugo|row)*(id|name|symbol|description|(bio)?type|length)"
    r"|entrez(gene)?|chr(om(osome)?)?|start|end|stop|pos(ition)?|strand|taxonomy|(row)?(mz|rt|retentiontime)"
)


def name_rows(first_cells: Sequence[object]) -> list[str]:
    """The names of the features whose rows begin with these cells."""
    return name_columns(_as_header(first_cells))


def transposed(
    frame: pd.DataFrame, header: Header, sample: Sequence[Row], options: ReadOptions, notices: list[str]
) -> tuple[pd.DataFrame, list[str], dict[str, str]]:
    """The turned table, its header, and the reasons to set columns aside.

    The first column becomes the header. The old header, if any, becomes the first column. A row of
    classes is taken from ``sample``, which has it as it is spelt.
    """
    frame = frame.dropna(how="all")
    annotations = _find_annotations(frame, header)
    if not (cases := [place for place in range(1, frame.shape[1]) if place not in annotations]):
        raise ValueError("A transposed file needs a column of feature names, and then one for each case.")
    if annotations:
        skipped = frame.columns[sorted(annotations)].tolist()
        notices.append(f"Skipped the columns that describe the features and are no cases: {listed(skipped)}.")
    columns, names = list(frame.iloc[:, cases].to_numpy()), frame.iloc[:, 0].tolist()
    for index, cells in enumerate(columns):
        if (
            options.decimal == ","
            and cells.dtype == object
            and any(isinstance(cell, str) and "." in cell for cell in cells)
        ):
            continue  # 1.000 is a thousand
        with suppress(TypeError, ValueError):  # far quicker than judging each cell, which the rest still get
            columns[index] = cells if cells.dtype.kind in "iuf" else _as_numbers(cells)
    if header:
        ids = dict(enumerate(header))
        columns.insert(0, np.array([ids.get(place) or None for place in cases], object))
        names.insert(0, header[0] or "id")
    for name, values in header.traits.items():
        columns.append(np.array([values.get(place) for place in cases], object))
        names.append(name)
    unique = name_rows(names)
    for name in class_columns(unique, options.target):
        if len(spelt := [row.cells for row in sample if heading_of(row.cells[0]) == name]) == 1:
            cells_of = dict(enumerate(spelt[0]))
            columns[unique.index(name)] = np.array([cells_of.get(place) for place in cases], object)
    aside = dict.fromkeys(unique[len(unique) - len(header.traits) :], "describes the samples")
    aside |= {unique[0]: "holds the ids"} if header else {}
    return pd.DataFrame(dict(zip(unique, columns, strict=True))), _as_header(names), aside


def _find_annotations(frame: pd.DataFrame, header: Sequence[str]) -> set[int]:
    """The places of the columns with an annotation's heading, or with words where other columns have numbers."""
    named = {
        place
        for place, cell in enumerate(header)
        if _ANNOTATION.fullmatch(re.sub(r"[\W_]", "", cell.lower()))
    }
    sample = frame.iloc[:: max(1, len(frame) // _JUDGED_FEATURES)]
    worded, has_numbers = set(), False
    for place, dtype in enumerate(frame.dtypes):
        if place == 0 or place in named:
            continue
        if dtype.kind != "O":
            has_numbers = has_numbers or sample.iloc[:, place].notna().any()
            continue
        cells = [str(cell) for cell in sample.iloc[:, place].dropna().tolist()]
        n_words, n_numbers = sum(map(is_word, cells)), sum(map(is_number, cells))
        has_numbers |= n_numbers > n_words
        if n_words > max(1, 4 * n_numbers):
            worded.add(place)
    return (named - {0}) | (worded if has_numbers else set())


def _as_numbers(cells: np.ndarray) -> np.ndarray:
    return np.array([np.nan if cell in _DOUBTFUL else cell for cell in cells.tolist()], np.float64)


def _as_header(cells: Sequence[object]) -> list[str]:
    return ["" if pd.isna(cell) else str(cell) for cell in cells]
