"""``FeatureSelector``: any search with any evaluator, as a scikit-learn transformer."""

import copy
import time
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxfs.data.dataset import Dataset
from jaxfs.data.schema import as_frame
from jaxfs.data.screening import Screening
from jaxfs.engine.checkpoint import Checkpoint, open_checkpoint
from jaxfs.engine.labels import labels_of
from jaxfs.engine.processes import together
from jaxfs.engine.progress import Callback
from jaxfs.engine.provenance import Provenance, plain
from jaxfs.engine.result import Result
from jaxfs.engine.result_file import from_document, to_document
from jaxfs.engine.sharing import run_shared
from jaxfs.estimators.classifier import TableInputMixin
from jaxfs.estimators.constraints import excluded_by_all, feature_indices, make_space, names_numeric_labels
from jaxfs.estimators.default import is_default, plan_default
from jaxfs.estimators.pairing import Plan, check_pair, compute_prior
from jaxfs.estimators.registry import make_evaluator, make_pair
from jaxfs.estimators.running import Runs
from jaxfs.estimators.screening import narrowed_space, screen_for, without_signal
from jaxfs.estimators.tasks import task_for
from jaxfs.estimators.transforming import as_array, check_labels, with_exact_dtypes
from jaxfs.estimators.vetting import NO_USABLE_COLUMN, copies_notice, point_out_kept
from jaxfs.estimators.workload import guess_workload
from jaxfs.evaluators.base import Evaluator, Objective
from jaxfs.evaluators.sklearn_compat import unfitted
from jaxfs.options import check_count
from jaxfs.searches.base import Relative, Search
from jaxfs.searches.space import Space
from jaxfs.searches.stepwise import StepwiseSearch

_SEEDS = 2**32
_NOT_SETTINGS = "random_state", "callbacks", "n_jobs", "progress", "checkpoint"


class FeatureSelector(TableInputMixin, SelectorMixin, BaseEstimator):
    """Find the columns that a classifier needs. The subset is never empty.

    Under any search it first screens the table: it sets aside row numbers, times of entry and ids, and keeps
    copied or related rows on one side of every split. By default it then samples a tall table, and runs
    ``SeededCHC`` on ``SmoothNeighbours``. ``result_.notices`` says what it set aside, sampled or found suspicious.

    Args:
        search: A search such as ``CHC(trials=5000)``, or its name. Beside a named evaluator,
            ``"auto"`` is plain CHC.
        evaluator: An evaluator such as ``EDT(scale="none")``, its name, or any scikit-learn classifier.
            Beside a named search other than ``"gates"`` or ``"seeded_chc"``, ``"auto"`` is EDT.
        cv: A fold count, ``"loo"``, a scikit-learn splitter, a list of ``(train, query)`` rows, or
            ``PerRun``. ``"auto"`` is leave-one-out for the decision tables and neighbours, and five folds for
            other models.
        scoring: ``"accuracy"``, ``"balanced_accuracy"``, ``"f1_macro"``, ``"matthews_corrcoef"``,
            ``"roc_auc"`` or ``"neg_log_loss"``; for a scikit-learn model, any of its scorers. ``"auto"`` is
            balanced accuracy if the largest class is over 1.5 times the smallest, and otherwise accuracy.
        n_runs: How many independent runs to make. The best one's subset is kept.
        random_state: The seed. The one that was used is in ``result_.seed``.
        checkpoint: A file that keeps the search as it goes. Fitting again with the same data and options
            resumes from it; any other fit is refused.
        callbacks: Functions given a ``Progress`` after each generation. Returning True stops the search.
        n_jobs: Threads for work on the CPU; ``None`` is every core.
        progress: Whether to show a progress bar; ``None`` shows one in terminals and notebooks.
        min_features: The fewest features to keep.
        max_features: The most features to keep.
        include: Labels or positions of features to keep whatever they score. Here and below, a number is a
            label if the table's columns are labelled by numbers, and otherwise a position.
        exclude: Labels or positions of features never to keep.
        feature_groups: Features that enter and leave together: lists of labels or positions, a dict of such
            lists, or a group's name for each feature. Sizes still count features.
        costs: One cost for each feature, or a dict by label or position, in which the others are free.
        max_cost: The most that the subset may cost.
        cost_penalty: The score that one unit of cost is worth. The search takes it off each subset's score.
        keep: Labels or positions of columns that screening must not set aside or take for ids, or ``True`` for
            all. Unlike those in ``include``, they need not be selected.
        screen: Whether to screen the table. ``False`` takes every column for a feature and every row for an
            independent case, as published protocols do.

    Attributes:
        support_: Which features were selected.
        result_: The scores, runs, history and trade-off.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> FeatureSelector(max_features=1, random_state=0).fit(X, y).get_feature_names_out()
        array(['petal width (cm)'], dtype=object)
    """

    # A selector that was pickled before these options existed lacks them.
    keep: Any = None
    screen: Any = True

    def __init__(
        self,
        search: Any = "auto",
        evaluator: Any = "auto",
        *,
        cv: Any = "auto",
        scoring: Any = "auto",
        n_runs: int = 1,
        random_state: Any = None,
        checkpoint: Any = None,
        callbacks: Sequence[Callback] | Callback | None = None,
        n_jobs: int | None = None,
        progress: bool | None = None,
        min_features: int = 1,
        max_features: int | None = None,
        include: Sequence[Hashable] | None = None,
        exclude: Sequence[Hashable] | None = None,
        feature_groups: Any = None,
        costs: Any = None,
        max_cost: float | None = None,
        cost_penalty: float = 0.0,
        keep: Sequence[Hashable] | bool | None = None,
        screen: bool | Screening = True,
    ) -> None:
        self.search = search
        self.evaluator = evaluator
        self.cv = cv
        self.scoring = scoring
        self.n_runs = n_runs
        self.random_state = random_state
        self.checkpoint = checkpoint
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
        self.keep = keep
        self.screen = screen

    @together("fit")
    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Search for the best subset.

        On Ctrl-C the selector is fitted with the best subset so far, and then the interrupt goes on, so that
        an enclosing grid search stops too. Under ``jax.distributed`` every process must make the same call.

        Args:
            X: A table that may hold numeric, nominal and missing values.
            y: Each row's class.
            groups: Each row's group, such as its patient. No fold or neighbour crosses a group.
            sample_weight: Each row's weight, in training and in the score.
        """
        dataset = Dataset.of(X, y, groups, sample_weight, partial(excluded_by_all, [self]))
        callbacks = _as_callbacks(self.callbacks)
        validate_data(FeatureSelector(), X, skip_check_array=True)  # bad names are refused before the work
        provenance = Provenance.of(settings_of(self), dataset)
        with open_checkpoint(self.checkpoint, "selection") as checkpoint:
            checkpoint.claim_table(dataset, provenance.fingerprint, **provenance.settings)
            seed = settle_seed(self.random_state, checkpoint)
            checkpoint.restart_if_outdated(names_numeric_labels(self, dataset.frame.columns))
            if (outcome := checkpoint.outcome) is not None:
                result = from_document(outcome)
            else:
                result = self._search(dataset, seed, callbacks, provenance, checkpoint)
                # Callbacks may have cut the search short, and would want to see it again.
                if checkpoint and not (callbacks or result.interrupted):
                    checkpoint.finish(to_document(result))
            validate_data(self, dataset.frame if hasattr(X, "columns") else X, skip_check_array=True)
            self.result_ = replace(result, feature_labels=labels_of(dataset.frame))
            self.support_ = result.support.copy()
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
        """Keep the selected columns, with their values untouched.

        Where no numeric dtype holds them all, as with long integers beside floats, the array is of objects.
        """
        check_is_fitted(self)
        if not (isinstance(X, list | tuple | np.ma.MaskedArray) or hasattr(X, "columns")):
            return super().transform(X)
        # scikit-learn would first give all the columns one dtype, which a mixed table does not have.
        frame, features = as_frame(X), np.flatnonzero(self.support_)
        validate_data(self, frame if hasattr(X, "columns") else X, skip_check_array=True, reset=False)
        check_labels(X, self.result_.feature_labels)
        output = (
            getattr(self, "_sklearn_output_config", {}).get("transform") or get_config()["transform_output"]
        )
        if output == "polars" and hasattr(X, "to_pandas"):
            return X[:, features.tolist()]
        kept = with_exact_dtypes(frame.iloc[:, features], X)
        return as_array(kept) if output == "default" else kept

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn. ``search__population`` and the like also reach a part given by its name."""
        if any("__" in key for key in params):
            given = {part: params.get(part, getattr(self, part)) for part in ("search", "evaluator")}
            for part, made in zip(given, make_pair(*given.values()), strict=True):
                if isinstance(given[part], str) and any(key.startswith(f"{part}__") for key in params):
                    params[part] = made
        return super().set_params(**params)

    def __sklearn_clone__(self) -> Self:
        """The evaluator is copied apart, since scikit-learn cannot clone a CatBoost model that holds a list."""
        others = copy.copy(self)
        others.evaluator = None
        twin = BaseEstimator.__sklearn_clone__(others)
        twin.evaluator = unfitted(self.evaluator)
        return twin

    def _get_support_mask(self) -> Bool[np.ndarray, " features"]:
        check_is_fitted(self)
        return self.support_

    def _search(
        self,
        dataset: Dataset,
        seed: int,
        callbacks: list[Callback],
        provenance: Provenance,
        checkpoint: Checkpoint,
    ) -> Result:
        started = time.perf_counter()
        search, evaluator = make_pair(self.search, self.evaluator)
        check_pair(search, evaluator)
        check_count("n_runs", self.n_runs, 1, 100_000)
        space = make_space(self, dataset.frame.columns)
        _index_start(search, dataset.frame.columns)
        search.check(space)
        screening = screen_for(self, dataset, space)
        plan, space = self._plan(search, evaluator, dataset, space, screening, seed)
        second = self._bind_filter(search, plan.task.dataset, seed)
        checkpoint.restart_if_outdated(_screening_matters(screening, plan, checkpoint))
        folds = (fold for validation in plan.task.validations for fold in validation.folds)
        checkpoint.claim_folds(folds, may_be_outdated=dataset.groups is not None or screening.changes_rows)
        # The default may have cut its trials, and a repeat of this run must make as many.
        provenance = replace(provenance, settings=provenance.settings | _trials_made(provenance, search))

        def complete(objective: Objective, shown: Objective | None, second: Objective | None) -> Result:
            shared = plan._replace(objective=objective, shown=shown)
            runs = Runs.of(search, space, shared, second, seed, self.n_runs, checkpoint, self.cost_penalty)
            notices = *screening.notices, *plan.notices, *checkpoint.notices()
            standing, trace, records = runs.complete(callbacks, self.progress)
            notices += runs.failures.notices()
            penalty = getattr(search, "size_penalty", 0.0)
            result = Result(
                standing,
                trace,
                dataset.schema.names,
                scoring=str(plan.task.scoring) if plan.task.validations else type(evaluator).__name__,
                seed=seed,
                backend=plan.objective.backend,
                seconds=time.perf_counter() - started,
                size_penalty=penalty * runs.unit if isinstance(penalty, Relative) else penalty,
                notices=notices,
                costs=runs.space.costs,
                cost_penalty=self.cost_penalty,
                provenance=provenance,
                score_unit=runs.unit,
            )
            if plan.set_aside is not None and not plan.set_aside.all():
                kept = point_out_kept(result.feature_names, result.support & plan.set_aside)
                result = replace(result, notices=(*notices, *kept))
            return runs.with_trade_off(result, records)

        return run_shared(complete, [plan.objective, plan.shown, second], to_document, from_document)

    def _plan(
        self,
        search: Search,
        evaluator: Evaluator,
        dataset: Dataset,
        space: Space,
        screening: Screening,
        seed: int,
    ) -> tuple[Plan, Space]:
        dataset, set_aside = screening.apply(dataset), screening.set_aside
        if is_default(search, evaluator):
            return plan_default(self, search, evaluator, dataset, space, set_aside, seed), space
        narrowed = (
            narrowed_space(self, search, dataset.frame.columns, set_aside) if set_aside.any() else space
        )
        if narrowed is None:
            dataset = without_signal(dataset, set_aside)
        task = task_for(self, dataset, evaluator, seed)
        task = replace(task, workload=guess_workload(search, narrowed or space, self.n_runs))
        notices = [copies_notice(screening.n_copies, dataset.n_rows)] * bool(screening.n_copies)
        notices += [NO_USABLE_COLUMN] * bool(set_aside.all())
        plan = Plan(task, evaluator.bind(task), compute_prior(search, task), notices=tuple(notices))
        return (plan._replace(set_aside=set_aside), space) if narrowed is None else (plan, narrowed)

    def _bind_filter(self, search: Search, dataset: Dataset, seed: int) -> Objective | None:
        if search.filter is None:
            return None
        evaluator = make_evaluator(search.filter)
        return evaluator.bind(task_for(self, dataset, evaluator, seed))


def settings_of(selector: FeatureSelector) -> dict[str, Any]:
    """The options that decide a result beside the seed, with the search and the evaluator spelt out."""
    search, evaluator = make_pair(selector.search, selector.evaluator)
    options = selector.get_params(deep=False) | {
        "search": search,
        "evaluator": evaluator,
        "screen": bool(selector.screen),
    }
    return {name: value for name, value in options.items() if name not in _NOT_SETTINGS}


def draw_seed(random_state: Any) -> int:
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(_SEEDS, dtype=np.int64))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(_SEEDS))
    check_count("random_state", random_state, 0, _SEEDS - 1)
    return int(random_state)


def settle_seed(random_state: Any, checkpoint: Checkpoint) -> int:
    """As ``draw_seed``, but a job without a whole number for a seed adopts its checkpoint's."""
    return checkpoint.settle_seed(draw_seed(random_state), drawn=not isinstance(random_state, Integral))


def _screening_matters(screening: Screening, plan: Plan, checkpoint: Checkpoint) -> bool:
    """Whether the search meets other rows or columns than it did in a checkpoint that was begun unscreened."""
    searched = plan.task.dataset
    n_groups = searched.n_rows if searched.groups is None else len(np.unique(searched.groups))
    if screening.stray.any() or (
        searched.related is not None and len(np.unique(searched.related)) < n_groups
    ):
        return True
    if plan.set_aside is not None and (
        prior := checkpoint.arrays("prior")
    ):  # the default had a rule of its own
        return not np.array_equal(np.isneginf(prior["prior"]), plan.set_aside)
    return bool(screening.set_aside.any())


def _trials_made(provenance: Provenance, search: Search) -> dict[str, Any]:
    recorded = provenance.settings["search"]
    if "trials" not in recorded["options"]:
        return {}
    return {"search": recorded | {"options": recorded["options"] | {"trials": plain(search.trials)}}}


def _as_callbacks(callbacks: Any) -> list[Callback]:
    listed = (
        list(callbacks) if isinstance(callbacks, list | tuple) else [] if callbacks is None else [callbacks]
    )
    if not all(map(callable, listed)):
        raise ValueError(f"callbacks must be functions, not {callbacks!r}.")
    return listed


def _index_start(search: Search, labels: pd.Index) -> None:
    """Searches never see the table, so they are given positions for the labels in ``start``."""
    if (
        isinstance(search, StepwiseSearch)
        and isinstance(search.start, Iterable)
        and not isinstance(search.start, str)
    ):
        search.start = feature_indices("start", search.start, labels)
