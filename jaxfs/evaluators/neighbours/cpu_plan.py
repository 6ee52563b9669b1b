"""Plans the distances of a group of masks, so that what several of them share is summed once.

A plan is a list of steps. Each sums a *part* of some masks, and adds it to a *slot* of earlier sums. The group
is halved again and again, and the features that a whole half holds go to a slot that its masks start from. So a
forward step costs one feature a candidate, and a backward step a few. Eight wide masks with little in common
still share, since their features fall into 255 patterns, and each pattern is summed once for all its masks.

Nothing is ever subtracted, so no order of summing loses more than a rounding for each addition.
"""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Int, UInt32, UInt64

from jaxfs._utils.jit import allocating, inlined, loop
from jaxfs._utils.scratch import empty
from jaxfs.evaluators.neighbours.cpu_layout import PART, Layout, Selection
from jaxfs.evaluators.neighbours.table import EXACT_BELOW, Kind

_LEVELS = 7
MAX_MASKS = 2 ** (_LEVELS - 1)  # of a group: one bit each in a pattern
FAN = 8  # masks whose patterns are told apart
MAX_SLOTS = _LEVELS + FAN

NO_SLOT, OWN_SLOT = np.intp(-1), np.intp(-2)
_NONE: Any = np.intp(0)  # Numba compiles a function anew for each plain integer that it is called with
SOURCE, TARGETS = 4, 5  # columns of a step, after the four bounds of its three kinds of features


class Sharing(NamedTuple):
    """How far masks may share.

    Attributes:
        slot_cost: Reading or writing a slot costs as much as this many features.
    """

    group_size: int
    n_slots: int
    slot_cost: int


class Plan(NamedTuple):
    """A step writes its part plus its ``SOURCE`` slot to each slot whose bit is set in its ``TARGETS``.

    Attributes:
        used: The features that any mask holds, by kind.
        patterns: Which masks hold each, a bit a mask.
        features: The steps' parts, one after another.
        ends: Mask ``i`` needs the steps from ``ends[i]`` to ``ends[i + 1]``. The last has no target, as it
            gives the mask's distances.
    """

    used: UInt32[np.ndarray, " used"]
    patterns: UInt64[np.ndarray, " used"]
    sizes: Int[np.ndarray, " masks"]
    features: UInt32[np.ndarray, " terms"]
    steps: Int[np.ndarray, "steps 6"]
    ends: Int[np.ndarray, " masks+1"]


@allocating
def make_plan(
    kinds: Int[np.ndarray, " features"], masks: Bool[np.ndarray, "masks features"], sharing: Sharing
) -> Plan:
    n_masks = len(masks)
    used, patterns, sizes = _find_patterns(kinds, masks)
    room = 1  # branch-free loops write one past the end
    for size in sizes:
        room += size
    features = empty(room, np.uint32)
    steps = empty((room // PART + 4 * n_masks + min(room, 2**FAN * n_masks), 6), np.intp)
    ends, sources = empty(n_masks + 1, np.intp), empty(_LEVELS + 1, np.intp)
    ends[0], sources[:] = 0, NO_SLOT
    # The features that some mask still lacks, and which masks.
    left, unsummed = empty(len(used), np.uint32), empty(len(used), np.uint64)
    for index in range(len(used)):
        left[index], unsummed[index] = used[index], patterns[index]
    n_steps = n_terms = fanned_until = fan_slot = _NONE

    for mask in range(n_masks):
        for level in range(_LEVELS - 1, -1, -1):
            count = min(1 << level, n_masks - mask)
            if mask % (1 << level) or mask < fanned_until:
                continue
            span = ~np.uint64(0) >> np.uint64(64 - count) << np.uint64(mask)
            source = sources[level] = sources[level + 1]
            n_common, n_any = _count(unsummed, span)
            repays = n_common * (count - 1) > sharing.slot_cost * (count + 1) and source + 2 < sharing.n_slots
            if repays or (level == 0 and sizes[mask] > PART):
                n_left = _take(left, unsummed, span, features[n_terms:])
                n_steps = _add_steps(
                    kinds, features, n_terms, n_common, source, 1 << source + 1, steps, n_steps
                )
                left, unsummed, n_terms = left[:n_left], unsummed[:n_left], n_terms + n_common
                source = sources[level] = source + 1
                n_any -= n_common
            fans = 2 < count <= FAN and n_any > sharing.slot_cost * 2**count * 2
            if fans and source + count < sharing.n_slots:
                fanned_until, fan_slot = mask + count, source + 1
                everyone = 2**count - 1 << fan_slot
                n_steps = _add_steps(kinds, features, n_terms, _NONE, source, everyone, steps, n_steps)
                counts = _sort_by_pattern(left, unsummed, span, mask, features[n_terms:])
                for pattern in range(1, len(counts)):
                    size = counts[pattern]
                    if size:
                        targets = pattern << fan_slot
                        n_steps = _add_steps(
                            kinds, features, n_terms, size, OWN_SLOT, targets, steps, n_steps
                        )
                        n_terms += size

        source, size = sources[0], _NONE
        if mask < fanned_until:
            source, fan_slot = fan_slot, fan_slot + 1
        else:
            span = np.uint64(1) << np.uint64(mask)
            size = _count(unsummed, span)[0]
            n_left = _take(left, unsummed, span, features[n_terms:])
            left, unsummed = left[:n_left], unsummed[:n_left]
        n_steps = ends[mask + 1] = _add_steps(kinds, features, n_terms, size, source, _NONE, steps, n_steps)
        n_terms += size
    return Plan(used, patterns, sizes, features, steps, ends)


@allocating
def plan_alone(kinds: Int[np.ndarray, " features"], mask: Bool[np.ndarray, " features"]) -> Plan:
    """What ``make_plan`` gives for one mask, in a fraction of the code to compile."""
    features, counts = empty(len(kinds) + 1, np.uint32), empty(3, np.intp)
    size = n_steps = first = _NONE
    for kind in range(3):
        for feature in range(len(kinds)):
            if mask[feature] and kinds[feature] == kind:
                features[size], size = feature, size + 1
    steps, patterns, source = empty((size // PART + 2, 6), np.intp), empty(size, np.uint64), NO_SLOT
    for index in range(size):
        patterns[index] = 1
    if size > PART:
        n_steps = _add_steps(kinds, features, first, size, source, _NONE + 1, steps, n_steps)
        first, source = size, source + 1
    n_steps = _add_steps(kinds, features, first, size - first, source, _NONE, steps, n_steps)
    counts[0], counts[1], counts[2] = size, 0, n_steps
    return Plan(features[:size], patterns, counts[:1], features, steps, counts[1:])


@inlined
def part_of(plan: Plan, step: int) -> Selection:
    features, bounds = plan.features, plan.steps[step]
    return Selection(
        features[bounds[0] : bounds[1]],
        features[bounds[1] : bounds[2]],
        features[bounds[2] : bounds[3]],
    )


@loop
def select(
    layout: Layout, plan: Plan, mask: int, features: UInt32[np.ndarray, " features+1"]
) -> tuple[Selection, float]:
    """All of a mask's features, written to ``features``, and the distance below which their sums are exact."""
    size = n_numeric = n_ungapped = 0
    whole = True
    for index in range(len(plan.used)):
        feature, held = plan.used[index], int(plan.patterns[index] >> np.uint64(mask) & np.uint64(1) != 0)
        features[size] = feature
        size += held
        n_numeric += held * (layout.kinds[feature] == Kind.NUMERIC)
        n_ungapped += held * (layout.kinds[feature] != Kind.GAPPY)
        whole &= layout.whole[feature] | (held == 0)
    selection = Selection(features[:n_numeric], features[n_numeric:n_ungapped], features[n_ungapped:size])
    return selection, EXACT_BELOW * float(layout.unit) * whole


@allocating
def _find_patterns(
    kinds: Int[np.ndarray, " features"], masks: Bool[np.ndarray, "masks features"]
) -> tuple[UInt32[np.ndarray, " used"], UInt64[np.ndarray, " used"], Int[np.ndarray, " masks"]]:
    held = empty(len(kinds), np.uint8)
    held[:] = 0
    for mask in range(len(masks)):
        for feature in range(len(kinds)):
            held[feature] |= masks[mask, feature]
    used, n_used = empty(len(kinds), np.uint32), 0
    for kind in range(3):
        for feature in range(len(kinds)):
            if held[feature] and kinds[feature] == kind:
                used[n_used], n_used = feature, n_used + 1
    patterns, sizes = empty(n_used, np.uint64), empty(len(masks), np.intp)
    patterns[:] = 0
    for mask in range(len(masks)):
        size = 0
        for index in range(n_used):
            bit = masks[mask, used[index]]
            patterns[index] |= np.uint64(bit) << np.uint64(mask)
            size += bit
        sizes[mask] = size
    return used[:n_used], patterns, sizes


@loop
def _count(unsummed: UInt64[np.ndarray, " left"], span: np.uint64) -> tuple[int, int]:
    """How many features all of these masks lack, and how many any does."""
    n_common = n_any = 0
    for index in range(len(unsummed)):
        n_common += unsummed[index] & span == span
        n_any += unsummed[index] & span != 0
    return n_common, n_any


@loop
def _take(
    left: UInt32[np.ndarray, " left"],
    unsummed: UInt64[np.ndarray, " left"],
    span: np.uint64,
    taken: UInt32[np.ndarray, " room"],
) -> int:
    """Write out the features that all of these masks lack. Those that others lack close up, and are counted."""
    n_left = n_taken = 0
    for index in range(len(left)):
        feature, pattern = left[index], unsummed[index]
        common = pattern & span == span
        taken[n_taken] = feature
        n_taken += common
        pattern ^= span * np.uint64(common)
        left[n_left], unsummed[n_left] = feature, pattern
        n_left += pattern != 0
    return n_left


@allocating
def _sort_by_pattern(
    left: UInt32[np.ndarray, " left"],
    unsummed: UInt64[np.ndarray, " left"],
    span: np.uint64,
    first: int,
    taken: UInt32[np.ndarray, " room"],
) -> Int[np.ndarray, " patterns"]:
    """Write out the features that any of these masks lack, in order of pattern. Returns each pattern's count."""
    counts, places = empty(2**FAN, np.intp), empty(2**FAN, np.intp)
    counts[:] = places[1] = 0
    for index in range(len(left)):
        counts[(unsummed[index] & span) >> np.uint64(first)] += 1
    for pattern in range(2, len(counts)):
        places[pattern] = places[pattern - 1] + counts[pattern - 1]
    for index in range(len(left)):
        own = np.intp((unsummed[index] & span) >> np.uint64(first))
        if own:
            taken[places[own]] = left[index]
            places[own] += 1
    return counts


@loop
def _add_steps(
    kinds: Int[np.ndarray, " features"],
    features: UInt32[np.ndarray, " terms"],
    first: int,
    size: int,
    source: int,
    targets: int,
    steps: Int[np.ndarray, "steps 6"],
    n_steps: int,
) -> int:
    """Append the steps, one at least, that sum these features. Returns the new number of steps."""
    for start in range(first, first + max(size, 1), PART):
        stop, n_numeric, n_gappy = min(start + PART, first + size), 0, 0
        for index in range(start, stop):
            n_numeric += kinds[features[index]] == Kind.NUMERIC
            n_gappy += kinds[features[index]] == Kind.GAPPY
        step = steps[n_steps]
        step[0], step[1], step[2], step[3] = start, start + n_numeric, stop - n_gappy, stop
        step[SOURCE], step[TARGETS] = source if start == first else OWN_SLOT, targets
        n_steps += 1
    return n_steps
