"""Weka's ARFF, dense and sparse, and KEEL's dialect of it."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import takewhile, tee
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Shaped

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_TOKEN = re.compile(rf"""{_QUOTED}|%.*|[{{}}'"]|[^\s,{{}}%]+""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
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

    @property
    def zero(self) -> Any:
        """What a sparse row means by leaving the attribute out."""
        if self.kind == "date":
            return datetime(1970, 1, 1, tzinfo=UTC).strftime(self.date_format)
        return 0.0 if self.kind == "numeric" else next(iter(self.levels), "")


def is_arff(lines: Iterable[str]) -> bool:
    first = next((line for line in map(str.strip, lines) if line and not line.startswith("%")), "")
    return re.match(r"@(relation|attribute)(\s|$)", first, re.IGNORECASE) is not None


def read_arff(lines: Iterable[str]) -> pd.DataFrame:
    """Read every attribute as it is declared."""
    statements = _statements(lines)
    attributes = _read_header(statements)
    zeros = [attribute.zero for attribute in attributes]
    rows = {number: _read_row(number, tokens, zeros) for number, tokens in statements}
    cells = np.array(list(rows.values()), dtype=object).reshape(len(rows), len(attributes))
    numbers = list(rows)
    return pd.DataFrame({a.name: _read_column(a, cells[:, i], numbers) for i, a in enumerate(attributes)})


def copy_attributes(lines: Iterable[str], choose: Callable[[Sequence[str]], list[int]]) -> Iterator[str]:
    """The lines of a file with the chosen attributes alone, and every value spelt as it was."""
    statements, copy = tee(_statements(lines))
    attributes = _read_header(statements)
    header = [tokens for _, tokens in takewhile(lambda each: each[1][0].lower() != "@data", copy)]
    del copy  # or it would hold on to every row
    declarations = [tokens for tokens in header if tokens[0].lower() == "@attribute"]
    places = choose([attribute.name for attribute in attributes])
    yield next((" ".join(tokens) for tokens in header if tokens[0].lower() == "@relation"), "@relation data")
    for place in places:
        _, name, *kind = declarations[place]
        spelt = {"nominal": "{" + ",".join(kind[1:-1]) + "}", "numeric": "numeric"}
        yield f"@attribute {name} {spelt.get(attributes[place].kind, ' '.join(kind))}"
    yield "@data"
    for number, tokens in statements:
        _read_row(number, tokens, attributes)  # refuses a malformed one
        if tokens[0] == "{":
            values = dict(zip(map(int, tokens[1:-1:2]), tokens[2::2], strict=True))
            yield (
                "{"
                + ",".join(f"{new} {values[old]}" for new, old in enumerate(places) if old in values)
                + "}"
            )
        else:
            yield ",".join(tokens[place] for place in places)


def _statements(lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """Each line's tokens. They keep their quotes, since only a bare ``?`` is missing."""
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


def _read_header(statements: Iterator[tuple[int, list[str]]]) -> list[_Attribute]:
    attributes: dict[str, _Attribute] = {}
    for number, (first, *rest) in statements:
        keyword = first.lower()
        if keyword == "@data" and attributes and not rest:
            return list(attributes.values())
        if keyword == "@attribute" and len(rest) > 1:
            attribute = _read_attribute(number, _unquote(rest[0]), rest[1:])
            if attributes.setdefault(attribute.name, attribute) is not attribute:
                raise ValueError(f"Line {number} declares the attribute {attribute.name!r} a second time.")
        elif keyword not in ("@relation", "@inputs", "@input", "@outputs", "@output"):
            raise ValueError(f"Line {number} should be '@attribute NAME TYPE' or, after those, '@data'.")
    raise ValueError("The ARFF header does not end in a line '@data'.")


def _read_attribute(number: int, name: str, tokens: list[str]) -> _Attribute:
    if tokens[0] == "{" and tokens[-1] == "}":
        return _Attribute(name, "nominal", tuple(dict.fromkeys(map(_unquote, tokens[1:-1]))))
    kind = tokens[0].lower().partition("[")[0]  # a range may follow the type
    if kind in ("numeric", "real", "integer"):
        return _Attribute(name, "numeric")
    if kind == "string":
        return _Attribute(name, kind)
    if kind == "date":
        pattern = " ".join(map(_unquote, tokens[1:])) or "yyyy-MM-dd'T'HH:mm:ss"
        fields = re.sub(r"'(.*?)'|([a-zA-Z])\2*", lambda m: m[1] or _DATE_FIELDS.get(m[0], m[0]), pattern)
        return _Attribute(name, kind, date_format=fields)
    raise ValueError(f"Line {number}: {name!r} must be numeric, string, date or {{a list of values}}.")


def _read_row(number: int, tokens: list[str], zeros: list[Any]) -> list[Any]:
    if "{" in tokens[1:]:
        raise ValueError(f"Line {number} gives its row a weight in braces, which is not read. Remove it.")
    values = [None if token == "?" else _unquote(token) for token in tokens]
    if tokens[0] != "{":
        if len(values) != len(zeros):
            raise ValueError(f"Line {number} has {len(values)} values for {len(zeros)} attributes.")
        return values
    indices = tokens[1:-1:2]
    if (
        tokens[-1] != "}"
        or len(tokens) % 2
        or not all(i.isdecimal() and int(i) < len(zeros) for i in indices)
    ):
        raise ValueError(f"Line {number} should be {{INDEX VALUE, ...}}, with indices below {len(zeros)}.")
    row = zeros.copy()
    for index, value in zip(indices, values[2::2], strict=True):
        row[int(index)] = value
    return row


def _read_column(attribute: _Attribute, cells: Shaped[np.ndarray, " rows"], lines: list[int]) -> Any:
    if attribute.kind == "string":
        return pd.Categorical(cells)
    codes = {level: code for code, level in enumerate(attribute.levels)}
    parsers: dict[str, tuple[Any, Any, str]] = {
        "numeric": (float, np.nan, "a number"),
        "nominal": (codes.__getitem__, -1, "one of its declared values"),
        "date": (lambda cell: _read_date(cell, attribute.date_format), None, "a date in its format"),
    }
    parse, missing, expected = parsers[attribute.kind]
    values = []
    for line, cell in zip(lines, cells, strict=True):
        try:
            values.append(missing if cell is None else parse(cell))
        except (KeyError, ValueError, re.error):
            raise ValueError(f"Line {line}: {cell!r} under {attribute.name!r} is not {expected}.") from None
    if attribute.kind == "nominal":
        return pd.Categorical.from_codes(values, list(attribute.levels))
    return np.array(values, "datetime64[us]" if attribute.kind == "date" else np.float64)


def _read_date(cell: str, date_format: str) -> datetime:
    moment = datetime.strptime(cell, date_format)
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
