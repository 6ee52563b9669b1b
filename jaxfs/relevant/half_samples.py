"""Boosts stumps and deeper trees on half samples of columns that are binned already."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int32, UInt8

from jaxfs.boosting.growing import boost_on_changing_columns
from jaxfs.boosting.layout import Bins, Problem, Settings, Trees, Workspace
from jaxfs.boosting.losses import make_problem
from jaxfs.boosting.rules import MISSING, ONE, goes_right
from jaxfs.data.dataset import Dataset
from jaxfs.data.targets import Numbers
from jaxfs.relevant.association import Effects
from jaxfs.relevant.codes import MAX_BINS

STUMPS = Settings(n_trees=72, max_depth=1, learning_rate=0.3, max_bins=MAX_BINS)
TREES = STUMPS._replace(n_trees=12, max_depth=4)
# Each stump sees a third of the columns, so that strong ones do not hide the rest. A third serves a few in turn.
_STUMP_PARTS, _STUMPS_PER_PART = 3, 2


class Fits(NamedTuple):
    """What the half samples showed.

    Attributes:
        stump_gains: The total gain of each column's stumps in each half sample.
        tree_gains: The same for the deeper trees.
        effects: The mean of the half samples' stumps, which is an additive model.
    """

    stump_gains: Float[np.ndarray, "halves columns"]
    tree_gains: Float[np.ndarray, "halves columns"]
    effects: Effects


def least_squares_problem(dataset: Dataset, targets: Float[np.ndarray, "rows outputs"]) -> Problem:
    """The problem of fitting centred targets whose variances add up to 1. Classes too are fitted as numbers."""
    problem, _ = make_problem(replace(dataset, target=Numbers(targets[:, 0])), STUMPS)
    return problem._replace(
        targets=np.rint(targets.T * ONE).astype(np.int32, order="C"),
        start=np.zeros(targets.shape[1], np.int32),
    )


def fit_halves(
    codes: UInt8[np.ndarray, "columns rows"],
    n_bins: Int32[np.ndarray, " columns"],
    is_nominal: Bool[np.ndarray, " columns"],
    problem: Problem,
    halves: list[Bool[np.ndarray, " rows"]],
    rng: np.random.Generator,
) -> Fits:
    """Fit both models on each half sample."""
    n_columns, n_outputs = len(codes), len(problem.targets)
    every_code = np.append(np.arange(n_bins.max()), MISSING).astype(np.uint8)
    n_half_bins = np.minimum(n_bins, MAX_BINS)
    n_slots = (n_half_bins * (1 + (codes.max(axis=1) == MISSING))).astype(np.int32)
    gains, effects = np.zeros((2, len(halves), n_columns)), np.zeros((n_columns, len(every_code), n_outputs))
    for place, half in enumerate(halves):
        taken, bins_of = codes.compress(half, axis=1), np.tile(every_code, (n_columns, 1))
        if is_nominal.any():
            # Levels that were put in order by the rows that are then fitted would favour columns of many levels.
            targets = problem.targets[rng.integers(n_outputs)][~half]
            levels = codes[is_nominal].compress(~half, axis=1)
            ordered = _bins_of_levels(levels, n_bins[is_nominal], targets, problem.weights[~half])
            taken[is_nominal] = np.take_along_axis(ordered, taken[is_nominal], axis=1)
            bins_of[is_nominal] = ordered[:, every_code]
        bins = Bins(taken, n_half_bins, n_slots)
        its_problem = problem._replace(
            targets=problem.targets.compress(half, axis=1),
            weights=problem.weights[half],
            counts=problem.counts[half],
        )
        parts = rng.integers(
            _STUMP_PARTS, size=(STUMPS.n_trees // _STUMP_PARTS // _STUMPS_PER_PART, 1, n_columns)
        )
        stumps = _boost(
            bins, its_problem, STUMPS, (parts == np.arange(_STUMP_PARTS)[:, None]).reshape(-1, n_columns)
        )
        trees = _boost(bins, its_problem, TREES, np.ones((1, n_columns), bool))
        for its_gains, model in zip(gains, (stumps, trees), strict=True):
            its_gains[place] = np.bincount(
                model.splits["feature"].ravel(), model.splits["gain"].ravel(), n_columns
            )
        roots, leaves = stumps.splits[:, 1], stumps.leaves[:, None] / (ONE * len(halves))
        is_right = goes_right(
            bins_of[roots["feature"]], roots["cut"][:, None], roots["missing_left"][:, None]
        )
        np.add.at(effects, roots["feature"], np.where(is_right[..., None], leaves[..., 1], leaves[..., 0]))
    used = np.flatnonzero(effects.any(axis=(1, 2)))
    return Fits(gains[0], gains[1], Effects(used, effects[used]))


def _boost(
    bins: Bins, problem: Problem, settings: Settings, masks: Bool[np.ndarray, "masks columns"]
) -> Trees:
    n_outputs, n_rows = problem.targets.shape
    trees = Trees.empty(settings, n_outputs)
    boost_on_changing_columns(
        bins, problem, masks, Workspace.empty(settings, n_rows, n_outputs, masks.shape[1]), trees
    )
    return trees


def _bins_of_levels(
    levels: UInt8[np.ndarray, "columns rows"],
    n_levels: Int32[np.ndarray, " columns"],
    targets: Int32[np.ndarray, " rows"],
    weights: Float[np.ndarray, " rows"],
) -> UInt8[np.ndarray, "columns codes"]:
    """Put each column's levels in order of their targets, and divide them evenly among the bins."""
    n_columns, width = len(levels), int(n_levels.max()) + 1
    places = (np.minimum(levels, width - 1) + width * np.arange(n_columns)[:, None]).ravel()
    sums, sizes = (
        np.bincount(places, np.tile(each, n_columns), n_columns * width).reshape(n_columns, width)
        for each in (weights * (targets - np.average(targets, weights=weights)), weights)
    )
    means = np.where(np.arange(width) < n_levels[:, None], sums / (sizes + weights.mean()), np.inf)
    ranks = means.argsort(axis=1, kind="stable").argsort(axis=1)
    bins = np.full((n_columns, MISSING + 1), MISSING, np.uint8)
    bins[:, : width - 1] = (ranks * np.minimum(n_levels, MAX_BINS)[:, None] // n_levels[:, None])[:, :-1]
    return bins
