"""Stata's .dta files."""

import re
from typing import IO, Literal

import pandas as pd

from jaxfs.data.limits import check_file
from jaxfs.data.readers.damage import parsing

_TAGGED_HEADER = re.compile(rb"<byteorder>(.)SF</byteorder><K>(..|.{4})</K><N>(.{4}|.{8})</N>", re.DOTALL)
_HEADER_BYTES = 128


def read_stata(stream: IO[bytes]) -> pd.DataFrame:
    """Numbers, dates, and text cells. A value that has a label becomes that label."""
    check_file(*_stated_shape(stream.read(_HEADER_BYTES)))
    stream.seek(0)
    with parsing("a Stata file"):
        frame = pd.read_stata(stream, preserve_dtypes=False)
    return frame.astype(dict.fromkeys(frame.select_dtypes("category"), object))


def _stated_shape(header: bytes) -> tuple[int, int]:
    """pandas tells the numbers of rows and columns only by reading them all."""
    tagged = _TAGGED_HEADER.search(header)
    mark, n_columns, n_rows = tagged.groups() if tagged else (header[1:2], header[4:6], header[6:10])
    if header.startswith(b"<") and not tagged:
        raise ValueError("The header of this Stata file is damaged.")
    order: Literal["big", "little"] = "big" if mark in (b"M", b"\x01") else "little"
    return int.from_bytes(n_rows, order), int.from_bytes(n_columns, order)
