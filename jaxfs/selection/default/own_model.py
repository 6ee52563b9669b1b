"""The recipe for the user's own model: the families propose a few subsets, and the model chooses among them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from jaxfs.data.dataset import Dataset
from jaxfs.data.screening import Screening
from jaxfs.data.splits import Validation
from jaxfs.engine.cache import ScoreCache
from jaxfs.evaluators.base import Evaluator, Objective, Task, WrappedObjective
from jaxfs.evaluators.families import ModelFamilies
from jaxfs.evaluators.sklearn_compat import name_of, unfitted
from jaxfs.metrics.base import FoldTargets
from jaxfs.metrics.registry import find_metric
from jaxfs.searches.base import Relative
from jaxfs.selection.cleaning import made_constant
from jaxfs.selection.config import Config, Stages
from jaxfs.selection.default.candidates import Candidates, Masks, distinct
from jaxfs.selection.default.folds import shuffled_folds
from jaxfs.selection.default.recipe import Families
from jaxfs.selection.stage import Stage

_FOLDS, _MAX_CANDIDATES = 3, 6
# Besides the proposed size and the largest, these multiples of it are offered, as far as they differ by this ratio.
_SIZES = 0.4, 0.7, 2, 5
_MIN_RATIO = 1.25
OWN_MODEL_LOSS = Relative(0.003)


def own_model_recipe(config: Config, dataset: Dataset, screening: Screening, seed: int) -> Stages:
    """Fit the model on all the rows, once for each candidate and fold."""
    evaluator = config.evaluator
    assert isinstance(evaluator, ModelFamilies)
    model = evaluator.own_model
    assert model is not None
    can_split = dataset.blocks is None or np.ptp(dataset.blocks) > 0
    if isinstance(config.cv, str) and config.cv == "auto" and can_split:
        config = replace(config, cv=list(shuffled_folds(dataset, seed, _FOLDS).folds))
    task = replace(config.task(dataset, seed), n_threads=1)  # So few fits would not repay starting workers.
    validation = task.validations[0]
    shares_folds = len(task.validations) == 1 and validation.blocks is None
    proposing = replace(config, cv=list(validation.folds) if shares_folds else "auto")
    if find_metric(task.scoring) is None:  # The families take neither scikit-learn's scorers nor their units.
        proposing = replace(
            proposing, scoring="auto", evaluator=unfitted(evaluator).set_params(allowed_loss="auto")
        )
    families = Families(proposing, dataset, screening, seed)

    proposal = families.proposal
    sizes = _sizes(proposal.size, families.space.n_genes)
    orders = proposal.fold_orders
    if len(orders) != len(validation.folds):
        orders = [proposal.order] * len(validation.folds)
    offered = np.array([proposal.allowed_prefixes(sizes, order) for order in (proposal.order, *orders)])
    if families.searches:
        # The prefixes may be poor under constraints, so the search's answer comes first.
        offered = np.insert(offered, 0, (yield from families.select()).support, axis=1)
    masks, *by_fold = offered[:, distinct(offered[0])[: min(_MAX_CANDIDATES, families.search.trials)]]

    if (needed := screening.set_aside & offered.any(axis=(0, 1))).any():
        task = replace(task, dataset=made_constant(dataset, needed))
    allowed_loss = OWN_MODEL_LOSS if evaluator.allowed_loss == "auto" else float(evaluator.allowed_loss)
    n_rows = FoldTargets.of(dataset, validation).effective_size
    search = Candidates(masks=masks, allowed_loss=allowed_loss, n_rows=n_rows)
    scorer = _InOwnFolds(model, masks, by_fold) if shares_folds else model

    result = yield Stage(
        search, scorer, proposal.space, task, set_aside=~families.sample.usable, probes=masks[:1]
    )

    # Under constraints the model never sees the larger subsets, so only the families can say what is lost.
    shortfalls = families.shortfalls(result.support) if families.is_cut else None
    return families.finished(replace(result, model=name_of(model.estimator), shortfalls=shortfalls))


def _sizes(proposed: int, largest: int) -> list[int]:
    sizes = [proposed]
    multiples = np.round(np.multiply(_SIZES, max(proposed, 1))).clip(1, largest).astype(int)
    for size in *multiples, largest:
        if all(max(size, each) >= _MIN_RATIO * min(size, each) for each in sizes):
            sizes.append(size)
    return sizes


class _InOwnFolds(Evaluator):
    """Scores a subset as the way that it was chosen: in each fold, by the subset that the fold itself chose.

    Args:
        masks: The subsets that were chosen on all rows.
        by_fold: For each fold, its own subset in place of each of those.
    """

    def __init__(self, evaluator: Evaluator, masks: Masks, by_fold: Sequence[Masks]) -> None:
        self.evaluator = evaluator
        self.masks = masks
        self.by_fold = by_fold

    def bind(self, task: Task) -> Objective:
        (validation,) = task.validations
        apart = replace(task, validations=[Validation((fold,)) for fold in validation.folds])
        return _InOwnFoldsObjective(self.evaluator.bind(apart), self)


class _InOwnFoldsObjective(WrappedObjective):
    def __init__(self, objective: Objective, options: _InOwnFolds) -> None:
        super().__init__(objective)
        self._by_fold, self._cache = options.by_fold, ScoreCache(objective)
        self._places = {mask.tobytes(): place for place, mask in enumerate(options.masks)}

    def score(self, masks: Masks, validation: int = 0) -> Float[np.ndarray, " masks"]:
        places = [self._places[mask.tobytes()] for mask in masks]
        return np.mean(
            [self._cache.score(own[places], fold) for fold, own in enumerate(self._by_fold)], axis=0
        )
