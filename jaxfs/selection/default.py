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
from jaxfs.data.scaling import tempered_target
from jaxfs.data.screening import Screening, listed_columns
from jaxfs.data.targets import Numbers
from jaxfs.engine.provenance import plain
from jaxfs.engine.result import Result
from jaxfs.evaluators.base import Evaluator, Task
from jaxfs.evaluators.smooth import SmoothNeighbours
from jaxfs.metrics.probabilities import Brier
from jaxfs.metrics.regression import R2
from jaxfs.searches.base import Relative, Search
from jaxfs.searches.gates import Gates
from jaxfs.searches.seeded_chc import SeededCHC
from jaxfs.selection.config import Config, Stages
from jaxfs.selection.measures import rank_usable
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
_NUMERIC_LEAK_LOSS = 0.02  # This is stricter, since an honest measurement often explains 95% of a number.


def is_default(search: Search, evaluator: Evaluator) -> bool:
    """Whether these are the default's own parts. Results and checkpoints record it so, and not as ``"auto"``."""
    return isinstance(search, SeededCHC | Gates) and isinstance(evaluator, SmoothNeighbours)


def default_recipe(config: Config, dataset: Dataset, screening: Screening, seed: int) -> Stages:
    """Search a sample of the rows by a steadier score than the one that the result reports.

    For classes that is the Brier score. For numbers it is the R2 of the tempered target, in which a few extreme
    rows cannot choose the features.
    """
    ranked, task, usable, notices = clean_and_sample(config, dataset, screening.set_aside, seed)
    searched, evaluator = task.dataset, config.evaluator
    search = _sized_search(config, searched, int(usable.sum()))
    task = replace(task, workload=search.work(config.space).times(config.n_runs))
    if searched.is_regression:
        tempered = Numbers(tempered_target(searched.target.numbers(), searched.weights))
        steady = replace(task, dataset=replace(searched, target=tempered), scoring=R2.name)
    else:
        steady = replace(task, scoring=Brier.name)
    if task.scoring == "balanced_accuracy":
        half_weight_rows = _HALF_WEIGHT_ROWS if config.scoring == "auto" else 0
        ranked = _balanced(ranked, half_weight_rows)
        steady = replace(steady, dataset=_balanced(searched, half_weight_rows))
        task = replace(task, dataset=_balanced(searched, 0))
    assert search.measure is not None
    ranking = np.where(usable, rank_usable(search.measure, ranked, usable, task.n_threads), -np.inf)
    notices += _leak_notices(evaluator, steady, ranking)
    surrogate = (
        steady if searched.is_regression or task.scoring in ("accuracy", "balanced_accuracy") else None
    )

    result = yield Stage(search, evaluator, config.space, task, ranking, surrogate, set_aside=~usable)

    return with_notices(_with_trials(result, search.trials), notices, ~usable)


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


def _with_trials(result: Result, trials: int | None) -> Result:
    """Record the trials that the search was allowed, so that a repeat of this run makes as many."""
    assert result.provenance is not None
    settings = result.provenance.settings
    search = settings["search"] | {"options": settings["search"]["options"] | {"trials": plain(trials)}}
    return replace(result, provenance=replace(result.provenance, settings=settings | {"search": search}))


def _leak_notices(
    evaluator: Evaluator, steady: Task, ranking: Float[np.ndarray, " features"]
) -> Iterator[str]:
    """Try each of the best-ranked columns alone, and name those that predict the target almost perfectly."""
    suspects = np.sort(np.argsort(-ranking, kind="stable")[:_LEAK_SUSPECTS])
    task = replace(steady, dataset=steady.dataset.take_columns(suspects), workload=Workload())
    *alone, without_any = 1 - evaluator.bind(task).score(np.eye(len(suspects) + 1, len(suspects), dtype=bool))
    share, target = (_NUMERIC_LEAK_LOSS, "target") if task.dataset.is_regression else (_LEAK_LOSS, "class")
    if (found := np.less(alone, share * without_any)).any():
        yield (
            f"Predicts the {target} almost perfectly alone: {listed_columns(task.dataset.schema.names, found)}. "
            f"If it is known only once the {target} is, that is a leak: exclude it."
        )


def _balanced(dataset: Dataset, half_weight_rows: int) -> Dataset:
    """Give large classes equal weight, and small ones less: one of ``half_weight_rows`` rows gets half."""
    counts = np.bincount(dataset.labels)[dataset.labels]
    shares: Float[np.ndarray, " rows"] = dataset.weights / dataset.class_weights[dataset.labels]
    return replace(dataset, weights=shares * counts / (counts + half_weight_rows))
