"""LIBSVM (or SVMlight) text. Each line holds a label, then INDEX:VALUE for each cell that is not zero."""

import codecs
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from scipy import sparse

from jaxfs._utils.text import listed
from jaxfs.data.limits import check_file
from jaxfs.data.readers.columns import Contents
from jaxfs.data.readers.errors import parsing
from jaxfs.data.readers.nonzeros import frame_of
from jaxfs.data.readers.options import Column, ReadOptions
from jaxfs.data.readers.source import open_bytes
from jaxfs.data.readers.stored_types import keep_types

_LABEL = "label"

_LINE = re.compile(r"([^\s,;:]+|\d+(,\d+)+)(\s+qid:\d+)?(\s+\d+:[-+.\w]+)*")
_NAME = re.compile(r"x(\d+)")
_INSPECTED_LINES = 20


def is_libsvm(lines: Iterable[str], options: ReadOptions) -> bool:
    """Whether the first lines all have LIBSVM's form. Passing a separator rules the format out."""
    if options.separator is not None:
        return False
    statements = filter(None, (line.partition("#")[0].strip() for line in lines))
    has_cells = False
    for statement in islice(statements, _INSPECTED_LINES):
        if not _LINE.fullmatch(statement):
            return False
        has_cells |= ":" in statement
    return has_cells


def read_libsvm(path: Path, encoding: str, options: ReadOptions, notices: list[str]) -> Contents:
    """Read the label, then a column for each index, which is named after it: x1, x2 and so on."""
    from sklearn.datasets import load_svmlight_file

    with open_bytes(path) as stream:
        if stream.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
            stream.seek(0)
        with parsing("LIBSVM text"):
            X, y = load_svmlight_file(stream, zero_based=True)
    check_file(len(y), X.shape[1], n_nonzeros=X.nnz)
    first = int(0 not in X.indices)  # Most files count from 1.
    frame = frame_of(sparse.csc_array(X)[:, first:], [f"x{i}" for i in range(first, X.shape[1])], options)
    frame.insert(0, _LABEL, y)
    return keep_types(Contents(frame, target=_LABEL), options, notices)


def copy_cells(lines: Iterable[str], names: Sequence[Column]) -> Iterator[str]:
    """Yield the file's lines with only the label and the named columns, which keep their indices and so their names.

    A column that no line mentions is all zeros, so none can be missing.
    """
    matches = {name: _NAME.fullmatch(str(name)) for name in names if name != _LABEL}
    if unknown := [str(name) for name, match in matches.items() if not match]:
        raise ValueError(
            f"A LIBSVM file's columns are called x1, x2 and so on, so it has no {listed(unknown)}."
        )
    indices = {int(match[1]) for match in matches.values() if match}
    for number, line in enumerate(lines, 1):
        statement, mark, comment = line.rstrip("\n").partition("#")
        if statement.strip() and not _LINE.fullmatch(statement.strip()):
            raise ValueError(f"Line {number} should be a label, and then INDEX:VALUE for each cell.")
        tokens = statement.split()
        cells = [
            cell for cell in tokens[1:] if cell.startswith("qid:") or int(cell.partition(":")[0]) in indices
        ]
        yield " ".join(filter(None, [*tokens[:1], *cells, mark + comment]))
