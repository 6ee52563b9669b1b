"""``FeatureSelector``: any search with any evaluator, as a scikit-learn transformer."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from jaxtyping import Bool, Float
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxfs.data.dataset import Dataset
from jaxfs.data.schema import as_frame
from jaxfs.engine.driver import drive
from jaxfs.engine.genetic import CompiledStepper, HostStepper
from jaxfs.engine.progress import Callback, ProgressBar
from jaxfs.engine.provenance import Provenance
from jaxfs.engine.records import Records
from jaxfs.engine.refinement import refine
from jaxfs.engine.rescoring import RescoredStepper
from jaxfs.engine.result import Result, score_of
from jaxfs.engine.stepper import Stepper
from jaxfs.engine.stepwise import StepwiseStepper
from jaxfs.engine.trade_off import TradeOff
from jaxfs.estimators.classifier import TableInputMixin
from jaxfs.estimators.constraints import feature_indices, make_space
from jaxfs.estimators.default import is_default, plan_default
from jaxfs.estimators.pairing import Plan, check_pair, compute_prior
from jaxfs.estimators.registry import make_evaluator, make_pair
from jaxfs.estimators.subsets import make_task
from jaxfs.evaluators.base import Evaluator, Objective, Task
from jaxfs.evaluators.uncertainty import standard_errors
from jaxfs.options import check_count
from jaxfs.searches.base import Search
from jaxfs.searches.genetic import GeneticSearch
from jaxfs.searches.space import Space
from jaxfs.searches.stepwise import StepwiseSearch

_SEEDS = 2**32
_NOT_SETTINGS = "random_state", "callbacks", "n_jobs", "progress", "checkpoint"


class FeatureSelector(TableInputMixin, SelectorMixin, BaseEstimator):
    """Find the columns that a classifier needs. The subset is never empty.

    By default it sets aside constant columns and row ids, samples a tall table, and runs ``SeededCHC`` on
    ``SmoothNeighbours``. ``result_.notices`` says what it set aside, sampled or found suspicious.

    Args:
        search: A search such as ``CHC(trials=5000)``, or its name. Beside a named evaluator,
            ``"auto"`` is plain CHC.
        evaluator: An evaluator such as ``EDT(scale="none")``, its name, or any scikit-learn classifier.
            Beside a named search other than ``"gates"``, ``"auto"`` is EDT.
        cv: A fold count, ``"loo"``, a scikit-learn splitter, a list of ``(train, query)`` rows, or
            ``PerRun``. ``"auto"`` is leave-one-out for the decision tables and neighbours, and five folds for
            other models.
        scoring: ``"accuracy"``, ``"balanced_accuracy"``, ``"f1_macro"`` or ``"matthews_corrcoef"``.
            ``"auto"`` is balanced accuracy if the largest class is over 1.5 times the smallest, and otherwise
            accuracy.
        n_runs: How many independent runs to make. The best one's subset is kept.
        random_state: The seed. The one that was used is in ``result_.seed``.
        callbacks: Functions given a ``Progress`` after each generation. Returning True stops the search.
        n_jobs: Threads for work on the CPU; ``None`` is every core.
        progress: Whether to show a progress bar; ``None`` shows one in terminals and notebooks.
        min_features: The fewest features to keep.
        max_features: The most features to keep.
        include: Names or indices of features to keep whatever they score.
        exclude: Names or indices of features never to keep.
        feature_groups: Features that enter and leave together: lists of names or indices, a dict of such
            lists, or one label for each feature. Sizes still count features.
        costs: One cost for each feature, or a dict by name or index, in which the others are free.
        max_cost: The most that the subset may cost.
        cost_penalty: The score that one unit of cost is worth. The search takes it off each subset's score.

    Attributes:
        support_: Which features were selected.
        result_: The scores, runs, history and trade-off.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> FeatureSelector(max_features=1, random_state=0).fit(X, y).get_feature_names_out()
        array(['petal width (cm)'], dtype=object)
    """

    def __init__(
        self,
        search: Any = "auto",
        evaluator: Any = "auto",
        *,
        cv: Any = "auto",
        scoring: Any = "auto",
        n_runs: int = 1,
        random_state: Any = None,
        callbacks: Sequence[Callback] | Callback | None = None,
        n_jobs: int | None = None,
        progress: bool | None = None,
        min_features: int = 1,
        max_features: int | None = None,
        include: Sequence[str | int] | None = None,
        exclude: Sequence[str | int] | None = None,
        feature_groups: Any = None,
        costs: Any = None,
        max_cost: float | None = None,
        cost_penalty: float = 0.0,
    ) -> None:
        self.search = search
        self.evaluator = evaluator
        self.cv = cv
        self.scoring = scoring
        self.n_runs = n_runs
        self.random_state = random_state
        self.callbacks = callbacks
        self.n_jobs = n_jobs
        self.progress = progress
        self.min_features = min_features
        self.max_features = max_features
        self.include = include
        self.exclude = exclude
        self.feature_groups = feature_groups
        self.costs = costs
        self.max_cost = max_cost
        self.cost_penalty = cost_penalty

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Search for the best subset.

        On Ctrl-C the selector is fitted with the best subset so far, and then the interrupt goes on, so that
        an enclosing grid search stops too.

        Args:
            X: A table that may hold numeric, nominal and missing values.
            y: Each row's class.
            groups: Each row's group, such as its patient. No fold or neighbour crosses a group.
            sample_weight: Each row's weight, in training and in the score.
        """
        started = time.perf_counter()
        search, evaluator = make_pair(self.search, self.evaluator)
        check_pair(search, evaluator)
        check_count("n_runs", self.n_runs, 1, 100_000)
        callbacks, seed = _as_callbacks(self.callbacks), draw_seed(self.random_state)
        dataset = Dataset.of(X, y, groups, sample_weight)
        provenance = Provenance.of(settings_of(self), dataset)
        space = make_space(self, dataset.schema.names)
        _index_start(search, dataset.schema.names)
        search.check(space)
        task, objective, prior, shown, notices = self._plan(search, evaluator, dataset, space, seed)
        space = search.limit(space, prior)

        stepper = self._make_stepper(search, space, task, objective, prior, seed)
        rescored = None if shown is None else RescoredStepper(stepper, shown, len(task.validations) > 1)
        standing, trace = drive(rescored or stepper, callbacks, ProgressBar(self.progress, search.trials))
        if isinstance(stepper, StepwiseStepper):
            standing = stepper.settle(standing)
        standing = refine(standing, space, objective, len(task.validations) > 1)
        if rescored is not None:
            standing = rescored.rescore(standing)

        validate_data(self, X, skip_check_array=True)
        result = Result(
            standing,
            trace,
            dataset.schema.names,
            scoring=str(task.scoring) if task.validations else type(evaluator).__name__,
            seed=seed,
            backend=objective.backend,
            seconds=time.perf_counter() - started,
            size_penalty=getattr(search, "size_penalty", 0.0),
            notices=notices,
            costs=space.costs,
            cost_penalty=self.cost_penalty,
            provenance=provenance,
        )
        self.result_ = _with_trade_off(result, stepper.records(), space, task, shown)
        self.support_ = self.result_.support.copy()
        if self.result_.interrupted:
            raise KeyboardInterrupt
        return self

    def switch_to(self, point: float | str) -> Self:
        """Keep another subset of ``result_.trade_off``, without searching again. ``result_`` does not change.

        Args:
            point: A size or cost in that table's index, ``"smallest"`` for the smallest subset within one
                standard error of the best, or ``"selected"`` for the search's own answer.
        """
        check_is_fitted(self)
        assert self.result_.best_subsets is not None
        self.support_ = self.result_.best_subsets.mask(point, len(self.support_))
        return self

    def transform(self, X: Any) -> Any:
        """Keep the selected columns, with their values untouched."""
        check_is_fitted(self)
        if isinstance(X, list | tuple):  # NumPy would turn numbers beside text into text
            X = as_frame(X).infer_objects().to_numpy()
        return super().transform(X)

    def _get_support_mask(self) -> Bool[np.ndarray, " features"]:
        check_is_fitted(self)
        return self.support_

    def _plan(self, search: Search, evaluator: Evaluator, dataset: Dataset, space: Space, seed: int) -> Plan:
        options = self.cv, self.scoring, self.n_jobs, self.n_runs
        if is_default(search, evaluator):
            return plan_default(search, evaluator, dataset, space, *options, seed)
        task = make_task(dataset, evaluator, *options)
        return Plan(task, evaluator.bind(task), compute_prior(search, task))

    def _make_stepper(
        self,
        search: Search,
        space: Space,
        task: Task,
        objective: Objective,
        prior: Float[np.ndarray, " features"] | None,
        seed: int,
    ) -> Stepper:
        per_run = len(task.validations) > 1
        if isinstance(search, StepwiseSearch):
            second = self._bind_filter(search, task.dataset)
            return StepwiseStepper(search, space, objective, seed, self.n_runs, per_run, prior, second)
        assert isinstance(search, GeneticSearch)
        if objective.device_loss is not None:
            return CompiledStepper(search, space, objective.device_loss, seed, self.n_runs)
        return HostStepper(search, space, objective, seed, self.n_runs, per_run)

    def _bind_filter(self, search: Search, dataset: Dataset) -> Objective | None:
        if search.filter is None:
            return None
        evaluator = make_evaluator(search.filter)
        return evaluator.bind(make_task(dataset, evaluator, self.cv, self.scoring, self.n_jobs, self.n_runs))


def _with_trade_off(
    result: Result, records: Records, space: Space, task: Task, shown: Objective | None
) -> Result:
    seen, validation = records.losses < np.inf, result.best_run if len(task.validations) > 1 else 0
    masks, losses = space.expand(np.asarray(records.genes[seen])), np.asarray(records.losses[seen])
    if shown is not None and len(masks):
        losses = 1 - shown.score(masks, validation)
    masks, scores = np.vstack([result.support, masks]), np.append(result.score, score_of(losses))
    errors = standard_errors(task, scores, validation)
    return replace(result, best_subsets=TradeOff.of(masks, scores, errors, space.costs))


def settings_of(selector: FeatureSelector) -> dict[str, Any]:
    """The options that decide a result beside the seed, with the search and the evaluator spelt out."""
    search, evaluator = make_pair(selector.search, selector.evaluator)
    options = selector.get_params(deep=False) | {"search": search, "evaluator": evaluator}
    return {name: value for name, value in options.items() if name not in _NOT_SETTINGS}


def draw_seed(random_state: Any) -> int:
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(_SEEDS, dtype=np.int64))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(_SEEDS))
    check_count("random_state", random_state, 0, _SEEDS - 1)
    return int(random_state)


def _as_callbacks(callbacks: Any) -> list[Callback]:
    listed = (
        list(callbacks) if isinstance(callbacks, list | tuple) else [] if callbacks is None else [callbacks]
    )
    if not all(map(callable, listed)):
        raise ValueError(f"callbacks must be functions, not {callbacks!r}.")
    return listed


def _index_start(search: Search, names: Sequence[str]) -> None:
    """Searches never see the table, so they are given indices for the names in ``start``."""
    if (
        isinstance(search, StepwiseSearch)
        and isinstance(search.start, Iterable)
        and not isinstance(search.start, str)
    ):
        search.start = feature_indices("start", search.start, names)
