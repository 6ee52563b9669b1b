"""The evaluators that score a subset by ridge regression or by logistic regression."""

from typing import ClassVar

import jax
import numpy as np

from jaxfs._utils.options import check_choice, check_count, check_number
from jaxfs._utils.placement import COMPILE_SECONDS, Cost
from jaxfs.data.targets import TASKS
from jaxfs.evaluators.base import Evaluator, Objective, Task
from jaxfs.evaluators.linear.design import Design
from jaxfs.evaluators.linear.logistic import LogisticModel
from jaxfs.evaluators.linear.model import Model
from jaxfs.evaluators.linear.objective import LinearObjective, uses_grams
from jaxfs.evaluators.linear.ridge import RidgeModel
from jaxfs.metrics.regression import SquaredErrorMetric

_BACKENDS = "auto", "cpu", "xla"
_PRODUCTS_PER_SECOND = 5e9  # Two cores do about this many multiplications in fits of typical size.
_SPEED_UP = 10  # This is a cautious guess at an accelerator's advantage, since many are slow in float64.
_COPY_COST = 5  # Copying a prediction to the host takes as long as this many multiplications on the CPU.


class LinearEvaluator(Evaluator):
    """Scores a subset by cross-validating a penalised linear model on its standardised columns."""

    _model: ClassVar[type[Model]]
    _n_passes: ClassVar[int]  # A fit from the rows makes about this many passes over them for each output.

    def __init__(self, alpha: float = 1.0, *, max_levels: int = 32, backend: str = "auto") -> None:
        self.alpha = alpha
        self.max_levels = max_levels
        self.backend = backend

    def cost(self, task: Task) -> Cost:
        (n_masks, size), dataset, validation = task.workload, task.dataset, task.validations[0]
        n_fits = len(validation.folds if validation.blocks is None else np.unique(validation.blocks))
        n_outputs = 1 if dataset.is_regression or dataset.n_classes == 2 else dataset.n_classes
        rank = min(size, dataset.n_rows)
        n_products = n_fits * rank**3
        if not uses_grams(self._model, dataset.n_features, n_fits):
            n_products += n_fits * dataset.n_rows * size * (rank + self._n_passes * n_outputs)
        n_predicted = 0 if isinstance(task.metric, SquaredErrorMetric) else dataset.n_rows * n_outputs
        on_cpu, copying = (
            n_masks * each / _PRODUCTS_PER_SECOND
            for each in (n_products + n_predicted * size, n_predicted * _COPY_COST)
        )
        return Cost(on_cpu, COMPILE_SECONDS + copying + on_cpu / _SPEED_UP)

    def uses_accelerator(self, task: Task) -> bool:
        # A TPU has no float64 of its own.
        return super().uses_accelerator(task) and (self.backend != "auto" or jax.default_backend() != "tpu")

    def bind(self, task: Task) -> Objective:
        check_number("alpha", self.alpha, 0)
        check_count("max_levels", self.max_levels, 2)
        check_choice("backend", self.backend, _BACKENDS)
        design = Design.of(task.dataset, self.max_levels)
        return LinearObjective(self._model, self.alpha, design, task, self.uses_accelerator(task))


class Linear(LinearEvaluator):
    """Scores a subset by how well ridge regression predicts numbers or classes from it.

    The model is scikit-learn's ``StandardScaler`` followed by ``Ridge``, or by ``RidgeClassifier`` for classes,
    fitted anew in each fold. A missing number takes the mean of the fold's training rows, and gets an indicator
    column. A nominal feature gets an indicator for each level.

    For classes, the probabilities are the fitted indicators, made positive and scaled to sum to 1. They rank
    rows well, but prefer ``Logistic`` for log loss.

    Args:
        alpha: The weight of the squared slopes, which are added to the sum of squared errors.
        max_levels: The most indicators for one nominal feature. Its rarest levels share the last.
        backend: Where the scores are computed: ``"cpu"``, ``"xla"`` for JAX's default device, or ``"auto"``
            for whichever should be quicker.

    Example:
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> masks = [X.columns.isin(["age", "sex"]), X.columns.isin(["bmi", "s5"])]
        >>> jaxfs.score_subsets(X, y, masks, jaxfs.Linear(), task="regression").round(2)
        array([0.03, 0.46])

    References:
        A. E. Hoerl and R. W. Kennard. Ridge regression: biased estimation for nonorthogonal problems.
        Technometrics, 1970.
    """

    _model, _n_passes = RidgeModel, 8

    @property
    def tasks(self) -> tuple[str, ...]:
        """Both tasks: ``"classification"`` and ``"regression"``."""
        return TASKS


class Logistic(LinearEvaluator):
    """Scores a subset by how well logistic regression predicts two or more classes from it.

    The model is scikit-learn's ``StandardScaler`` followed by a fully converged ``LogisticRegression``, fitted
    anew in each fold. It is multinomial for three or more classes. Missing values and nominal features are
    treated as in ``Linear``.

    Args:
        alpha: The weight of half the squared slopes, which are added to the sum of log losses. It is
            ``1 / C`` in the terms of ``LogisticRegression``.
        max_levels: The most indicators for one nominal feature. Its rarest levels share the last.
        backend: Where the scores are computed, as for ``Linear``.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> sepals, petals = [1, 1, 0, 0], [0, 0, 1, 1]
        >>> jaxfs.score_subsets(X, y, [sepals, petals], jaxfs.Logistic()).round(2)
        array([0.81, 0.96])

    References:
        C.-J. Lin, R. C. Weng and S. S. Keerthi. Trust region Newton method for large-scale logistic regression.
        Journal of Machine Learning Research, 2008.
    """

    _model, _n_passes = LogisticModel, 60
