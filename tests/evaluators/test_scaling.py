"""Folds are scaled in pieces, and ranked in compiled code."""

import jax
import numpy as np
import pandas as pd
import pytest

from jaxfs._utils import tiling
from jaxfs.data.dataset import Dataset
from jaxfs.data.mid_ranks import mid_ranks
from jaxfs.evaluators.neighbours.cpu import lay_out
from jaxfs.evaluators.neighbours.scaling import SCALES, column_kinds, scale_fold


def test_mid_ranks_count_the_weight_below_and_interpolate_between_levels():
    rng = np.random.default_rng(0)
    values, weights = rng.integers(0, 12, (60, 9)).astype(float), rng.random(40)
    values[40:] += rng.choice([0, 0.3, -20, 20], (20, 9))
    values[rng.random(values.shape) < 0.2] = np.nan
    for column, ranks in zip(values.T, mid_ranks(values, weights).T, strict=True):
        train = column[:40]
        levels = np.unique(train[~np.isnan(train)])[:, None]
        expected = ((train < levels) @ weights + (train <= levels) @ weights) / weights[
            ~np.isnan(train)
        ].sum()
        np.testing.assert_allclose(ranks, np.interp(column, levels[:, 0], expected), rtol=1e-12)


def test_mid_ranks_of_constant_empty_and_extreme_columns():
    values = np.array([[7, np.nan, -1.7e308], [7, np.nan, 1.7e308], [9, 1, 0], [np.nan, np.nan, np.nan]])
    expected = [[0, np.nan, 0.5], [0, np.nan, 1.5], [0, 0, 1], [np.nan] * 3]
    np.testing.assert_array_equal(mid_ranks(values, np.ones(2)), expected)


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("missing", ["equal", "far"])
@pytest.mark.parametrize("blocks", [None, np.arange(150)])
def test_the_size_of_the_pieces_changes_nothing(scale, missing, blocks, monkeypatch):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.integers(0, 9, (150, 14)) * rng.choice([1, 0.3], 14)).add_prefix("x")
    frame = frame.mask((rng.random(frame.shape) < 0.1) & (np.arange(14) % 3 == 0))
    dataset = Dataset.of(
        frame.astype({f"x{i}": "category" for i in (2, 8, 9, 10, 11)}), rng.integers(0, 3, 150)
    )

    def layout():
        made = lay_out(scale_fold(dataset, dataset.values, column_kinds(dataset), scale, missing, blocks))
        return made._replace(low=made.high + made.low, query_low=made.query_high + made.query_low)

    whole = layout()
    monkeypatch.setattr(tiling, "_CELLS_PER_PIECE", 30)
    jax.tree.map(lambda one, other: np.testing.assert_allclose(one, other, rtol=1e-6), layout(), whole)
