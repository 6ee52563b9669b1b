"""The formats that jaxfs reads or refuses, and how a file's content tells them apart."""

import re
import zipfile
from collections.abc import Callable, Iterable
from itertools import accumulate
from pathlib import Path
from typing import IO, NamedTuple

from jaxfs.data.limits import check_file
from jaxfs.data.readers.arff import is_arff, read_arff
from jaxfs.data.readers.columns import Contents
from jaxfs.data.readers.delimited import read_delimited
from jaxfs.data.readers.libsvm import is_libsvm, read_libsvm
from jaxfs.data.readers.matlab import read_matlab
from jaxfs.data.readers.options import ReadOptions
from jaxfs.data.readers.parquet import read_parquet
from jaxfs.data.readers.source import (
    check_text,
    detect_encoding,
    is_gzipped,
    open_bytes,
    open_text,
    read_chunks,
)
from jaxfs.data.readers.stata import read_stata
from jaxfs.data.readers.workbook import read_workbook


class BinaryFormat(NamedTuple):
    """A format that is recognised by its first bytes.

    Attributes:
        name: What messages call the format.
        signature: A regular expression that the first bytes match.
        read: Takes the open file, the options, and a list to add notices to.
    """

    name: str
    signature: bytes
    read: Callable[[IO[bytes], ReadOptions, list[str]], Contents]


class TextFormat(NamedTuple):
    """A format that is recognised by its first lines.

    Attributes:
        name: What messages call the format.
        matches: Takes the lines and the options, and says whether the file is in this format.
        read: Takes the path, the encoding, the options, and a list to add notices to.
    """

    name: str
    matches: Callable[[Iterable[str], ReadOptions], bool]
    read: Callable[[Path, str, ReadOptions, list[str]], Contents]


_ZIP = b"PK\x03\x04"
_SIGNATURE_BYTES = 512
_TEXT_START = rb"(?i)(\xef\xbb\xbf)?\s*"
_CONVERT, _UNPACK = "Save its table as CSV or Parquet.", "Unpack it, and name the table that it holds."

_BINARY_FORMATS = [
    BinaryFormat("Excel", _ZIP, read_workbook),
    BinaryFormat("Parquet", rb"PAR1[^ -~]", read_parquet),
    BinaryFormat("MATLAB", rb".{124}(\x00\x01IM|\x01\x00MI)", read_matlab),
    BinaryFormat("Stata", rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01", read_stata),
]
_TEXT_FORMATS = [
    TextFormat("ARFF", is_arff, read_arff),
    TextFormat("LIBSVM", is_libsvm, read_libsvm),
]
# Any text that no other format matches is read as CSV or the like.
_DELIMITED = TextFormat("text", lambda lines, options: True, read_delimited)

# Each entry holds a signature, a name and advice. These are tried before the formats above.
_REFUSED = [
    (
        rb"\xd0\xcf\x11\xe0",
        "an old Excel workbook (.xls) or a password-protected one",
        "Save it as .xlsx or CSV.",
    ),
    (rb"MATLAB 7\.3", "a MATLAB 7.3 (HDF5) file", "Save it again with MATLAB's option -v7."),
    (rb"\x89HDF\r\n", "an HDF5 file", _CONVERT),
    (rb"CDF[\x01\x02\x05]", "a NetCDF file", _CONVERT),
    (rb"\$FL[23]@\(#\)", "an SPSS file", _CONVERT),
    (rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}", "a SAS file", _CONVERT),
    (rb"RD[ABX][23]\n|X\n\x00\x00\x00[\x02\x03]", "an R data file (.RData or .rds)", _CONVERT),
    (rb"ARROW1\x00|FEA1\x00", "a Feather (Arrow) file", _CONVERT),
    (rb"ORC[\x00-\x08\x0b-\x0c\x0e-\x1f]", "an ORC file", _CONVERT),
    (rb"Obj\x01", "an Avro file", _CONVERT),
    (rb"\x93NUMPY", "a NumPy file (.npy)", _CONVERT),
    (rb"\x80[\x02-\x05]", "a Python pickle", _CONVERT),
    (rb"SQLite format 3\x00", "an SQLite database", _CONVERT),
    (rb"\x6c\x1b\x01", "a PLINK .bed file", "Export it with PLINK's --recode A."),
    (rb"%%MatrixMarket", "a Matrix Market file", _CONVERT),
    (rb"%PDF-", "a PDF document", _CONVERT),
    (rb"\x89PNG\r\n|\xff\xd8\xff", "an image", _CONVERT),
    (_TEXT_START + rb'(\[\s*)*(\{\s*"([^"\\]|\\.)*"\s*:|\[\s*\[\s*[-\d"])', "a JSON file", _CONVERT),
    (_TEXT_START + rb"<(!doctype html|html|table)[\s>]", "an HTML page", _CONVERT),
    (_TEXT_START + rb"<\?xml\s", "an XML file", _CONVERT),
    (rb"version https://git-lfs", "a Git LFS pointer", "Fetch the file itself with 'git lfs pull'."),
    (rb"BZh\d1AY&SY", "a bzip2 (.bz2) archive", _UNPACK),
    (rb"\xfd7zXZ\x00", "an xz archive", _UNPACK),
    (rb"\x28\xb5\x2f\xfd", "a Zstandard (.zst) archive", _UNPACK),
    (rb"7z\xbc\xaf", "a 7-Zip archive", _UNPACK),
    (rb"Rar!\x1a", "a RAR archive", _UNPACK),
    (rb".{257}ustar[\x00 ][0 ]", "a tar archive", _UNPACK),
    (rb"\x1f\x8b", "a file that was gzipped twice", _UNPACK),
]
# Zip archives are told apart by the name of a member.
_REFUSED_ZIPS = [
    (r"content\.xml", "an OpenDocument file (.ods)", "Save it as .xlsx or CSV."),
    (r"xl/workbook\.bin", "a binary Excel workbook (.xlsb)", "Save it as .xlsx or CSV."),
    (r"word/document\.xml", "a Word document", _CONVERT),
    (r"Index/Document\.iwa", "an Apple Numbers file", "Save it as .xlsx or CSV."),
    (r".*\.npy", "a NumPy file (.npz)", _CONVERT),
]


def find_format(
    path: Path, options: ReadOptions, notices: list[str]
) -> tuple[BinaryFormat | TextFormat, str]:
    """Return the file's format and, if it is text, its encoding. Refuse a file that unpacks past the limits."""
    with open_bytes(path) as binary:
        start = binary.read(_SIGNATURE_BYTES)
    for signature, name, advice in _REFUSED:
        if re.match(signature, start, re.DOTALL):
            raise _refusal(name, advice)
    for binary_format in _BINARY_FORMATS:
        if re.match(binary_format.signature, start, re.DOTALL):
            _check_unpacked_size(path)
            if binary_format.name == "Excel":
                _check_is_workbook(path)
            return binary_format, ""
    if options.encoding:
        check_text(path)
    encoding = options.encoding or detect_encoding(path)
    if not options.encoding and not encoding.startswith(("ascii", "utf")):
        notices.append(f"Guessed that the text is in {encoding}. If letters look wrong, pass encoding=.")
    for text_format in _TEXT_FORMATS:
        with open_text(path, encoding) as lines:
            if text_format.matches(lines, options):
                return text_format, encoding
    return _DELIMITED, encoding


def _refusal(name: str, advice: str) -> ValueError:
    return ValueError(f"This is {name}, which jaxfs does not read. {advice}")


def _check_unpacked_size(path: Path) -> None:
    if is_gzipped(path):
        for n_bytes in accumulate(map(len, read_chunks(path))):
            check_file(0, 0, n_bytes)


def _check_is_workbook(path: Path) -> None:
    with open_bytes(path) as binary, zipfile.ZipFile(binary) as archive:
        members = archive.infolist()
    for pattern, name, advice in _REFUSED_ZIPS:
        if any(re.fullmatch(pattern, member.filename) for member in members):
            raise _refusal(name, advice)
    if not any(member.filename.startswith("xl/") for member in members):
        raise _refusal("a zip archive", _UNPACK)
    # Reading a sheet holds its XML in memory, and about as much again for the cells' objects.
    check_file(0, 0, 2 * sum(member.file_size for member in members))
