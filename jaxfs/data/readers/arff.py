"""Weka's ARFF, dense and sparse, and KEEL's dialect of it."""

import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import repeat, takewhile, tee
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy import sparse

from jaxfs._utils.text import listed
from jaxfs.data.limits import check_file, stays_sparse
from jaxfs.data.readers.columns import Contents
from jaxfs.data.readers.nonzeros import frame_of
from jaxfs.data.readers.options import ReadOptions
from jaxfs.data.readers.source import open_text
from jaxfs.data.readers.stored_types import keep_types
from jaxfs.data.sparse_columns import interleaved

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_TOKEN = re.compile(rf"""{_QUOTED}|%.*|[{{}}'"]|[^\s,{{}}%]+""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_MISSING = "?", "<null>"  # KEEL writes the second.
_ROLES = {"@inputs": "@inputs", "@input": "@inputs", "@outputs": "@outputs", "@output": "@outputs"}
_EXPECTED = {"numeric": "a number", "nominal": "one of its declared values", "date": "a date in its format"}
_CELLS_BETWEEN_CHECKS = 100_000
_EPOCH = datetime(1970, 1, 1)
_DATE_FIELDS = {
    "yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d", "d": "%d",
    "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "ss": "%S", "SSS": "%f", "a": "%p",
    "EEE": "%a", "Z": "%z", "X": "%z", "XXX": "%z",
}  # fmt: skip


class _Attribute(NamedTuple):
    name: str
    kind: str
    levels: tuple[str, ...] = ()
    date_format: str = ""


class _Header(NamedTuple):
    """The attributes, and the names of those that KEEL's lines list as features and as targets."""

    attributes: list[_Attribute]
    inputs: list[str]
    outputs: list[str]


class _Column:
    """Turns an attribute's cells into floats as they are read, so that no table of strings builds up.

    Zero stands for what a sparse row leaves out: the first declared value, the empty string, or the start of 1970.
    """

    def __init__(self, attribute: _Attribute) -> None:
        self.attribute = attribute
        self.codes: dict[str | None, int] = {level: code for code, level in enumerate(attribute.levels)}
        self.dates: list[datetime] = []
        if attribute.kind == "date":
            self.codes, self.dates = {None: 0}, [_EPOCH]
            # A format that has no year puts every date in another one. A bad format is reported at its first cell.
            with suppress(ValueError, re.error):
                text = _EPOCH.replace(tzinfo=UTC).strftime(attribute.date_format)
                self.dates = [_read_date(text, attribute.date_format)]
        elif attribute.kind == "string":
            self.codes = {"": 0}

    def encode(self, cell: str | None, line: int) -> float:
        name, kind, _, date_format = self.attribute
        if cell is None:
            return np.nan
        try:
            if kind == "numeric":
                return float(cell)
            if kind == "nominal":
                return self.codes[cell]
            if kind == "date" and cell not in self.codes:
                self.dates.append(_read_date(cell, date_format))
            return self.codes.setdefault(cell, len(self.codes))
        except (KeyError, ValueError, re.error):
            raise ValueError(f"Line {line}: {cell!r} under {name!r} is not {_EXPECTED[kind]}.") from None

    def decode(self, values: Float[np.ndarray, " rows"]) -> Any:
        if self.attribute.kind == "numeric":
            return values
        codes = np.nan_to_num(values, nan=-1).astype(int)
        if self.attribute.kind == "date":
            return np.array([*self.dates, None], "datetime64[us]")[codes]
        column = pd.Categorical.from_codes(codes, list(self.codes))
        if self.attribute.kind == "nominal":
            return column
        return column.set_categories(sorted(column.remove_unused_categories().categories))


def is_arff(lines: Iterable[str], options: ReadOptions) -> bool:
    """Whether the first line that is not a comment declares a relation or an attribute."""
    first = next((line for line in map(str.strip, lines) if line and not line.startswith("%")), "")
    return re.match(r"@(relation|attribute)(\s|$)", first, re.IGNORECASE) is not None


def read_arff(path: Path, encoding: str, options: ReadOptions, notices: list[str]) -> Contents:
    """Read a file. If it lists its inputs and outputs, as KEEL's do, they name the features and the target."""
    with open_text(path, encoding) as lines:
        frame = parse_arff(lines, options, notices)
    inputs, outputs = frame.attrs.pop("inputs"), frame.attrs.pop("outputs")
    aside = dict.fromkeys(
        frame.columns.difference(inputs) if inputs else (), "the file does not list as an input"
    )
    aside |= dict.fromkeys(outputs, "the file lists as an output")
    if len(outputs) > 1 and options.target is None:
        notices.append(f"Of the outputs {listed(outputs)}, the last is the target. Pass target= for another.")
    contents = Contents(frame, is_arff=True, target=outputs[-1] if outputs else None, aside=aside)
    return keep_types(contents, options, notices)


def parse_arff(
    lines: Iterable[str], options: ReadOptions | None = None, notices: list[str] | None = None
) -> pd.DataFrame:
    """Read every attribute as it is declared. The frame's ``attrs`` hold KEEL's ``inputs`` and ``outputs``."""
    statements = _statements(lines)
    attributes, inputs, outputs = _read_header(statements)
    columns = list(map(_Column, attributes))
    values = _read_rows(statements, columns)
    if isinstance(values, np.ndarray):
        frame = pd.DataFrame(
            {each.attribute.name: each.decode(values[:, i]) for i, each in enumerate(columns)}
        )
    else:
        frame = _sparse_frame(values, columns, options or ReadOptions(), [] if notices is None else notices)
    frame.attrs = {"inputs": inputs, "outputs": outputs}
    return frame


def copy_attributes(lines: Iterable[str], choose: Callable[[Sequence[str]], list[int]]) -> Iterator[str]:
    """Yield the file's lines with only the chosen attributes. Every value is spelt as it was."""
    statements, copy = tee(_statements(lines))
    attributes = _read_header(statements).attributes
    header = [tokens for _, tokens in takewhile(lambda each: each[1][0].lower() != "@data", copy)]
    del copy  # Otherwise the copy would keep every row in memory.
    declarations = [tokens for tokens in header if tokens[0].lower() == "@attribute"]
    positions = choose([attribute.name for attribute in attributes])
    yield next((" ".join(tokens) for tokens in header if tokens[0].lower() == "@relation"), "@relation data")
    for position in positions:
        _, name, *kind = declarations[position]
        spelt = {"nominal": "{" + ",".join(kind[1:-1]) + "}", "numeric": "numeric"}
        yield f"@attribute {name} {spelt.get(attributes[position].kind, ' '.join(kind))}"
    yield "@data"
    for number, tokens in statements:
        _split_row(number, tokens, len(attributes))  # This raises an error if the row is malformed.
        if tokens[0] == "{":
            values = dict(zip(map(int, tokens[1:-1:2]), tokens[2::2], strict=True))
            yield (
                "{"
                + ",".join(f"{new} {values[old]}" for new, old in enumerate(positions) if old in values)
                + "}"
            )
        else:
            yield ",".join(tokens[position] for position in positions)


def _statements(lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """Yield each line's number and tokens. Tokens keep their quotes, since a quoted ``?`` is not missing."""
    for number, line in enumerate(lines, 1):
        tokens = _TOKEN.findall(line)
        if tokens and tokens[-1].startswith("%"):
            tokens.pop()
        if "'" in tokens or '"' in tokens:
            raise ValueError(f"Line {number} opens a quote and does not close it.")
        if tokens:
            yield number, tokens


def _unquote(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])


def _read_header(statements: Iterator[tuple[int, list[str]]]) -> _Header:
    attributes: dict[str, _Attribute] = {}
    roles: dict[str, list[str]] = {"@inputs": [], "@outputs": []}
    for number, (first, *rest) in statements:
        keyword = first.lower()
        if keyword == "@data" and attributes and not rest:
            inputs, outputs = (_declared(names, attributes, role) for role, names in roles.items())
            return _Header(list(attributes.values()), inputs, outputs)
        if keyword == "@attribute" and len(rest) > 1:
            attribute = _read_attribute(number, _unquote(rest[0]), rest[1:])
            if attributes.setdefault(attribute.name, attribute) is not attribute:
                raise ValueError(f"Line {number} declares the attribute {attribute.name!r} a second time.")
            if len(attributes) % _CELLS_BETWEEN_CHECKS == 0:
                check_file(1, len(attributes))
        elif keyword in _ROLES:
            roles[_ROLES[keyword]] += map(_unquote, rest)
        elif keyword != "@relation":
            raise ValueError(f"Line {number} should be '@attribute NAME TYPE' or, after those, '@data'.")
    raise ValueError("The ARFF header does not end in a line '@data'.")


def _declared(names: list[str], attributes: Iterable[str], role: str) -> list[str]:
    """Find the attributes that ``@inputs`` or ``@outputs`` lists. Some files spell them in another case."""
    spellings = {name.lower(): name for name in attributes} | {name: name for name in attributes}
    if unknown := [name for name in names if name not in spellings and name.lower() not in spellings]:
        raise ValueError(f"The ARFF header lists {unknown[0]!r} under {role}, but has no such attribute.")
    return [spellings.get(name) or spellings[name.lower()] for name in names]


def _read_attribute(number: int, name: str, tokens: list[str]) -> _Attribute:
    if tokens[0] == "{" and tokens[-1] == "}":
        return _Attribute(name, "nominal", tuple(dict.fromkeys(map(_unquote, tokens[1:-1]))))
    kind = tokens[0].lower().partition("[")[0]  # A range may follow the type.
    if kind in ("numeric", "real", "integer"):
        return _Attribute(name, "numeric")
    if kind == "string":
        return _Attribute(name, kind)
    if kind == "date":
        pattern = " ".join(map(_unquote, tokens[1:])) or "yyyy-MM-dd'T'HH:mm:ss"
        fields = re.sub(r"'(.*?)'|([a-zA-Z])\2*", lambda m: m[1] or _DATE_FIELDS.get(m[0], m[0]), pattern)
        return _Attribute(name, kind, date_format=fields)
    raise ValueError(f"Line {number}: {name!r} must be numeric, string, date or {{a list of values}}.")


def _read_rows(
    statements: Iterator[tuple[int, list[str]]], columns: list[_Column]
) -> Float[np.ndarray, "rows columns"] | sparse.csc_array:
    """Read the data, as a sparse matrix if any row is sparse."""
    width = len(columns)
    dense, is_dense = array("d"), array("b")
    stored, indices, ends = array("d"), array("i"), array("q", [0])
    n_checked = -_CELLS_BETWEEN_CHECKS
    for number, tokens in statements:
        if (n_cells := len(dense) + len(stored) + len(is_dense)) - n_checked >= _CELLS_BETWEEN_CHECKS:
            check_file(len(is_dense) + 1, width, n_nonzeros=n_cells)
            check_file(len(dense) // width, width)
            n_checked = n_cells
        own, cells = _split_row(number, tokens, width)
        is_dense.append(own is None)
        if own is None:
            dense.extend(map(_Column.encode, columns, cells, repeat(number)))
        else:
            by_index = dict(zip(own, cells, strict=True))  # If an index is repeated, its last value counts.
            stored.extend(columns[index].encode(cell, number) for index, cell in by_index.items())
            indices.extend(by_index)
        ends.append(len(stored))
    dense_rows = np.frombuffer(dense).reshape(-1, width)
    if len(dense_rows) == len(is_dense):
        return dense_rows
    shape = len(is_dense), width
    matrix = sparse.csr_array((np.frombuffer(stored), indices, ends), shape)
    filled = sparse.coo_array(dense_rows)
    rows = np.flatnonzero(is_dense)[filled.row]
    return sparse.csc_array(matrix + sparse.csr_array((filled.data, (rows, filled.col)), shape))


def _sparse_frame(
    matrix: sparse.csc_array, columns: list[_Column], options: ReadOptions, notices: list[str]
) -> pd.DataFrame:
    """A frame in which the numeric attributes are sparse, if most of their cells are zeros."""
    names = pd.Index([column.attribute.name for column in columns])
    is_numeric = np.array([column.attribute.kind == "numeric" for column in columns])
    # pandas has no sparse categories. The last attribute is left nominal, since it is usually the class.
    is_flag = np.array([column.attribute.levels == ("0", "1") for column in columns[:-1]] + [False])
    if stays_sparse(matrix.shape[0], int(is_flag.sum())):
        notices.append(
            f"Read {is_flag.sum():,} attributes of the values 0 and 1 as numbers, to keep them sparse."
        )
        is_numeric |= is_flag
    check_file(matrix.shape[0], int(np.sum(~is_numeric)))
    others = {
        index: columns[index].decode(matrix[:, [index]].toarray()[:, 0])
        for index in np.flatnonzero(~is_numeric)
    }
    numbers = frame_of(matrix[:, is_numeric], names[is_numeric], options)
    return interleaved([numbers, pd.DataFrame(others)], [is_numeric, ~is_numeric], names)


def _split_row(number: int, tokens: list[str], width: int) -> tuple[list[int] | None, list[str | None]]:
    """Return a row's indices (``None`` if it is dense) and its cells (``None`` where a value is missing)."""
    if "{" in tokens[1:]:
        raise ValueError(f"Line {number} gives its row a weight in braces, which is not read. Remove it.")
    cells = [None if token in _MISSING else _unquote(token) for token in tokens]
    if tokens[0] != "{":
        if len(cells) != width:
            raise ValueError(f"Line {number} has {len(cells)} values for {width} attributes.")
        return None, cells
    indices = tokens[1:-1:2]
    if tokens[-1] != "}" or len(tokens) % 2 or not all(i.isdecimal() and int(i) < width for i in indices):
        raise ValueError(f"Line {number} should be {{INDEX VALUE, ...}}, with indices below {width}.")
    return list(map(int, indices)), cells[2::2]


def _read_date(cell: str, date_format: str) -> datetime:
    timestamp = datetime.strptime(cell, date_format)
    return timestamp.astimezone(UTC).replace(tzinfo=None) if timestamp.tzinfo else timestamp
