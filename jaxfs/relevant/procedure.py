"""The route from a screened table to its q-values."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from jaxtyping import Bool

from jaxfs.data.dataset import Dataset
from jaxfs.data.sampling import reweighted, sample_by_class
from jaxfs.data.screening import Screening, listed_columns
from jaxfs.relevant.clusters import find_clusters
from jaxfs.relevant.codes import Codes
from jaxfs.relevant.draws import Blocks
from jaxfs.relevant.q_values import on_common_scale, q_values
from jaxfs.relevant.result import RelevantFeatures
from jaxfs.relevant.rounds import ALONE, Rounds
from jaxfs.selection.cleaning import trimmed_weights
from jaxfs.selection.notices import copies_notice

_MIN_ROUNDS = 20
_MAX_ROWS = 20_000
# These are taken off the four kinds of score. The first two find most features, so they get most of the errors.
_HANDICAPS = np.array([0.5, 0, 2, 1.5])


def count_rounds(fdr: float) -> int:
    """A lone feature's q-value is at least one over the number of rounds, so a low rate needs more of them."""
    return max(_MIN_ROUNDS, math.ceil(1 / fdr))


def find_relevant(
    dataset: Dataset,
    allowed: Bool[np.ndarray, " features"],
    screening: Screening,
    fdr: float,
    seed: int,
    n_threads: int,
    on_round: Callable[[], object],
) -> RelevantFeatures:
    """Test the allowed columns that screening did not set aside. The others get a q-value of 1."""
    rng, tested = np.random.default_rng(seed), np.flatnonzero(allowed & ~screening.set_aside)
    notices = list(screening.notices)
    if not len(tested):
        raise ValueError(" ".join([*notices, "No column is left to test."]))
    if screening.n_copies:
        notices.append(copies_notice(screening.n_copies, dataset.n_rows).replace("fold", "half sample"))
    table = screening.apply(dataset)
    table = _rows_to_test(
        table if len(tested) == table.n_features else table.take_columns(tested), rng, notices
    )
    blocks = Blocks(table.blocks, table.target.numbers())
    if len(blocks) < 2:
        raise ValueError("All the rows are in one group, so they cannot be split into half samples.")

    codes = Codes.of(table.values, table.schema.n_levels)
    if (constant := codes.find_constant()).any():
        notices.append(f"Set aside as constant: {listed_columns(table.schema.names, constant)}.")
    clusters = find_clusters(codes, len(blocks), rng, n_threads)
    n_rounds = count_rounds(fdr)
    found = Rounds(table, codes, blocks, clusters, rng).run(rng.spawn(n_rounds), n_threads, on_round)

    sizes = np.bincount(clusters)
    scores, decoy_scores = np.full(len(sizes), -np.inf), np.full((n_rounds, len(sizes)), -np.inf)
    for kind, (values, handicap) in enumerate(zip(found.values, _HANDICAPS, strict=True)):
        own, decoys = on_common_scale(values)
        scores, decoy_scores = np.maximum(scores, own - handicap), np.maximum(decoy_scores, decoys - handicap)
        if kind == ALONE:
            shows_alone = q_values(own, decoys, sizes) <= fdr
    q = q_values(scores, decoy_scores, sizes)

    def for_columns(values: np.ndarray, default: object) -> np.ndarray:
        spread = np.full(dataset.n_features, default)
        spread[tested[~constant]] = values[clusters[~constant]]
        return spread

    return RelevantFeatures(
        feature_names=tuple(dataset.schema.names),
        q_values=for_columns(q, 1.0),
        scores=for_columns(scores, -np.inf),
        clusters=for_columns(np.arange(len(q)), -1),
        frequencies=for_columns(found.frequencies, 0.0),
        shows_alone=for_columns(shows_alone & (q <= fdr), False),
        fdr=fdr,
        task=dataset.target.task,
        n_rows=table.n_rows,
        n_groups=len(blocks) if len(blocks) < table.n_rows else None,
        n_rounds=n_rounds,
        seed=seed,
        notices=tuple(notices),
    )


def _rows_to_test(table: Dataset, rng: np.random.Generator, notices: list[str]) -> Dataset:
    """The rows that have weight, or a sample of them, with weights of mean 1. What is done is added to ``notices``."""
    table = table.counted()
    if not np.ptp(table.target.numbers()):
        raise ValueError(" ".join([*notices, "The rows that are left all have the same target."]))
    weights, trimmed = trimmed_weights(table)
    notices += trimmed
    sample = reweighted(table, sample_by_class(replace(table, weights=weights), _MAX_ROWS, rng))
    if sample.n_rows < table.n_rows:
        strata = "quantile of the target" if table.is_regression else "class"
        notices.append(f"Sampled rows by {strata}: {sample.n_rows:,} of {table.n_rows:,}.")
    return replace(sample, weights=sample.weights / sample.weights.mean())
