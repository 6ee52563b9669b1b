"""Boosting in plain NumPy, which tries every split on the rows themselves. It shares no code with jaxfs."""

from itertools import product

import numpy as np

ONE, MISSING, NO_CUT = 2**16, 255, 256
f32 = np.float32


def boost(codes, n_rows, y, weights, is_regression, settings):
    """Return each tree's splits and leaves, and the scores that they add to the queries.

    ``codes`` is ``[features, rows and queries]``.
    """
    unit = next(2.0**-power for power in range(17) if weights.sum() <= 2 ** (13 + power))
    penalty, min_count = f32(ONE * unit), settings.min_leaf_rows * ONE * unit
    if is_regression:
        centred = y - np.average(y, weights=weights)
        targets, start = centred[None] / np.sqrt(np.average(centred**2, weights=weights)), np.zeros(1)
    else:
        targets = y == np.unique(y)[:, None]
        start = np.log(targets @ weights / weights.sum())
        if len(start) == 2:
            targets, start = targets[1:], np.diff(start)
    targets, start, weights = whole(targets * ONE), whole(start * ONE)[:, None], f32(weights * unit)
    counts, added, trees = whole(weights * ONE), np.zeros((len(targets), codes.shape[1]), int), []
    for _ in range(settings.n_trees):
        scores = start + added[:, :n_rows]
        predicted = scores if is_regression else probabilities(scores)
        bounds = np.abs(whole(weights * f32(targets - predicted))).sum(axis=1, keepdims=True) + n_rows
        scales = f32(np.clip(2 ** np.floor(30 - np.log2(bounds)), 1, 1 if is_regression else 1 / unit))
        gradients = whole(scales * weights * f32(targets - predicted))
        curvature = np.full_like(scores, ONE) if is_regression else predicted * (ONE - predicted) // ONE
        hessians = whole(scales * weights * f32(curvature))
        nodes, splits = np.ones(codes.shape[1], int), []
        for node in range(1, 2**settings.max_depth):
            here = nodes[:n_rows] == node
            split = best_split(codes[:, :n_rows], here, gradients, scales[:, 0], counts, min_count, penalty)
            nodes = np.where(nodes == node, 2 * node + ~goes_left(codes[split[0]], *split[1:3]), nodes)
            splits.append(split)
        if splits[0][1] == NO_CUT:
            break
        members = nodes[:n_rows, None] == np.arange(2**settings.max_depth) + 2**settings.max_depth
        steps = f32(gradients @ members) / (
            f32(hessians @ members) + scales * penalty / (1 if is_regression else 16)
        )
        leaves = whole((steps if is_regression else steps.clip(-4, 4)) * f32(settings.learning_rate * ONE))
        added += leaves[:, nodes - 2**settings.max_depth]
        trees.append((splits, leaves))
    return trees, added[:, n_rows:]


def whole(values):
    return np.rint(values).astype(int)


def probabilities(scores):
    logits = np.vstack([0 * scores, scores]) if len(scores) == 1 else scores
    exponentials = whole(ONE * np.exp(-((logits.max(axis=0) - logits) // 256) / 256))
    shares = whole(f32(exponentials) / f32(exponentials.sum(axis=0)) * ONE)
    return np.where(scores > 0, ONE - shares[:1], shares[1:]) if len(scores) == 1 else shares


def goes_left(codes, cut, missing_left):
    return np.where(codes == MISSING, bool(missing_left) or cut == NO_CUT, codes.astype(int) < cut)


def best_split(codes, here, gradients, scales, counts, min_count, penalty):
    """The feature, the cut, whether missing values go left, and the gain."""
    best, gain_scale = (0, NO_CUT, 0, 0), max(scales.min() / len(scales), f32(1))
    for feature, column in enumerate(codes):
        n_bins = int(column[column != MISSING].max(initial=0)) + 1
        for missing_left, cut in product((0, 1), range(n_bins + 1)):
            left = here & goes_left(column, cut, missing_left)
            sides = left, here & ~left
            sizes = [counts[side].sum() for side in sides]
            if min(sizes) < min_count:
                continue
            (a, b), (m, n) = (f32(gradients @ side) / scales for side in sides), f32(sizes)
            gains = a**2 / (m + penalty) + b**2 / (n + penalty) - (a + b) ** 2 / (m + n + penalty)
            if (gain := (gains * gain_scale).astype(int).sum()) > best[3]:
                is_learnt = (column[here] == MISSING).any()
                best = feature, cut, int(missing_left if is_learnt else sizes[0] > sizes[1]), gain
    return *best[:3], f32(best[3]) / gain_scale
