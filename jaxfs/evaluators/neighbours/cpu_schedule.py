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
from jaxfs.evaluators.neighbours.cpu_layout import PART_SIZE, FeaturesByKind, Layout
from jaxfs.evaluators.neighbours.scaled_fold import EXACT_BELOW, Kind

_LEVELS = 7
MAX_MASKS = 2 ** (_LEVELS - 1)  # of a group: one bit each in a pattern
MAX_FAN_OUT = 8  # masks whose patterns are told apart
MAX_SLOTS = _LEVELS + MAX_FAN_OUT

NO_SLOT, OWN_SLOT = np.intp(-1), np.intp(-2)
_ZERO: Any = np.intp(0)  # Numba compiles a function anew for each plain integer that it is called with
SOURCE, TARGETS = 4, 5  # columns of a step, after the four bounds of its three kinds of features


class SharingLimits(NamedTuple):
    """How far masks may share.

    Attributes:
        slot_cost: Reading or writing a slot costs as much as this many features.
    """

    group_size: int
    n_slots: int
    slot_cost: int


class SumSchedule(NamedTuple):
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
def make_schedule(
    kinds: Int[np.ndarray, " features"], masks: Bool[np.ndarray, "masks features"], sharing: SharingLimits
) -> SumSchedule:
    n_masks = len(masks)
    used, patterns, sizes = _find_patterns(kinds, masks)
    capacity = 1  # branch-free loops write one past the end
    for size in sizes:
        capacity += size
    features = empty(capacity, np.uint32)
    steps = empty((capacity // PART_SIZE + 4 * n_masks + min(capacity, 2**MAX_FAN_OUT * n_masks), 6), np.intp)
    ends, sources = empty(n_masks + 1, np.intp), empty(_LEVELS + 1, np.intp)
    ends[0], sources[:] = 0, NO_SLOT
    # The features that some mask still lacks, and which masks.
    pending, unsummed = empty(len(used), np.uint32), empty(len(used), np.uint64)
    for index in range(len(used)):
        pending[index], unsummed[index] = used[index], patterns[index]
    n_steps = n_terms = fan_out_stop = fan_out_slot = _ZERO

    for mask in range(n_masks):
        for level in range(_LEVELS - 1, -1, -1):
            count = min(1 << level, n_masks - mask)
            if mask % (1 << level) or mask < fan_out_stop:
                continue
            span = ~np.uint64(0) >> np.uint64(64 - count) << np.uint64(mask)
            source = sources[level] = sources[level + 1]
            n_common, n_any = _count_pending(unsummed, span)
            worth_sharing = (
                n_common * (count - 1) > sharing.slot_cost * (count + 1) and source + 2 < sharing.n_slots
            )
            if worth_sharing or (level == 0 and sizes[mask] > PART_SIZE):
                n_pending = _take_common(pending, unsummed, span, features[n_terms:])
                n_steps = _add_steps(
                    kinds, features, n_terms, n_common, source, 1 << source + 1, steps, n_steps
                )
                pending, unsummed, n_terms = pending[:n_pending], unsummed[:n_pending], n_terms + n_common
                source = sources[level] = source + 1
                n_any -= n_common
            fans_out = 2 < count <= MAX_FAN_OUT and n_any > sharing.slot_cost * 2**count * 2
            if fans_out and source + count < sharing.n_slots:
                fan_out_stop, fan_out_slot = mask + count, source + 1
                all_slots = 2**count - 1 << fan_out_slot
                n_steps = _add_steps(kinds, features, n_terms, _ZERO, source, all_slots, steps, n_steps)
                counts = _sort_by_pattern(pending, unsummed, span, mask, features[n_terms:])
                for pattern in range(1, len(counts)):
                    size = counts[pattern]
                    if size:
                        targets = pattern << fan_out_slot
                        n_steps = _add_steps(
                            kinds, features, n_terms, size, OWN_SLOT, targets, steps, n_steps
                        )
                        n_terms += size

        source, size = sources[0], _ZERO
        if mask < fan_out_stop:
            source, fan_out_slot = fan_out_slot, fan_out_slot + 1
        else:
            span = np.uint64(1) << np.uint64(mask)
            size = _count_pending(unsummed, span)[0]
            n_pending = _take_common(pending, unsummed, span, features[n_terms:])
            pending, unsummed = pending[:n_pending], unsummed[:n_pending]
        n_steps = ends[mask + 1] = _add_steps(kinds, features, n_terms, size, source, _ZERO, steps, n_steps)
        n_terms += size
    return SumSchedule(used, patterns, sizes, features, steps, ends)


@allocating
def schedule_one_mask(
    kinds: Int[np.ndarray, " features"], mask: Bool[np.ndarray, " features"]
) -> SumSchedule:
    """What ``make_plan`` gives for one mask, in a fraction of the code to compile."""
    features, counts = empty(len(kinds) + 1, np.uint32), empty(3, np.intp)
    size = n_steps = first = _ZERO
    for kind in range(3):
        for feature in range(len(kinds)):
            if mask[feature] and kinds[feature] == kind:
                features[size], size = feature, size + 1
    steps, patterns, source = empty((size // PART_SIZE + 2, 6), np.intp), empty(size, np.uint64), NO_SLOT
    for index in range(size):
        patterns[index] = 1
    if size > PART_SIZE:
        n_steps = _add_steps(kinds, features, first, size, source, _ZERO + 1, steps, n_steps)
        first, source = size, source + 1
    n_steps = _add_steps(kinds, features, first, size - first, source, _ZERO, steps, n_steps)
    counts[0], counts[1], counts[2] = size, 0, n_steps
    return SumSchedule(features[:size], patterns, counts[:1], features, steps, counts[1:])


@inlined
def part_of(schedule: SumSchedule, step: int) -> FeaturesByKind:
    features, bounds = schedule.features, schedule.steps[step]
    return FeaturesByKind(
        features[bounds[0] : bounds[1]],
        features[bounds[1] : bounds[2]],
        features[bounds[2] : bounds[3]],
    )


@loop
def list_features(
    layout: Layout, schedule: SumSchedule, mask: int, features: UInt32[np.ndarray, " features+1"]
) -> tuple[FeaturesByKind, float]:
    """All of a mask's features, written to ``features``, and the distance below which their sums are exact."""
    size = n_numeric = n_complete = 0
    whole = True
    for index in range(len(schedule.used)):
        feature, held = (
            schedule.used[index],
            int(schedule.patterns[index] >> np.uint64(mask) & np.uint64(1) != 0),
        )
        features[size] = feature
        size += held
        n_numeric += held * (layout.kinds[feature] == Kind.NUMERIC)
        n_complete += held * (layout.kinds[feature] != Kind.INCOMPLETE)
        whole &= layout.whole[feature] | (held == 0)
    selected = FeaturesByKind(features[:n_numeric], features[n_numeric:n_complete], features[n_complete:size])
    return selected, EXACT_BELOW * float(layout.unit) * whole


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
def _count_pending(unsummed: UInt64[np.ndarray, " pending"], span: np.uint64) -> tuple[int, int]:
    """How many features all of these masks lack, and how many any does."""
    n_common = n_any = 0
    for index in range(len(unsummed)):
        n_common += unsummed[index] & span == span
        n_any += unsummed[index] & span != 0
    return n_common, n_any


@loop
def _take_common(
    pending: UInt32[np.ndarray, " pending"],
    unsummed: UInt64[np.ndarray, " pending"],
    span: np.uint64,
    taken: UInt32[np.ndarray, " capacity"],
) -> int:
    """Write out the features that all of these masks lack. Those that others lack close up, and are counted."""
    n_pending = n_taken = 0
    for index in range(len(pending)):
        feature, pattern = pending[index], unsummed[index]
        common = pattern & span == span
        taken[n_taken] = feature
        n_taken += common
        pattern ^= span * np.uint64(common)
        pending[n_pending], unsummed[n_pending] = feature, pattern
        n_pending += pattern != 0
    return n_pending


@allocating
def _sort_by_pattern(
    pending: UInt32[np.ndarray, " pending"],
    unsummed: UInt64[np.ndarray, " pending"],
    span: np.uint64,
    first: int,
    taken: UInt32[np.ndarray, " capacity"],
) -> Int[np.ndarray, " patterns"]:
    """Write out the features that any of these masks lack, in order of pattern. Returns each pattern's count."""
    counts, places = empty(2**MAX_FAN_OUT, np.intp), empty(2**MAX_FAN_OUT, np.intp)
    counts[:] = places[1] = 0
    for index in range(len(pending)):
        counts[(unsummed[index] & span) >> np.uint64(first)] += 1
    for pattern in range(2, len(counts)):
        places[pattern] = places[pattern - 1] + counts[pattern - 1]
    for index in range(len(pending)):
        own = np.intp((unsummed[index] & span) >> np.uint64(first))
        if own:
            taken[places[own]] = pending[index]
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
    for start in range(first, first + max(size, 1), PART_SIZE):
        stop, n_numeric, n_incomplete = min(start + PART_SIZE, first + size), 0, 0
        for index in range(start, stop):
            n_numeric += kinds[features[index]] == Kind.NUMERIC
            n_incomplete += kinds[features[index]] == Kind.INCOMPLETE
        step = steps[n_steps]
        step[0], step[1], step[2], step[3] = start, start + n_numeric, stop - n_incomplete, stop
        step[SOURCE], step[TARGETS] = source if start == first else OWN_SLOT, targets
        n_steps += 1
    return n_steps
