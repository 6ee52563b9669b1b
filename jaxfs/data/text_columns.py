"""Counts the distinct texts of a column, so that each is parsed only once, however long the column is."""

from collections.abc import Collection, Mapping
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from jaxfs.data.spelling import MISSING, MISSING_AMONG_NUMBERS, tidy

INSPECTED_TEXTS = 10_000  # This many distinct texts are enough to tell what most of a column holds.


class TextColumn(NamedTuple):
    """A column as its distinct texts.

    Attributes:
        codes: Each row's index into ``texts``, or -1 for an empty cell.
        counts: The number of rows that hold each text, without the texts that mean a missing value.
    """

    name: object
    codes: Int[np.ndarray, " rows"]
    texts: list[str]
    counts: dict[str, int]

    @classmethod
    def of(cls, column: pd.Series, decimal: str = ".", missing: Collection[str] = ()) -> Self:
        """Count a column's texts. Cells that are already numbers are written with this decimal mark."""
        codes, distinct = pd.factorize(column)
        texts = [_text(cell, decimal) for cell in distinct.tolist()]
        absent = MISSING | {spelling.lower() for spelling in missing}
        counts: dict[str, int] = {}
        for text, count in zip(texts, np.bincount(codes + 1)[1:].tolist(), strict=True):
            if text.lower() not in absent:
                counts[text] = counts.get(text, 0) + count
        return cls(column.name, codes, texts, counts)

    def measured(self) -> list[str]:
        """The texts that must all parse for the column to hold numbers or dates: those that cannot mean missing."""
        return [text for text in self.counts if text.lower() not in MISSING_AMONG_NUMBERS]

    def first_row(self, text: str) -> int:
        """The first row that holds this text, counting from 0."""
        return int(np.argmax(self.codes == self.texts.index(text)))

    def map(self, values: Mapping[str, float]) -> Float[np.ndarray, " rows"]:
        """The value of each row, which is NaN for a text that has none."""
        return np.array([*(values.get(text, np.nan) for text in self.texts), np.nan])[self.codes]


def _text(cell: object, decimal: str) -> str:
    if isinstance(cell, float):
        return str(cell).removesuffix(".0").replace(".", decimal)
    return tidy(str(cell))
