"""Reads what the lines around a header declare: column types, Orange's flags and GEO's sample characteristics."""

import re
from collections.abc import Iterable, Sequence

GEO_BEGIN, GEO_END = "!series_matrix_table_begin", "!series_matrix_table_end"

_NOMINAL_TYPE = re.compile(r"d|discrete|categor(y|ical)|nominal|factor|fct")
_OTHER_TYPE = re.compile(
    r"[cst]|continuous|num(ber|eric)?|u?int(eger|\d*)|float\d*|double|dbl|real|str(ing)?|text|object|ordinal"
    r"|chr|char(acter)?|bool(ean)?|logical|lgl|binary|date|time|datetime.*|#q2:types"
)
_FLAG = re.compile(r"c|class|m|meta|i|ignore|w|weight|\S+=\S*")


class Header(list[str]):
    """The header's cells, with what the lines around it declare about the columns, by their positions.

    Attributes:
        below: The lines between the header and the data.
        targets: The class columns.
        nominal: The columns of categories.
        ignored: The columns that are not features.
        characteristics: GEO's facts about each sample, such as its diagnosis, by name and then by position.
    """

    def __init__(self, cells: Iterable[str] = ()) -> None:
        super().__init__(cells)
        self.below: list[list[str]] = []
        self.targets: list[int] = []
        self.nominal: list[int] = []
        self.ignored: list[int] = []
        self.characteristics: dict[str, dict[int, str]] = {}

    def declare_types(self, cells: Sequence[str]) -> None:
        self.nominal = [
            position
            for position, cell in enumerate(cells)
            if _NOMINAL_TYPE.fullmatch(_bare(cell)) or _lists_levels(cell)
        ]

    def declare_flags(self, cells: Sequence[str]) -> None:
        for position, cell in enumerate(cells):
            flags = {flag for flag in cell.lower().split() if "=" not in flag}
            if flags:
                (self.targets if flags & {"c", "class"} else self.ignored).append(position)

    def declare_characteristics(self, cells: Sequence[str]) -> None:
        """Record a GEO line with cells such as ``tissue: liver``. The key may differ from cell to cell."""
        if cells[0].startswith("!Sample_characteristics"):
            for position, cell in enumerate(cells):
                key, colon, value = cell.partition(":")
                if colon:
                    self.characteristics.setdefault(key.strip(), {})[position] = value.strip()


def are_types(cells: Sequence[str], above_flags: bool) -> bool:
    """Whether the cells name types. If a row of flags follows, a cell may list levels instead, as in Orange."""
    named = [cell for cell in cells if cell and not (above_flags and _lists_levels(cell))]
    return (above_flags or 2 * len(named) > len(cells)) and all(
        _NOMINAL_TYPE.fullmatch(_bare(cell)) or _OTHER_TYPE.fullmatch(_bare(cell)) for cell in named
    )


def are_flags(cells: Sequence[str]) -> bool:
    """Whether the cells are all empty or are Orange's flags, such as "class" and "meta"."""
    return all(_FLAG.fullmatch(flag) for cell in cells for flag in cell.lower().split())


def _bare(cell: str) -> str:
    return cell.lower().strip("<>")


def _lists_levels(cell: str) -> bool:
    return " " in cell
