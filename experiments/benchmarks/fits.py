"""Whole searches on LandSat, with 400 training and 700 evaluation rows."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import jaxfs
from experiments.benchmarks.breadth.packages import genetic
from experiments.benchmarks.breadth.tables import Arrays
from experiments.benchmarks.timing import Job
from experiments.first_paper import SEARCHES, draw_splits, landsat, search
from jaxfs.data.splits import Fold
from jaxfs.evaluators.neighbours.device import choose_backend


def jobs() -> Iterator[Job]:
    X, y, given = landsat()
    splits = draw_splits(len(given.train), 400, 700, 30, overlap=True)
    if choose_backend("auto") == "cpu":
        rows = [*splits[0].train, *splits[0].query]
        X, y, split = X.to_numpy()[rows], y.factorize()[0][rows], Fold(np.arange(400), np.arange(400, 1100))
        peer = partial(_genetic_opt, X, y, split)
        yield Job(
            "A CHC fit, by trials",
            "sklearn-genetic-opt",
            partial(search, "CHC", X, y, [split]),
            peer,
            15_000,
            peer(),
        )
        return
    yield Job("Table 5's 60 runs", "", lambda: [search(name, X, y, splits) for name in SEARCHES], None)
    on_xla = jaxfs.EDT(scale="none", backend="xla")
    yield Job("Its 30 CHC runs on xla", "", partial(search, "CHC", X, y, splits, on_xla), None)


def _genetic_opt(X: Any, y: Any, split: Fold) -> int:
    """Run the peer for a few generations of 50, and return its number of trials, cache hits included."""
    peer = genetic(Arrays(X, y), 1, "edt", generations=10, cv=[split])
    return int(peer.fit(X, y).fit_stats_["evaluated_candidates"])
