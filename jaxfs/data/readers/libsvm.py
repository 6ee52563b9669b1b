"""LIBSVM (or SVMlight) text. Each line holds a label, then INDEX:VALUE for each cell that is not zero."""

import codecs
import re
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import pandas as pd

from jaxfs.data.limits import check_file
from jaxfs.data.readers.columns import Contents
from jaxfs.data.readers.errors import parsing
from jaxfs.data.readers.options import ReadOptions
from jaxfs.data.readers.source import open_bytes
from jaxfs.data.readers.stored_types import keep_types

_LABEL = "label"

_LINE = re.compile(r"([^\s,;:]+|\d+(,\d+)+)(\s+qid:\d+)?(\s+\d+:[-+.\w]+)*")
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
    check_file(*X.shape)
    first = int(0 not in X.indices)  # Most files count from 1.
    frame = pd.DataFrame(X[:, first:].toarray(), columns=[f"x{i}" for i in range(first, X.shape[1])])
    frame.insert(0, _LABEL, y)
    return keep_types(Contents(frame, target=_LABEL), options, notices)
