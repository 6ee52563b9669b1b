"""Finds the selected columns in another file.

A column with a unique heading is found by that heading. A name that a reader made up, for a column with no
heading (x0, x1) or a repeated one (a.1), only records a position. That position can be trusted only if the
file has the same columns as the original, or has the features and nothing else.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from jaxfs._utils.text import listed
from jaxfs.data.readers.names import find_column, heading_of, plain_numeral
from jaxfs.data.readers.options import Column

_NAMELESS = re.compile(r"x\d+")
_REPEAT = re.compile(r"(.*)\.\d+")


class Origin(NamedTuple):
    """The table that a selection was made on. ``None`` stands for what is not known.

    Attributes:
        features: The names of its features, in their order.
        n_columns: How many columns its file had, including the target and those set aside.
        has_header: Whether its file had a header.
    """

    features: Sequence[str]
    n_columns: int | None = None
    has_header: bool | None = None


def match_columns(
    selected: Sequence[str],
    keep: Sequence[Column],
    origin: Origin,
    names: Sequence[str],
    headings: Sequence[str],
    n_blank: int,
    notices: list[str],
) -> dict[int, str]:
    """Map the position of each selected or kept column, in order, to the name that a copy should give it.

    Args:
        names: The file's columns, as a reader names them.
        headings: The cells of its header, which are empty if it has none.
        n_blank: How many nameless, empty columns are at its end. Each may be real, or due to an extra separator.
    """
    pairs = zip(headings, names, strict=True)
    headings = [heading if heading == name else heading_of(heading) for heading, name in pairs]
    kept = {names.index(find_column(names, column, "keep")) for column in keep}
    if not any(headings) and (origin.has_header or not all(map(_NAMELESS.fullmatch, selected))):
        raise ValueError(
            f"It has no header, so it lacks the selected columns {listed(selected)}. "
            "Add their names, or pass header_line= if it has one."
        )
    respelt = _respelt_numerals(origin.features, headings)
    names, headings = ([respelt.get(name, name) for name in each] for each in (names, headings))
    if example := next((heading for heading, name in respelt.items() if name in selected), None):
        notices.append(
            f"Matched numeric headings by their values, such as {example!r} to {respelt[example]!r}."
        )
    widths = sorted({len(names), len(names) - n_blank})
    matches = [_match(selected, origin, names[:width], headings[:width], kept) for width in widths]
    whole = [positions for positions in matches if len(positions) == len(selected)]
    if not whole or whole[0] != whole[-1]:
        lost = [
            name for name in selected if len({positions.get(name) for positions in matches} - {None}) != 1
        ]
        raise _mismatch(lost or list(selected), origin, names, headings)
    chosen = {position: name for name, position in whole[0].items()}
    if moved := [position for position, name in chosen.items() if names[position] != name]:
        notices.append(
            f"Matched the features by their order, so {chosen[moved[0]]!r} is this file's column {moved[0]}, from 0."
        )
    for position in kept.difference(chosen):
        chosen[position] = f"kept {names[position]}" if names[position] in whole[0] else names[position]
    return dict(sorted(chosen.items()))


def _respelt_numerals(features: Sequence[str], headings: Sequence[str]) -> dict[str, str]:
    """Map each numeric heading to the feature of equal value, such as 1106 to 1106.0, if only one matches."""
    ours, theirs = ({name: plain_numeral(name) for name in each} for each in (features, headings))
    counts = Counter([*ours.values(), *map(theirs.__getitem__, headings)])
    shared = set(ours.values()).intersection(theirs.values())
    feature_of = {
        numeral: name for name, numeral in ours.items() if numeral in shared and counts[numeral] == 2
    }
    return {
        heading: feature_of[numeral]
        for heading, numeral in theirs.items()
        if numeral in feature_of and heading not in ours
    }


def _match(
    selected: Sequence[str], origin: Origin, names: Sequence[str], headings: Sequence[str], kept: set[int]
) -> dict[str, int]:
    """The positions of those selected columns that can be identified with certainty."""
    positions = {name: position for position, name in enumerate(names)}
    has_every_feature = all(name in positions for name in origin.features)
    # A header may number its columns in a way of its own, such as from x1 where the features count from x0.
    is_renumbered = not (origin.has_header or has_every_feature) and any(
        map(_NAMELESS.fullmatch, set(headings).difference(origin.features))
    )
    found = _by_heading(origin.features, names, headings, kept, is_renumbered)
    if has_every_feature and len(names) == origin.n_columns:
        return {
            name: positions[name] for name in selected if found.get(name, positions[name]) == positions[name]
        }
    return {name: found[name] for name in selected if name in found}


def _by_heading(
    features: Sequence[str],
    names: Sequence[str],
    headings: Sequence[str],
    kept: set[int],
    is_renumbered: bool,
) -> dict[str, int]:
    """Pair the features that share a heading with the columns that have it, in order, if their numbers agree."""
    columns, groups, known = defaultdict(list), defaultdict(list), set(features)
    for position, heading in enumerate(headings):
        columns[heading].append(position)
    for name in features:
        is_heading = name in columns and not (is_renumbered and _NAMELESS.fullmatch(name))
        groups[name if is_heading else _presumed_heading(name, known)].append(name)
    found: dict[str, int] = {}
    for heading, group in groups.items():
        candidates = columns[heading]
        if len(candidates) > len(group):
            candidates = [position for position in candidates if position not in kept]
        # Beside named columns, a nameless one is as likely to be an index as a feature.
        is_clear = heading or (len(groups) == 1 and not any(headings) and _are_in_order(group, names))
        if is_clear and len(candidates) == len(group):
            found.update(zip(group, candidates, strict=True))
    return found


def _presumed_heading(name: str, features: set[str]) -> str:
    """The heading that a reader would have made this name from: none for x3, and "a" for a.1."""
    if _NAMELESS.fullmatch(name):
        return ""
    repeat = _REPEAT.fullmatch(name)
    return repeat[1] if repeat and {repeat[1], f"{repeat[1]}.1"} <= features else name


def _are_in_order(features: Sequence[str], names: Sequence[str]) -> bool:
    """Whether the nameless features are in ascending order, and the file's nameless columns are consecutive."""
    numbers, positions = ([int(name[1:]) for name in each] for each in (features, names))
    return (
        numbers == sorted(numbers) and bool(positions) and positions[-1] - positions[0] == len(positions) - 1
    )


def _mismatch(lost: list[str], origin: Origin, names: Sequence[str], headings: Sequence[str]) -> ValueError:
    if any(headings) and (absent := sorted(set(lost).difference(names))):
        return ValueError(f"It lacks the selected columns {listed(absent)}. Its own are {listed(names)}.")
    same = f"the same {origin.n_columns:,} columns as the original, or " if origin.n_columns else ""
    return ValueError(
        f"The selected columns {listed(lost)} are known only by their places, which its {len(names):,} columns "
        f"leave in doubt. Give it {same}the {len(origin.features):,} features alone, with keep= naming any others."
    )
