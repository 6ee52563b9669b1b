"""Compact forms of subsets, so that the candidates of a step on a wide table need not all be in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from jaxtyping import Bool, Int

Genes = Bool[np.ndarray, " genes"]
Batch = Bool[np.ndarray, "candidates genes"]


class Candidates(Protocol):
    """Subsets that can be built one slice at a time. A boolean matrix is the simplest example."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice, /) -> Batch: ...


@dataclass(frozen=True)
class Flips:
    """Subsets that each differ from a parent in one gene."""

    parents: Bool[np.ndarray, "parents genes"]
    parent_of: Int[np.ndarray, " candidates"]
    flipped: Int[np.ndarray, " candidates"]

    @classmethod
    def of(cls, parents: Sequence[Genes], flips: Sequence[Int[np.ndarray, " _"] | list[int]]) -> Self:
        """The subsets that result from flipping each of ``flips[i]`` in ``parents[i]``, in that order."""
        parent_of = np.repeat(np.arange(len(parents)), [len(each) for each in flips])
        return cls(np.stack(parents), parent_of, np.concatenate(flips))

    def __len__(self) -> int:
        return len(self.flipped)

    def __getitem__(self, rows: slice) -> Batch:
        batch = self.parents[self.parent_of[rows]]
        batch[np.arange(len(batch)), self.flipped[rows]] ^= True
        return batch

    def one(self, row: int | np.integer) -> Genes:
        return self[row : row + 1][0]


def to_number(genes: Genes) -> int:
    """The subset as a binary number whose lowest bit is gene 0."""
    return int.from_bytes(np.packbits(genes, bitorder="little").tobytes(), "little")


def from_numbers(numbers: Sequence[int], n_genes: int) -> Batch:
    """The subsets that these numbers stand for. It is the inverse of ``to_number``."""
    width = -(-n_genes // 8)
    packed = np.frombuffer(b"".join(number.to_bytes(width, "little") for number in numbers), np.uint8)
    return np.unpackbits(packed.reshape(-1, width), axis=1, count=n_genes, bitorder="little").view(bool)
