"""The recipe of ``model="neighbours"``: clean and sample the table, rank its features, and search near the ranking."""

from dataclasses import replace

import numpy as np
from sklearn.base import clone

from jaxfs.data.dataset import Dataset
from jaxfs.data.screening import Screening
from jaxfs.searches.base import Relative, Search
from jaxfs.searches.seeded_chc import SeededCHC
from jaxfs.selection.config import Config, Stages
from jaxfs.selection.default.steady import (
    leak_notices,
    reported_task,
    steady_task,
    steady_weights,
    with_trials,
)
from jaxfs.selection.measures import rank_usable
from jaxfs.selection.notices import with_notices
from jaxfs.selection.sampling import clean_and_sample
from jaxfs.selection.stage import Stage

# Past this many rows the trials are cut. Their cost grows with the square of the rows, and a ranking from so
# many rows leaves the search little to correct.
_FULL_SEARCH_ROWS, _MIN_TRIALS = 2_000, 500
_TRIALS_PER_SUBSET = 16  # A table of a few features has so few subsets that this many trials each suffice.
_DEPARTURE_ROWS = 0.3  # A change to the ranking's best prefix must lower the loss by this / n_rows.


def neighbours_recipe(config: Config, dataset: Dataset, screening: Screening, seed: int) -> Stages:
    """Search a sample of the rows by a steadier score than the one that the result reports."""
    sample = clean_and_sample(config, dataset, screening.set_aside, seed)
    task, usable, notices = sample.task, sample.usable, sample.notices
    searched, evaluator = task.dataset, config.evaluator
    search = _sized_search(config, searched, int(usable.sum()))
    task = replace(task, workload=search.work(config.space).times(config.n_runs))
    ranked, steady = steady_weights(sample.ranked, task, config.scoring), steady_task(task, config.scoring)
    task = reported_task(task)
    assert search.measure is not None
    ranking = np.where(usable, rank_usable(search.measure, ranked, usable, task.n_threads), -np.inf)
    notices += leak_notices(evaluator, steady, ranking)
    surrogate = (
        steady if searched.is_regression or task.scoring in ("accuracy", "balanced_accuracy") else None
    )

    result = yield Stage(search, evaluator, config.space, task, ranking, surrogate, set_aside=~usable)

    return with_notices(with_trials(result, search.trials), notices, ~usable)


def _sized_search(config: Config, searched: Dataset, n_features: int) -> Search:
    """The search, with its trials and its penalty suited to the table's shape."""
    if not isinstance(search := clone(config.search), SeededCHC):
        return search
    n_rows = searched.n_rows
    if not config.search_is_named and n_rows > _FULL_SEARCH_ROWS:
        search.trials = max(_MIN_TRIALS, search.trials * _FULL_SEARCH_ROWS**2 // n_rows**2)
    search.trials = min(search.trials, _TRIALS_PER_SUBSET * 2 ** min(n_features, 30))
    if search.departure_penalty is None:
        penalty = _DEPARTURE_ROWS / n_rows
        search.departure_penalty = Relative(penalty) if searched.is_regression else penalty
    return search
