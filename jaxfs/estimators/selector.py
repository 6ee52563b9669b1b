"""``FeatureSelector``: any search with any evaluator, as a scikit-learn transformer."""

import copy
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxfs.engine.checkpoint import open_checkpoint
from jaxfs.engine.processes import collective
from jaxfs.engine.progress import Callback
from jaxfs.estimators.transforming import ColumnSelector
from jaxfs.evaluators.sklearn_compat import unfitted
from jaxfs.selection.columns import excluded_by_all
from jaxfs.selection.encoding import encode_table, selector_needs
from jaxfs.selection.job import Resample
from jaxfs.selection.options import make_config, selector_as_begun
from jaxfs.selection.registry import make_pair
from jaxfs.selection.select import select


class FeatureSelector(ColumnSelector):
    """Find the columns of a table that a model needs, and drop the rest.

    It is a scikit-learn transformer: ``fit`` chooses the columns, which are called features, and ``transform``
    keeps them. The table may mix numbers, categories and missing values. At least one feature is always kept.

    A selection has two parts. A *search* proposes subsets of the features, and an *evaluator* scores each
    subset, usually by how well a model predicts held-out rows from it. You need not choose either. The
    default drops features step by step, and keeps the fewest on which boosted trees, a linear model and nearest
    neighbours each do about as well as they can. It works on a sample if the table has many rows.

    Before any search, the table is *screened* for things that would flatter a score. Columns that are row
    numbers, times of entry or ids are set aside, and copied or related rows are kept on one side of every split.
    ``result_.notices`` says what was set aside, sampled or found suspicious.

    The score in ``result_`` is optimistic, because it comes from the rows that chose the subset. Use ``assess``
    to estimate the score on new rows.

    Args:
        search: How subsets are proposed. Give a name, such as ``"forward"`` to add one feature at a time or
            ``"chc"`` for a genetic algorithm; an object, such as ``Forward(size=5)``; or an instance of your own
            ``Search`` subclass. ``"auto"`` is the default's steps, whose options are those of ``SeededCHC``. It is
            ``CHC`` if you choose an evaluator other than ``"smooth"``.
        evaluator: How subsets are scored. Give a name, such as ``"knn"`` or ``"naive_bayes"``; an object, such as
            ``KNN(3)``; any scikit-learn model; or an instance of your own ``Evaluator`` subclass. ``"auto"``
            is ``ModelFamilies`` for the default. If you choose a search and no ``model``, it is ``EDT`` (a
            nearest-neighbour classifier), but ``SmoothNeighbours`` for ``"gates"`` and ``Boosting`` for
            ``"elimination"``.
        cv: How rows are held out to score a subset. Give a number of folds, ``"loo"`` for leave-one-out, a
            scikit-learn splitter, a list of ``(train, test)`` row indices, or ``PerRun``. ``"auto"`` is
            leave-one-out for nearest neighbours and decision tables, and five folds for other models.
        scoring: The metric to maximise. For classes it is ``"accuracy"``, ``"balanced_accuracy"``, ``"f1"``,
            ``"f1_macro"``, ``"matthews_corrcoef"``, ``"roc_auc"``, ``"average_precision"``, ``"neg_log_loss"`` or
            ``"brier"``. The positive class is 1 or ``True``, or else the rarer of two. For numbers it is ``"r2"``,
            or ``"rmse"``, ``"mse"`` or ``"mae"``, which are negated as in scikit-learn. An instance of your own
            ``Metric`` subclass also works, and with a scikit-learn model so does any scikit-learn scorer.
            ``"auto"`` is R2 for numbers. For classes it is accuracy, or balanced accuracy if the largest class is
            over 1.5 times the smallest.
        n_runs: How many times to run the search independently. The best run's subset is kept.
        random_state: The seed, which makes the result repeatable. The seed that was used is in ``result_.seed``.
        checkpoint: The path of a file in which the search saves its progress. Fitting again with the same data
            and options resumes from it. A fit with other data or options is refused.
        callbacks: A function, or a list of them, to call with a ``Progress`` after each generation (step) of
            the search. Returning ``True`` stops the search.
        n_jobs: How many threads to use on the CPU. ``None`` uses every core.
        progress: Whether to show a progress bar. ``None`` shows one in terminals and notebooks.
        min_features: The fewest features to select.
        max_features: The most features to select.
        include: Features that must be selected, by label or position. In this and the options below, a number
            is a label if the table's columns are labelled by numbers, and otherwise a position.
        exclude: Features that must not be selected, by label or position.
        feature_groups: Features that must be selected or dropped together. Give lists of labels or positions, a
            dict of such lists, or a group's name for each feature. ``min_features`` and ``max_features`` still
            count single features.
        costs: What each feature costs, such as the price of a test. Give a number for each feature, or a dict by
            label or position. Features that the dict leaves out cost nothing.
        max_cost: The most that the selected features may cost in total.
        cost_penalty: How much the search subtracts from a subset's score for each unit of its cost.
        keep: Columns that screening must not set aside or treat as ids, by label or position, or ``True`` for
            all. Unlike those in ``include``, they need not be selected.
        screen: Whether to screen the table. ``False`` treats every column as a feature and every row as
            independent, as published protocols do.
        task: ``"classification"`` or ``"regression"``. Under ``"auto"``, text, booleans and categories are
            classes, and fractions are numbers. Whole numbers follow an evaluator or metric that serves only one
            task. Otherwise up to 20 different values are classes, and with more the data decide, or an error asks.
            ``result_.task`` says which was taken.
        model: Whom to select for. ``None`` gives a subset that serves boosted trees, linear models and nearest
            neighbours alike. ``"trees"``, ``"linear"`` or ``"neighbours"`` selects for one family. Your own
            model or ``Pipeline``, or a model's name such as ``"LGBMRegressor"``,
            chooses among at most six subsets that jaxfs proposes, in three folds unless
            you give a ``cv``. Beside a named search, it scores every subset. Give this or ``evaluator``, not both.
        allowed_loss: What each model may give up for a smaller subset, against its own best size. It is in the
            units of ``scoring`` if you give that, and otherwise of R2 or of Brier skill, so 0.01 is one point.
            ``"auto"`` is 0.01 for classes and 0.004 for numbers.

    Attributes:
        support_: A boolean for each feature, which is true if it was selected.
        result_: The ``Result``, with the selected features, their score, the notices, the history of the search,
            and the best subset of each size.
        n_features_in_: The number of columns seen in ``fit``.
        feature_names_in_: Their names, if they were all text.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> selector = jaxfs.FeatureSelector(max_features=1, random_state=0).fit(X, y)
        >>> selector.get_feature_names_out().tolist()
        ['petal width (cm)']
        >>> selector.transform(X).shape
        (150, 1)

        To select for a classifier of your choice, by adding one feature at a time:

        >>> from sklearn.naive_bayes import GaussianNB
        >>> selector = jaxfs.FeatureSelector("forward", GaussianNB(), max_features=1, n_jobs=1, random_state=0)
        >>> selector.fit(X, y).get_support().tolist()
        [False, False, False, True]
    """

    # A selector that was pickled before these options existed lacks them.
    keep: Any = None
    screen: Any = True
    task: Any = "auto"
    model: Any = None
    allowed_loss: Any = "auto"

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
        task: str = "auto",
        model: Any = None,
        allowed_loss: float | str = "auto",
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
        self.task = task
        self.model = model
        self.allowed_loss = allowed_loss

    @collective("fit")
    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Search for the best subset of the features.

        After Ctrl-C the selector holds the best subset so far, and ``KeyboardInterrupt`` is still raised, so that
        an enclosing grid search stops too. Under ``jax.distributed`` every process must make the same call.

        Args:
            X: A DataFrame, an array or a sparse matrix, with a column for each feature. It may hold numbers,
                categories and missing values. Of a large sparse table, only a shortlist of columns is searched.
            y: Each row's class or number.
            groups: Each row's group, such as its patient. A row is never predicted from rows of its own group.
            sample_weight: Each row's weight, in training and in the score.

        Returns:
            The selector itself.
        """
        with open_checkpoint(self.checkpoint, "selection") as checkpoint:
            needs, excluded = selector_needs(self), partial(excluded_by_all, [self.exclude])
            dataset = encode_table(
                X,
                y,
                groups,
                sample_weight,
                self.task,
                needs,
                checkpoint.task_taken,
                excluded,
                checkpoint.allows_sparse,
            )
            # A spare instance checks the column names, so that this one stays unfitted if they are invalid.
            validate_data(FeatureSelector(), X, skip_check_array=True)
            config = make_config(selector_as_begun(self, checkpoint), dataset.columns)
            (result,) = select(config, dataset, [Resample(checkpoint=checkpoint)])
            validate_data(self, dataset.frame if hasattr(X, "to_pandas") else X, skip_check_array=True)
            self.result_, self.support_ = result, result.support.copy()
        if self.result_.interrupted:
            raise KeyboardInterrupt
        return self

    def switch_to(self, point: float | str) -> Self:
        """Select a subset of another size or cost, without searching again.

        ``result_.trade_off`` lists the best subset that the search saw at each size, or at each cost if there
        are costs. This makes ``support_`` and ``transform`` use one of those. ``result_`` does not change.

        Args:
            point: A size or cost from that table's index, ``"smallest"`` for the smallest subset within one
                standard error of the best, or ``"selected"`` to go back to the search's own choice.

        Returns:
            The selector itself.

        Example:
            >>> from sklearn.datasets import load_iris
            >>> X, y = load_iris(return_X_y=True, as_frame=True)
            >>> selector = jaxfs.FeatureSelector("exhaustive", "knn").fit(X, y)
            >>> selector.switch_to(3).transform(X).shape
            (150, 3)
        """
        check_is_fitted(self)
        assert self.result_.best_subsets is not None
        self.support_ = self.result_.best_subsets.mask(point, len(self.support_))
        return self

    def set_params(self, **params: Any) -> Self:
        """Set options, as in scikit-learn.

        Args:
            **params: The options and their values. A nested option, such as ``search__population``, works even
                if the search or the evaluator was given by its name.

        Returns:
            The selector itself.

        Example:
            >>> jaxfs.FeatureSelector("chc").set_params(search__population=20).search
            CHC(population=20)
        """
        if any(key.startswith(("search__", "evaluator__")) for key in params):
            given = {name: params.get(name, getattr(self, name)) for name in ("search", "evaluator", "model")}
            for part, made in zip(("search", "evaluator"), make_pair(*given.values()), strict=True):
                if isinstance(given[part], str) and any(key.startswith(f"{part}__") for key in params):
                    params[part] = made
        return super().set_params(**params)

    def __sklearn_clone__(self) -> Self:
        """Copy the models separately, since scikit-learn cannot clone a CatBoost model that holds a list."""
        others = copy.copy(self)
        others.evaluator = others.model = None
        cloned = BaseEstimator.__sklearn_clone__(others)
        cloned.evaluator, cloned.model = unfitted(self.evaluator), unfitted(self.model)
        return cloned

    def _fitted_labels(self) -> tuple[Hashable, ...] | None:
        return self.result_.feature_labels
