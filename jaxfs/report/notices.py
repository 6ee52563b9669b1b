"""Sorts a report's notices by what the reader should do with them, and says each thing once."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

from jaxfs.report.markup import bullets, tag

_IN_FOLDS = re.compile(r"^In \d+ of \d+ folds[^:]*: ")
_WARNINGS = "Predicts the ", "May identify groups"  # Either can make every score on the page too good.
_SET_ASIDE = "Set aside", "Left out", "Excluded"
_SAMPLED = re.compile(r"Sampled rows|The table is sparse|.* trained and scored on samples")
# The folds make these findings again, with their own counts and columns. A result's own are the ones that matter.
_REPEATED = re.compile("Set aside as constant|Exact copies|Sampled rows|The table is sparse")
_COPIES = re.compile(r"[\d,]+ of [\d,]+ rows equal an earlier row: no outer fold")


@dataclass(frozen=True)
class Notices:
    """Notices in three kinds: warnings of a leak, what was set aside, and the rest."""

    warnings: list[str]
    set_aside: list[str]
    others: list[str]

    @classmethod
    def of(cls, own: Iterable[str] | None, from_folds: Iterable[str] = ()) -> Self:
        """Merge a result's notices, if there is a result, with those of an assessment."""
        merged = list(own or ())
        has_copies = any(each.startswith("Exact copies") for each in merged)
        for notice in from_folds:
            finding = _finding(notice)
            is_repeat = (own is not None and _REPEATED.match(finding)) or (
                has_copies and _COPIES.match(finding)
            )
            if not (is_repeat or finding in merged):
                merged.append(notice)
        merged = list(dict.fromkeys(merged))
        warnings, set_aside = (
            [each for each in merged if _finding(each).startswith(starts)]
            for starts in (_WARNINGS, _SET_ASIDE)
        )
        return cls(warnings, set_aside, [each for each in merged if each not in warnings + set_aside])

    @property
    def sampling(self) -> list[str]:
        """Those that say where only a part of the table was used."""
        return [each for each in self.others if _SAMPLED.match(_finding(each))]

    def alerts(self) -> Iterator[str]:
        """The warnings as markup, which belongs beside the answer."""
        return (tag("p", each, "warning") for each in self.warnings)

    def sections(self) -> Iterator[str]:
        """The other notices as markup."""
        yield from bullets("What was set aside", self.set_aside)
        yield from bullets("Notices", self.others)


def _finding(notice: str) -> str:
    return _IN_FOLDS.sub("", notice)
