"""The options that resolve whatever is ambiguous in a file."""

from collections.abc import Sequence
from dataclasses import dataclass

from jaxfs._utils.options import check_choice, check_count
from jaxfs.data.targets import TASKS

Column = str | int


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The keyword options of ``read_table``, ``read_labelled`` and ``read_frame``.

    Whatever is left out is inferred from the file. If the file is ambiguous, the error names the option to pass.

    Attributes:
        encoding: The text's encoding, such as ``"cp1252"``.
        separator: The character between cells. ``" "`` stands for any run of spaces and tabs.
        decimal: The decimal mark, ``"."`` or ``","``.
        header_line: The line that names the columns, counting from 1, or 0 if there is none.
        missing: Further spellings of a missing value, such as ``["-999", "refused"]``.
        not_missing: Spellings that are real values in columns of words, such as ``["NA"]`` for North America.
        nominal: Columns to read as categories, whatever they hold. Their spellings are kept.
        day_first: Whether 01/02/2024 is the first of February.
        sheet: The name of a workbook's sheet, or of a MATLAB file's matrix.
        transpose: Whether each row is a feature, named in the first column. The header then holds the samples' ids.
        target: The column to predict. Its name shows which line is the header, and codes of classes keep their
            spelling.
        task: ``"regression"`` if the target holds quantities, so that 12.5 and 12.50 are never two classes, or
            ``"classification"`` if it holds classes, however many.
        parse_text: Whether to look for numbers and dates in columns of text. If not, they are categories.
    """

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header_line: int | None = None
    missing: Sequence[str] = ()
    not_missing: Sequence[str] = ()
    nominal: Sequence[Column] = ()
    day_first: bool | None = None
    sheet: str | None = None
    transpose: bool = False
    target: Column | None = None
    task: str = "auto"
    parse_text: bool = True

    def __post_init__(self) -> None:
        check_choice("task", self.task, ("auto", *TASKS))
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise ValueError(f"separator must be one character, such as ';', not {self.separator!r}.")
        if self.decimal is not None:
            check_choice("decimal", self.decimal, (".", ","))
        if self.header_line is not None:
            check_count("header_line", self.header_line, 0)
        for name in "missing", "not_missing":
            object.__setattr__(
                self, name, [str(spelling).strip() for spelling in as_list(getattr(self, name))]
            )
        if both := sorted(set(self.missing) & set(self.not_missing)):
            raise ValueError(f"{both[0]!r} is given as both missing and not missing.")
        object.__setattr__(self, "nominal", as_list(self.nominal))


def as_list(values: Sequence[Column] | Column) -> list[Column]:
    """Wrap a single value in a list, or copy a sequence into one."""
    return [values] if isinstance(values, str | int | float) else list(values)
