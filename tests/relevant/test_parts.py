"""Each step of the all-relevant procedure agrees with an independent answer."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

from jaxfs import Dataset
from jaxfs.boosting.booster import Booster
from jaxfs.boosting.growing import boost_on_changing_columns
from jaxfs.boosting.layout import Settings, Trees, Workspace
from jaxfs.boosting.rules import MISSING
from jaxfs.relevant.association import Association, Effects
from jaxfs.relevant.clusters import find_clusters
from jaxfs.relevant.codes import MAX_BINS, Codes
from jaxfs.relevant.draws import Blocks
from jaxfs.relevant.pairs import pair_scores
from jaxfs.relevant.q_values import q_values

seeds = st.integers(0, 2**32 - 1)


def numeric_codes(X):
    return Codes.of(X, np.zeros(X.shape[1], int))


@given(seeds)
def test_codes_keep_each_columns_order_and_gaps(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(90, 6)).round(rng.integers(3)) * (rng.random((90, 6)) < rng.random(6))
    X[:, 0], X[:, 1] = rng.normal(size=90), np.abs(X[:, 1])
    X[:, 2:][rng.random((90, 4)) < 0.1] = np.nan
    codes = numeric_codes(sparse.csc_array(X))
    for column, bins, n_bins in zip(X.T, codes.dense(np.arange(6)), codes.n_bins, strict=True):
        known = ~np.isnan(column)
        assert (known == (bins != MISSING)).all()
        assert (np.diff(bins[known][np.argsort(column[known])].astype(int)) >= 0).all()
        assert np.unique(bins[known]).tolist() == list(range(n_bins))
        if len(values := np.unique(column[known])) <= MAX_BINS:
            assert (values[bins[known]] == column[known]).all()
    assert np.bincount(codes.dense(np.arange(1))[0]).tolist() == [10] * 9


def test_the_commonest_of_very_many_levels_stay_apart():
    levels = np.concatenate([np.arange(1000), np.repeat(np.arange(800, 1000), 3)])
    bins = Codes.of(levels[:, None].astype(float), np.array([1000])).dense(np.arange(1))[0]
    assert bins.max() < MISSING
    assert (np.bincount(bins)[bins[800:1000]] == 4).all()


def test_boosting_on_one_mask_again_and_again_is_plain_boosting():
    rng = np.random.default_rng(0)
    X, settings = rng.normal(size=(80, 5)), Settings(n_trees=6, max_depth=2)
    booster = Booster(Dataset.of(X, X[:, 0] + X[:, 3] ** 2), X[:0], settings, 1)
    masks = np.array([[True, True, False, True, False]] * 3)

    def boosted():
        trees, work = Trees.empty(settings, 1), Workspace.empty(settings, 80, 1, 5)
        boost_on_changing_columns(booster.bins, booster.problem, masks, work, trees)
        return trees

    assert (boosted().leaves == booster.trees(masks[0]).leaves).all()
    masks[1] = [False, False, True, False, False]
    assert boosted().splits["feature"][2:4, 1].tolist() == [2, 2]


@given(seeds)
def test_halves_and_decoys_keep_groups_whole(seed):
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat(3 * np.arange(40), rng.integers(1, 9, 40)))
    is_rare = groups < 18
    blocks = Blocks(groups, is_rare)
    half, donors = blocks.half(rng), blocks.donors(rng)
    assert not set(groups[half]) & set(groups[~half])
    assert (len(set(groups[half])), len(set(groups[half & is_rare]))) == (20, 3)
    assert len(set(zip(groups, groups[donors], strict=True))) == len(set(groups[donors])) == 40
    assert sorted(Blocks(None, is_rare).donors(rng)) == list(range(len(groups)))


def test_association_matches_pearsons_tests():
    rng = np.random.default_rng(0)
    X = rng.integers(5, size=(6000, 2))
    y = stats.zscore(0.04 * X[:, 0] + 0.1 * (X[:, 1] % 2) + rng.normal(size=6000) > 0)[:, None]
    codes = Codes.of(X.astype(float), np.array([0, 5]))
    association = Association(codes, y, np.ones(6000), Blocks(None, y[:, 0]), rng)
    trend = 6000 * stats.pearsonr(X[:, 0], y[:, 0]).statistic ** 2
    table = stats.chi2_contingency(stats.contingency.crosstab(X[:, 1], y[:, 0]).count).statistic
    wilson_hilferty = [
        ((x / k) ** (1 / 3) - 1 + 2 / 9 / k) / (2 / 9 / k) ** 0.5 for x, k in ((trend, 1), (table, 4))
    ]
    assert association.scores(y) == pytest.approx(wilson_hilferty, abs=0.005)


def test_a_decoy_and_an_added_effect_score_as_if_they_were_written_out():
    rng = np.random.default_rng(0)
    X, y = rng.poisson(1, (4000, 3)).clip(0, 4).astype(float), rng.normal(size=(4000, 1))
    X[rng.random(X.shape) < 0.1] = np.nan
    weights, donors = rng.uniform(0.5, 1.5, 4000), rng.integers(4000, size=4000)

    def association(table):
        return Association(numeric_codes(table), y, weights, Blocks(None, y[:, 0]), rng)

    assert association(X).scores(y, donors) == pytest.approx(association(X[donors]).scores(y))
    effect = np.array([0, 0.1, -0.1, 0.05, 0, 0.15])[:, None]
    restored = y + effect[np.nan_to_num(X[:, 1], nan=5).astype(int)]
    scores = association(X).scores(y, own=Effects(np.array([1]), effect[None]))
    assert scores[1] == pytest.approx(association(X).scores(restored)[1], rel=0.01)


def test_pair_scores_match_a_brute_force():
    rng = np.random.default_rng(0)
    codes, residuals = rng.integers(9, size=(5, 3000), dtype=np.uint8), rng.normal(size=(3000, 1))
    bins = codes - codes.mean(axis=1, keepdims=True)
    terms = bins[:, None] * bins * residuals[:, 0]
    expected = terms.sum(axis=2) ** 2 / (terms**2).sum(axis=2) * (1 - np.eye(5))
    assert pair_scores(codes, residuals) == pytest.approx(expected.max(axis=1), rel=1e-3)


def test_clusters_join_copies_of_either_sign_but_neither_chains_nor_chance():
    rng = np.random.default_rng(0)
    copies = rng.normal(size=(400, 1)) * rng.choice([-1, 1], 600) + 0.2 * rng.normal(size=(400, 600))
    walk = rng.normal(size=(400, 60)).cumsum(axis=1)[:, 4:]
    clusters = find_clusters(numeric_codes(np.hstack([copies, walk, rng.normal(size=(400, 9))])), 400, rng, 2)
    assert set(clusters[:600]) == {0}
    assert 1 < len(set(clusters[600:-9])) < 15
    assert (np.bincount(clusters)[clusters[-9:]] == 1).all()
    assert find_clusters(numeric_codes(rng.normal(size=(14, 500))), 14, rng, 1).max() > 490


@given(seeds)
def test_q_values_match_their_definition(seed):
    rng = np.random.default_rng(seed)
    scores, decoys = rng.normal(1.5, 2, 12).round(), rng.normal(size=(20, 12)).round()
    sizes = rng.choice([1, 1, 2, 30], 12)

    def rate(threshold):
        listed, lucky = sizes[scores >= threshold], (decoys >= threshold) * sizes
        by_cluster = (1 + np.count_nonzero(lucky)) / len(listed)
        return max(by_cluster, (listed.max() + lucky.sum()) / listed.sum()) / 20

    expected = [min(1, *map(rate, scores[scores <= score])) for score in scores]
    assert q_values(scores, decoys, sizes) == pytest.approx(expected)
