"""Schedules the distance sums of a group of masks, so that what several masks share is summed once.

A schedule is a list of steps. A step sums a *part*, which is a set of up to ``PART_SIZE`` features. It may
add the result to a *slot*, which is a buffer of partial sums for every training row and one tile of queries.
Masks share in two ways:

- The group is halved recursively. The features that all the masks of a half hold are summed into a slot, from
  which those masks start. So a candidate in forward selection costs one feature, and one in backward
  elimination costs a few.
- Wide masks with little in common *fan out*, up to eight at a time. A feature's *pattern* says which of them
  hold it. The features of each of the 255 patterns are summed once, and added to the slot of every mask in
  the pattern.

Nothing is ever subtracted, so in any order the error is at most one rounding for each addition.
"""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Int, UInt32, UInt64

from jaxfs._utils.jit import allocating, inlined, loop
from jaxfs._utils.scratch import empty
from jaxfs.evaluators.neighbours.cpu_layout import PART_SIZE, FeaturesByKind, Layout
from jaxfs.evaluators.neighbours.scaled_fold import EXACT_BELOW, Kind

_LEVELS = 7
MAX_MASKS = 2 ** (_LEVELS - 1)  # A group is no larger, since a pattern has one bit for each mask.
MAX_FAN_OUT = 8  # At most this many masks fan out together.
MAX_SLOTS = _LEVELS + MAX_FAN_OUT

# A step's source is a slot or one of these. OWN_SLOT adds the part to what each target already holds.
NO_SLOT, OWN_SLOT = np.intp(-1), np.intp(-2)
# This stands for 0 in calls, since Numba compiles a function again for each integer literal that it is given.
_ZERO: Any = np.intp(0)
# A step is a row of six integers: four bounds for its three kinds of features, and then these two.
SOURCE, TARGETS = 4, 5


class SharingLimits(NamedTuple):
    """The limits within which masks share sums.

    Attributes:
        group_size: The most masks in one schedule.
        n_slots: How many slots a thread has.
        slot_cost: Reading or writing a slot costs as much as summing this many features.
    """

    group_size: int
    n_slots: int
    slot_cost: int


class SumSchedule(NamedTuple):
    """The steps that give the distances of a group of masks.

    Attributes:
        used: The features that any mask holds, sorted by kind.
        patterns: For each used feature, a bit for each mask that holds it.
        sizes: The number of features in each mask.
        features: The parts of all the steps, one after another.
        steps: Each adds its part to its ``SOURCE`` slot, and writes the result to every slot whose bit is set
            in its ``TARGETS``.
        ends: Mask ``i`` needs the steps from ``ends[i]`` to ``ends[i + 1]``. The last of them has no target,
            since it gives the mask's distances.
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
    capacity = 1  # The branch-free loops write one element past the end.
    for size in sizes:
        capacity += size
    features = empty(capacity, np.uint32)
    steps = empty((capacity // PART_SIZE + 4 * n_masks + min(capacity, 2**MAX_FAN_OUT * n_masks), 6), np.intp)
    ends, sources = empty(n_masks + 1, np.intp), empty(_LEVELS + 1, np.intp)
    ends[0], sources[:] = 0, NO_SLOT
    # These are the features that are not yet summed for every mask, and the masks that still need each.
    pending, unsummed = empty(len(used), np.uint32), empty(len(used), np.uint64)
    for index in range(len(used)):
        pending[index], unsummed[index] = used[index], patterns[index]
    n_steps = n_terms = fan_out_stop = fan_out_slot = _ZERO

    for mask in range(n_masks):
        for level in range(_LEVELS - 1, -1, -1):
            count = min(1 << level, n_masks - mask)
            if mask % (1 << level) or mask < fan_out_stop:
                continue
            # The span has a bit for each of the count masks that begin with this one.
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
    """What ``make_schedule`` gives for one mask, with far less code to compile."""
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
    """List a mask's features in the buffer ``features``. Also return the distance below which its sums are exact."""
    size = n_numeric = n_complete = 0
    whole = True
    for index in range(len(schedule.used)):
        feature = schedule.used[index]
        held = int(schedule.patterns[index] >> np.uint64(mask) & np.uint64(1) != 0)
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
    """Count the features that all the masks in ``span`` still need, and those that any of them needs."""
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
    """Write to ``taken`` the features that all the masks in ``span`` still need, and mark them as summed.

    The features that some mask still needs move to the front of ``pending``. Returns their number.
    """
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
    """Write to ``taken`` the features that any mask in ``span`` still needs, sorted by pattern.

    Returns the number of features with each pattern.
    """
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
    """Append one or more steps that sum ``size`` features from ``first``. Returns the new number of steps."""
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
