"""``FeatureSelector``: any search with any evaluator, as a scikit-learn transformer."""

import copy
from collections.abc import Hashable, Sequence
from functools import partial
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Shaped
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxfs.data.dataset import Dataset
from jaxfs.data.schema import as_frame
from jaxfs.engine.checkpoint import open_checkpoint
from jaxfs.engine.processes import collective
from jaxfs.engine.progress import Callback
from jaxfs.estimators.classifier import TableInputMixin
from jaxfs.estimators.transforming import as_array, check_labels, with_exact_dtypes
from jaxfs.evaluators.sklearn_compat import unfitted
from jaxfs.selection.columns import excluded_by_all
from jaxfs.selection.job import Resample
from jaxfs.selection.options import make_config
from jaxfs.selection.registry import make_pair
from jaxfs.selection.select import select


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
        screen: bool = True,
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

    @collective("fit")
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
        dataset = Dataset.of(X, y, groups, sample_weight, partial(excluded_by_all, [self.exclude]))
        # Another instance checks the column names, so that this one stays unfitted if they are refused.
        validate_data(FeatureSelector(), X, skip_check_array=True)
        config = make_config(self, dataset.frame.columns)
        with open_checkpoint(self.checkpoint, "selection") as checkpoint:
            (result,) = select(config, dataset, [Resample(checkpoint=checkpoint)])
            validate_data(self, dataset.frame if hasattr(X, "columns") else X, skip_check_array=True)
            self.result_, self.support_ = result, result.support.copy()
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
        output = self._output_format()
        if output == "polars" and hasattr(X, "to_pandas"):
            return X[:, features.tolist()]
        kept = with_exact_dtypes(frame.iloc[:, features], X)
        return as_array(kept) if output == "default" else kept

    def get_feature_names_out(self, input_features: Any = None) -> Shaped[np.ndarray, " selected"]:
        """The selected columns' labels, which stay themselves if they are not text, unless the output is Polars."""
        names, labels = super().get_feature_names_out(input_features), self.result_.feature_labels
        if labels is None or input_features is not None:
            return names
        kept = pd.Index(list(compress(labels, self.support_)), tupleize_cols=False)
        return (kept.map(str) if self._output_format() == "polars" else kept).to_numpy()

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

    def _output_format(self) -> str:
        return (
            getattr(self, "_sklearn_output_config", {}).get("transform") or get_config()["transform_output"]
        )

    def _get_support_mask(self) -> Bool[np.ndarray, " features"]:
        check_is_fitted(self)
        return self.support_
