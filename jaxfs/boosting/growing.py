"""Grows boosted trees on the CPU, level by level, and predicts with them. Nothing here allocates."""

import numpy as np
from jaxtyping import Bool, Int32, Int64, UInt8, UInt32

from jaxfs._utils.jit import compiled_loop, inlined, loop
from jaxfs.boosting import rules
from jaxfs.boosting.histograms import accumulate, add_rows, best_slot, unpack
from jaxfs.boosting.layout import Bins, Problem, Trees, Workspace
from jaxfs.boosting.losses import find_gradients
from jaxfs.boosting.rules import NO_CUT

_goes_right, _newton_step = inlined(rules.goes_right), inlined(rules.newton_step)


@compiled_loop
def boost(
    bins: Bins,
    problem: Problem,
    masks: Bool[np.ndarray, "masks features"],
    work: Workspace,
    trees: Trees,
    query_scores: Int32[np.ndarray, "masks outputs queries"],
) -> int:
    """Fit each mask, and add its trees' predictions to ``query_scores``.

    The last mask's model is left in ``trees``. Its number of trees is returned, since boosting stops at a tree
    with no split.
    """
    n_outputs, n_rows = work.scores.shape
    n_trees = 0
    for index in range(len(masks)):
        n_blocks = _lay_out(bins, masks[index], work)
        for output in range(n_outputs):
            for row in range(n_rows):
                work.scores[output, row] = problem.start[output]
        n_trees = 0
        while n_blocks and n_trees < len(trees.splits):
            splits, leaves = trees.splits[n_trees], trees.leaves[n_trees]
            find_gradients(problem, work.scores, work.words, work.hessians, work.scales)
            depth = _grow(bins, problem, work, n_blocks, splits)
            if splits[1].cut == NO_CUT:
                break
            _fit_leaves(problem, work, work.rows[depth & 1], leaves)
            _predict(bins.codes, n_rows, splits, leaves, query_scores[index])
            n_trees += 1
    return n_trees


@compiled_loop
def boost_on_changing_columns(
    bins: Bins, problem: Problem, masks: Bool[np.ndarray, "masks features"], work: Workspace, trees: Trees
) -> None:
    """Fit one model, in which each mask in turn grows an equal share of ``trees``.

    A tree without a split changes nothing, and keeps the zeros that it was given.
    """
    (n_outputs, n_rows), share = work.scores.shape, len(trees.splits) // len(masks)
    for output in range(n_outputs):
        for row in range(n_rows):
            work.scores[output, row] = problem.start[output]
    for index in range(len(masks)):
        n_blocks = _lay_out(bins, masks[index], work)
        for tree in range(index * share, (index + 1) * share if n_blocks else 0):
            find_gradients(problem, work.scores, work.words, work.hessians, work.scales)
            depth = _grow(bins, problem, work, n_blocks, trees.splits[tree])
            if trees.splits[tree, 1].cut == NO_CUT:
                break
            _fit_leaves(problem, work, work.rows[depth & 1], trees.leaves[tree])


@loop
def _lay_out(bins: Bins, mask: Bool[np.ndarray, " features"], work: Workspace) -> int:
    """List the subset's features, give them slots, and return the number of blocks that they fill."""
    capacity = len(work.gains)
    n_features, n_blocks, offset = 0, 0, capacity
    for feature in range(len(mask)):
        if not mask[feature] or bins.n_slots[feature] == 1:
            continue
        if offset + bins.n_slots[feature] > capacity:
            work.blocks[n_blocks] = n_features
            n_blocks, offset = n_blocks + 1, 0
        work.features[n_features], work.offsets[n_features] = feature, offset
        codes, n_bins = bins.codes[feature], bins.n_bins[feature]
        for row in range(len(work.slots)):
            work.slots[row, n_features] = offset + (codes[row] if codes[row] < n_bins else n_bins)
        n_features, offset = n_features + 1, offset + bins.n_slots[feature]
    work.blocks[n_blocks] = n_features
    return n_blocks


@loop
def _grow(bins: Bins, problem: Problem, work: Workspace, n_blocks: int, splits: np.ndarray) -> int:
    """Choose the splits of one tree, put the rows in order of their leaves, and return the depth."""
    rows, next_rows, bounds, totals = work.rows[0], work.rows[1], work.bounds, work.totals
    for row in range(len(rows)):
        rows[row] = row
    bounds[1, 0], bounds[1, 1] = 0, len(rows)
    for word in range(len(work.words)):
        total = 0
        for row in range(len(rows)):
            total += work.words[word, row]
        totals[1, word] = total
    depth = 0
    while 1 << depth < len(splits):
        for node in range(1 << depth, 2 << depth):
            _choose_split(bins, problem, work, n_blocks, node, rows, splits)
            split, start, stop = splits[node], bounds[node, 0], bounds[node, 1]
            middle = start + _partition(
                bins.codes[split.feature],
                split.cut,
                split.missing_left,
                rows[start:stop],
                next_rows[start:stop],
            )
            bounds[2 * node, 0], bounds[2 * node, 1] = start, middle
            bounds[2 * node + 1, 0], bounds[2 * node + 1, 1] = middle, stop
        rows, next_rows, depth = next_rows, rows, depth + 1
    return depth


@loop
def _choose_split(
    bins: Bins,
    problem: Problem,
    work: Workspace,
    n_blocks: int,
    node: int,
    rows: UInt32[np.ndarray, " rows"],
    splits: np.ndarray,
) -> None:
    """Fill in a node's split and its children's totals.

    With one block, every node keeps its histogram. A left child then sums the rows of the smaller of it and its
    sibling, and the other's histogram is the rest of their parent's. With more blocks, none is kept.
    """
    split, bounds, totals, histograms = splits[node], work.bounds, work.totals, work.histograms
    split.feature, split.cut, split.missing_left, split.gain = 0, NO_CUT, 0, 0
    for word in range(len(work.words)):
        totals[2 * node, word], totals[2 * node + 1, word] = totals[node, word], 0
    if node > 1 and splits[node >> 1].cut == NO_CUT:
        return
    subtracts, summed, best_gain = n_blocks == 1 and node > 1, node, 0
    if subtracts and bounds[node ^ 1, 1] - bounds[node ^ 1, 0] < bounds[node, 1] - bounds[node, 0]:
        summed = node ^ 1
    for block in range(n_blocks):
        first, last = work.blocks[block], work.blocks[block + 1]
        n_slots = work.offsets[last - 1] + bins.n_slots[work.features[last - 1]]
        if not (subtracts and node & 1):
            summed_rows = rows[bounds[summed, 0] : bounds[summed, 1]]
            for word in range(len(work.words)):
                sums = histograms[summed if n_blocks == 1 else 0, word]
                add_rows(sums, n_slots, work.words[word], summed_rows, work.slots, first, last)
                for position in range(first, last):
                    feature = work.features[position]
                    accumulate(sums, work.offsets[position], bins.n_bins[feature], bins.n_slots[feature])
                if subtracts:
                    _subtract(histograms[node >> 1, word], sums, n_slots, histograms[summed ^ 1, word])
        histogram = histograms[node if n_blocks == 1 else 0]
        gain, slot, gain_scale = best_slot(
            histogram,
            n_slots,
            totals[node],
            work.scales,
            problem.penalty,
            problem.min_leaf_count,
            work.gains,
        )
        if gain <= best_gain:
            continue
        position = last - 1
        while work.offsets[position] > slot:
            position -= 1
        feature, offset = work.features[position], work.offsets[position]
        n_bins = bins.n_bins[feature]
        for word in range(len(work.words)):
            totals[2 * node, word] = histogram[word, slot]
            totals[2 * node + 1, word] = totals[node, word] - histogram[word, slot]
        split.feature, split.gain, best_gain = feature, np.float32(gain) / gain_scale, gain
        if slot - offset >= n_bins:
            split.cut, split.missing_left = slot - offset - n_bins, 1
        else:
            # If no training row here lacks the feature, a query that does will go with the majority.
            has_missing = bins.n_slots[feature] > n_bins and histogram[0, offset + n_bins] != 0
            is_left_heavier = np.int32(totals[2 * node, 0]) > np.int32(totals[2 * node + 1, 0])
            split.cut, split.missing_left = slot - offset + 1, is_left_heavier and not has_missing


@inlined
def _subtract(
    whole: Int64[np.ndarray, " slots"],
    part: Int64[np.ndarray, " slots"],
    n_slots: int,
    rest: Int64[np.ndarray, " slots"],
) -> None:
    for slot in range(n_slots):
        rest[slot] = whole[slot] - part[slot]


@loop
def _partition(
    codes: UInt8[np.ndarray, " rows"],
    cut: int,
    missing_left: int,
    rows: UInt32[np.ndarray, " node_rows"],
    parted: UInt32[np.ndarray, " node_rows"],
) -> int:
    """Put the rows that go left at the front and the others at the back, and return how many went left."""
    n_left = 0
    for index in range(len(rows)):
        # Writing to both ends avoids a branch that cannot be predicted. The wrong copy is overwritten later.
        row = rows[index]
        parted[np.uint64(n_left)] = parted[np.uint64(len(rows) - 1 - index + n_left)] = row
        n_left += 1 - _goes_right(codes[row], cut, missing_left)
    return n_left


@loop
def _fit_leaves(
    problem: Problem,
    work: Workspace,
    rows: UInt32[np.ndarray, " rows"],
    leaves: Int32[np.ndarray, "outputs leaves"],
) -> None:
    """Find each leaf's values, and add them to the scores of its rows."""
    n_outputs, n_leaves = leaves.shape
    for output in range(n_outputs):
        scores, hessians, limit = work.scores[output], work.hessians[output], problem.max_step
        for leaf in range(n_leaves):
            node = n_leaves + leaf
            members, hessian = rows[work.bounds[node, 0] : work.bounds[node, 1]], 0
            for index in range(len(members)):
                hessian += hessians[members[index]]
            gradient = unpack(work.totals[node, (output + 1) >> 1], (output + 1) & 1)
            step = _newton_step(
                np.float32(gradient), np.float32(hessian), problem.leaf_penalty * work.scales[output]
            )
            step = limit if step > limit else -limit if step < -limit else step
            value = leaves[output, leaf] = np.int32(np.rint(step * problem.step_size))
            for index in range(len(members)):
                scores[members[index]] += value


@loop
def _predict(
    codes: UInt8[np.ndarray, "features rows_and_queries"],
    n_rows: int,
    splits: np.ndarray,
    leaves: Int32[np.ndarray, "outputs leaves"],
    scores: Int32[np.ndarray, "outputs queries"],
) -> None:
    """Add one tree's values to the scores of the queries."""
    n_outputs, n_leaves = leaves.shape
    for query in range(scores.shape[1]):
        node, width = np.int64(1), 1
        while width < n_leaves:
            split = splits[np.uint64(node)]
            code = codes[np.uint32(split.feature), np.uint64(n_rows + query)]
            node, width = 2 * node + _goes_right(code, split.cut, split.missing_left), 2 * width
        for output in range(n_outputs):
            scores[output, query] += leaves[output, np.uint64(node - n_leaves)]
