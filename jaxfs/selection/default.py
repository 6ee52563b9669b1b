"""The default recipe: clean and sample the table, rank its features, and search near the ranking.

Every amount of work follows from the table's shape, and none from the clock, so a seed repeats the result.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from jaxtyping import Float
from sklearn.base import clone

from jaxfs._utils.placement import Workload
from jaxfs.data.dataset import Dataset
from jaxfs.data.screening import Screening, listed_columns
from jaxfs.engine.provenance import plain
from jaxfs.engine.result import Result
from jaxfs.evaluators.base import Evaluator, Task
from jaxfs.evaluators.smooth import SmoothNeighbours
from jaxfs.metrics.probabilities import Brier
from jaxfs.rankings.registry import rank
from jaxfs.searches.base import Search
from jaxfs.searches.gates import Gates
from jaxfs.searches.seeded_chc import SeededCHC
from jaxfs.selection.config import Config, Stages
from jaxfs.selection.notices import with_notices
from jaxfs.selection.sampling import clean_and_sample
from jaxfs.selection.stage import Stage

# Past this many rows the trials are cut. Their cost grows with the square of the rows, and a ranking from so
# many rows leaves the search little to correct.
_FULL_SEARCH_ROWS, _MIN_TRIALS = 2_000, 500
_TRIALS_PER_SUBSET = 16  # A table of a few features has so few subsets that this many trials each suffice.
_DEPARTURE_ROWS = 0.3  # A change to the ranking's best prefix must lower the loss by this / n_rows.
_HALF_WEIGHT_ROWS = 50  # Balancing gives a class of this many rows half the weight, since few rows are noisy.
_LEAK_SUSPECTS = 8
# A leak's loss is under this share of the loss with no feature. A column that is 1% wrong is at about 0.045.
_LEAK_LOSS = 0.06


def is_default(search: Search, evaluator: Evaluator) -> bool:
    """Whether these are the default's own parts. Results and checkpoints record it so, and not as ``"auto"``."""
    return isinstance(search, SeededCHC | Gates) and isinstance(evaluator, SmoothNeighbours)


def default_recipe(config: Config, dataset: Dataset, screening: Screening, seed: int) -> Stages:
    """Search a sample of the rows by the Brier score, which is smoother than accuracy, and report accuracy."""
    ranked, task, usable, notices = clean_and_sample(config, dataset, screening.set_aside, seed)
    searched, evaluator = task.dataset, config.evaluator
    search = _sized_search(config, searched.n_rows, int(usable.sum()))
    task = replace(task, workload=search.work(config.space).times(config.n_runs))
    brier = replace(task, scoring=Brier.name)
    if task.scoring == "balanced_accuracy":
        half_weight_rows = _HALF_WEIGHT_ROWS if config.scoring == "auto" else 0
        ranked = _balanced(ranked, half_weight_rows)
        brier = replace(brier, dataset=_balanced(searched, half_weight_rows))
        task = replace(task, dataset=_balanced(searched, 0))
    assert search.measure is not None
    ranking = np.where(usable, rank(search.measure, ranked, task.n_threads), -np.inf)
    notices += _leak_notices(evaluator, brier, ranking)
    surrogate = brier if task.scoring in ("accuracy", "balanced_accuracy") else None

    result = yield Stage(search, evaluator, config.space, task, ranking, surrogate, set_aside=~usable)

    return with_notices(_with_trials(result, search.trials), notices, ~usable)


def _sized_search(config: Config, n_rows: int, n_features: int) -> Search:
    """The search, with its trials and its penalty suited to the table's shape."""
    if not isinstance(search := clone(config.search), SeededCHC):
        return search
    if not config.search_is_named and n_rows > _FULL_SEARCH_ROWS:
        search.trials = max(_MIN_TRIALS, search.trials * _FULL_SEARCH_ROWS**2 // n_rows**2)
    search.trials = min(search.trials, _TRIALS_PER_SUBSET * 2 ** min(n_features, 30))
    if search.departure_penalty is None:
        search.departure_penalty = _DEPARTURE_ROWS / n_rows
    return search


def _with_trials(result: Result, trials: int | None) -> Result:
    """Record the trials that the search was allowed, so that a repeat of this run makes as many."""
    assert result.provenance is not None
    settings = result.provenance.settings
    search = settings["search"] | {"options": settings["search"]["options"] | {"trials": plain(trials)}}
    return replace(result, provenance=replace(result.provenance, settings=settings | {"search": search}))


def _leak_notices(
    evaluator: Evaluator, brier: Task, ranking: Float[np.ndarray, " features"]
) -> Iterator[str]:
    """Try each of the best-ranked columns alone, and name those that predict the class almost perfectly."""
    suspects = np.sort(np.argsort(-ranking, kind="stable")[:_LEAK_SUSPECTS])
    task = replace(brier, dataset=brier.dataset.take_columns(suspects), workload=Workload())
    *alone, without_any = 1 - evaluator.bind(task).score(np.eye(len(suspects) + 1, len(suspects), dtype=bool))
    if (found := np.less(alone, _LEAK_LOSS * without_any)).any():
        yield (
            f"Predicts the class almost perfectly alone: {listed_columns(task.dataset.schema.names, found)}. "
            "If it is known only once the class is, that is a leak: exclude it."
        )


def _balanced(dataset: Dataset, half_weight_rows: int) -> Dataset:
    """Give large classes equal weight, and small ones less: one of ``half_weight_rows`` rows gets half."""
    counts = np.bincount(dataset.labels)[dataset.labels]
    shares: Float[np.ndarray, " rows"] = dataset.weights / dataset.class_weights[dataset.labels]
    return replace(dataset, weights=shares * counts / (counts + half_weight_rows))
