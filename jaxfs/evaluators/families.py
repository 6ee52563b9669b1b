"""The models that the default selector selects for."""

from dataclasses import replace
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxfs._utils.options import check_choice, check_number
from jaxfs.data.dataset import Dataset
from jaxfs.data.targets import TASKS
from jaxfs.evaluators.base import Evaluator, Objective, Task, WrappedObjective
from jaxfs.evaluators.boosting import Boosting
from jaxfs.evaluators.linear.tuned import TunedRidge
from jaxfs.evaluators.sklearn_compat import final_model_of
from jaxfs.evaluators.sklearn_model import SklearnModel
from jaxfs.evaluators.smooth import SmoothNeighbours

TREES, LINEAR, NEIGHBOURS = FAMILIES = "trees", "linear", "neighbours"

# A user's model from one of these modules needs only the features that its family does.
_FAMILY_OF_MODULE = {"sklearn.linear_model": LINEAR, "sklearn.neighbors": NEIGHBOURS}
_ROWS_PER_LEAF_ROW, _LEAF_ROWS = 10, (2, 20)  # A leaf holds a tenth of the rows or more, within these limits.
# On a small table, smaller steps overfit less. On a tall one, larger trees can use weak features.
_SMALL_ROWS, _TALL_ROWS = 600, 10_000
_SPARSE = 0.1  # Under this share of nonzeros, each split parts off few rows, so the trees must be deep.
_MAX_COLUMNS, _LEVELS = 4096, (2, 32)  # Many nominal features get fewer indicators each.


class ModelFamilies(Evaluator):
    """The evaluator of the default selector: boosted trees, a linear model and nearest neighbours.

    The default looks for a small subset on which none of them loses more than ``allowed_loss``. You need not
    make one: ``FeatureSelector`` passes its ``model`` and ``allowed_loss`` on to it, and a result's settings record
    it. Anywhere else, it scores a subset by the mean of its models' scores.

    Args:
        model: Whom to select for: ``None`` for all three families, the name of one, or a scikit-learn model.
        allowed_loss: What each model may give up for a smaller subset, as for ``FeatureSelector``.
        k: The neighbours' option, as for ``SmoothNeighbours``.
        scale: The neighbours' option, as for ``SmoothNeighbours``.
        missing: The neighbours' option, as for ``SmoothNeighbours``.
        backend: The neighbours' option, as for ``SmoothNeighbours``.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> sepals, petals = [1, 1, 0, 0], [0, 0, 1, 1]
        >>> jaxfs.score_subsets(X, y, [sepals, petals], jaxfs.ModelFamilies()).round(1)
        array([0.8, 1. ])
    """

    def __init__(
        self,
        model: Any = None,
        allowed_loss: float | str = "auto",
        *,
        k: int = 12,
        scale: str = "tempered",
        missing: str = "equal",
        backend: str = "auto",
    ) -> None:
        self.model = model
        self.allowed_loss = allowed_loss
        self.k = k
        self.scale = scale
        self.missing = missing
        self.backend = backend

    @property
    def tasks(self) -> tuple[str, ...]:
        return TASKS if self.own_model is None else self.own_model.tasks

    @property
    def own_model(self) -> SklearnModel | None:
        """The user's own model as an evaluator, if ``model`` is one."""
        return None if self.model is None or isinstance(self.model, str) else SklearnModel(self.model)

    @property
    def families(self) -> tuple[str, ...]:
        """The names of the families that choose the features, or that propose them to the user's own model."""
        if isinstance(self.model, str):
            return (self.model,)
        module = type(final_model_of(self.model)).__module__
        return tuple(name for key, name in _FAMILY_OF_MODULE.items() if module.startswith(key)) or FAMILIES

    @property
    def neighbours(self) -> SmoothNeighbours:
        """The neighbours, with their options."""
        return SmoothNeighbours(k=self.k, scale=self.scale, missing=self.missing, backend=self.backend)

    def check(self) -> None:
        """Refuse a bad ``model`` or ``allowed_loss``."""
        if isinstance(self.model, str):
            check_choice("model", self.model, FAMILIES)
        elif self.model is not None and (isinstance(self.model, type) or not hasattr(self.model, "predict")):
            raise ValueError(
                f"model must be None, one of {', '.join(map(repr, FAMILIES))}, or an instance of a scikit-learn "
                f"classifier or regressor, not {self.model!r}. A model that a result's settings describe must be "
                "supplied again."
            )
        if not (isinstance(self.allowed_loss, str) and self.allowed_loss == "auto"):
            check_number("allowed_loss", self.allowed_loss, 0)

    def members(self, dataset: Dataset) -> dict[str, Evaluator]:
        """Each family's model, sized for this table."""
        every = {TREES: trees_for(dataset), LINEAR: linear_for(dataset), NEIGHBOURS: self.neighbours}
        return {name: every[name] for name in self.families}

    def bind(self, task: Task) -> Objective:
        self.check()
        if self.own_model is not None:
            return self.own_model.bind(task)
        return _MeanObjective(list(self.members(task.dataset).values()), task)


def trees_for(dataset: Dataset) -> Boosting:
    """Boosted trees of about the size that libraries grow by default, with larger leaves than ``Boosting``'s."""
    min_leaf_rows = int(np.clip(dataset.n_rows // _ROWS_PER_LEAF_ROW, *_LEAF_ROWS))
    if dataset.n_rows >= _SMALL_ROWS and np.count_nonzero(dataset.values) < _SPARSE * dataset.values.size:
        return Boosting(n_trees=50, max_depth=7, learning_rate=0.3, min_leaf_rows=min_leaf_rows)
    if dataset.n_rows < _SMALL_ROWS:
        return Boosting(n_trees=40, max_depth=3, learning_rate=0.15, min_leaf_rows=min_leaf_rows)
    if dataset.n_rows >= _TALL_ROWS:
        return Boosting(n_trees=40, max_depth=5, min_leaf_rows=min_leaf_rows)
    return Boosting(min_leaf_rows=min_leaf_rows)


def linear_for(dataset: Dataset) -> TunedRidge:
    n_nominal = int(np.count_nonzero(dataset.schema.n_levels))
    return TunedRidge(int(np.clip(_MAX_COLUMNS // max(n_nominal, 1), *_LEVELS)))


class OnColumns(WrappedObjective):
    """An evaluator that is bound to only some columns of a table, which saves preparing the others."""

    def __init__(self, evaluator: Evaluator, task: Task, columns: Int[np.ndarray, " some"]) -> None:
        super().__init__(evaluator.bind(replace(task, dataset=task.dataset.take_columns(columns))))
        self._columns, self.device_loss = columns, None

    def score(
        self, masks: Bool[np.ndarray, "masks features"], validation: int = 0
    ) -> Float[np.ndarray, " masks"]:
        return self._objective.score(np.ascontiguousarray(masks[:, self._columns]), validation)


class _MeanObjective(Objective):
    def __init__(self, members: list[Evaluator], task: Task) -> None:
        self._members, self._task, self.has_own_scale = members, task, not task.metric.unit_free

    def score(
        self, masks: Bool[np.ndarray, "masks features"], validation: int = 0
    ) -> Float[np.ndarray, " masks"]:
        columns = np.flatnonzero(masks.any(axis=0)) if masks.any() else np.arange(1)
        scores = [OnColumns(each, self._task, columns).score(masks, validation) for each in self._members]
        return np.mean(scores, axis=0)
