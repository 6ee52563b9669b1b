"""Orders the features, and finds how many of the first ones the model families need."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, partial
from numbers import Integral
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxfs.data.dataset import Dataset
from jaxfs.data.splits import Validation, make_validation
from jaxfs.data.targets import Numbers
from jaxfs.evaluators.base import Task
from jaxfs.evaluators.families import NEIGHBOURS, ModelFamilies, OnColumns
from jaxfs.metrics.base import FoldTargets
from jaxfs.searches.seeded_chc import SeededCHC
from jaxfs.searches.space import Space
from jaxfs.selection.config import Config
from jaxfs.selection.default.additions import additions
from jaxfs.selection.default.curves import Curve, HeldOut, variance_of
from jaxfs.selection.default.elimination import Eliminated, eliminate
from jaxfs.selection.default.folds import shuffled_folds
from jaxfs.selection.default.steady import reported_task, steady_task, steady_weights, tempered
from jaxfs.selection.measures import rank_usable
from jaxfs.selection.sampling import Sample

# A point of Brier skill is worth about half a point of accuracy.
DEFAULT_LOSS = {"classification": 0.01, "regression": 0.004}
# These metrics rise and fall with skill, which is steadier, so by default they get no curves of their own.
_FOLLOW_SKILL = (
    *("accuracy", "balanced_accuracy", "brier"),
    *("r2", "neg_mean_squared_error", "neg_root_mean_squared_error", "neg_mean_absolute_error"),
)
_SMALL_ROWS = (
    500  # A table with fewer rows is split twice, since its curves are noisy and its fits are cheap.
)
_ROWS_PER_FEATURE, _MAX_FEATURES = 4, 2048  # On a tall table, a subset may outgrow the search's shortlist.
_MAX_DEVIATIONS = 8
_TARGET_STEP = 2.0**-16  # Rounding to this keeps the rounding errors of the user's units from the models.
_HEAVY_TAILED = 0.9  # A target that correlates less than this with its tempered form is modelled in both.
_MAX_NEIGHBOUR_GENES = 64  # Among more genes than this, a few further ones hardly move a distance.


class Yardstick(NamedTuple):
    """The score that ``allowed_loss`` refers to, scaled to be about 1 at best.

    Attributes:
        task: Its folds of the smaller sample, and the score before scaling.
        allowed_loss: What a model may give up, after scaling.
        is_skill: Whether it is skill, and not the user's metric.
    """

    task: Task
    unit: float
    origin: float
    allowed_loss: float
    is_skill: bool

    def scaled(self, scores: Float[np.ndarray, " masks"]) -> Float[np.ndarray, " masks"]:
        return (scores - self.origin) / self.unit


@dataclass(frozen=True)
class Proposal:
    """An order of the genes, of which the first ``size`` are what the families need if nothing constrains them.

    Attributes:
        space: The allowed subsets of the usable features.
        fold_orders: The order that each inner fold found from its own training rows.
        sizes: The sizes at which the shortfalls were measured, ascending.
        shortfalls: At each of those, what trees and the linear model give up against their own best size.
    """

    space: Space
    order: Int[np.ndarray, " genes"]
    size: int
    fold_orders: list[Int[np.ndarray, " genes"]]
    sizes: Int[np.ndarray, " sizes"]
    shortfalls: dict[str, Float[np.ndarray, " sizes"]]
    yardstick: Yardstick

    @classmethod
    def of(cls, config: Config, sample: Sample, task: Task, seed: int) -> Self:
        """Eliminate on the larger sample, and then ask the neighbours on the smaller one.

        Args:
            task: The smaller sample, in folds that a model can afford to be fitted in.
        """
        evaluator, usable, space = config.evaluator, sample.usable, _usable_space(config, sample.usable)
        assert isinstance(evaluator, ModelFamilies)
        ranked = steady_weights(sample.ranked, task, config.scoring)
        rank = cache(partial(rank_usable, config.search.measure, ranked, usable, task.n_threads))
        if not (isinstance(config.search.measure, str) and config.search.measure == SeededCHC.measure):
            space = config.search.limit(
                space, np.where(usable, rank(), -np.inf)
            )  # The user's ranking shortlists.
        order, fold_orders, curves = _eliminated(config, evaluator, sample, space, seed)
        yardstick = _yardstick(config, evaluator, task, curves)
        sizes, shortfalls = np.array(curves[0].sizes[::-1] if curves else [0]), _shortfalls(curves, yardstick)
        worst = np.max([np.zeros(len(sizes)), *shortfalls.values()], axis=0)
        size = int(sizes[worst <= yardstick.allowed_loss][0])
        # From there on a dip is noise, and must not count against the features that constraints or neighbours add.
        shortfalls = {
            family: np.append(each[sizes < size], np.minimum.accumulate(each[sizes >= size]))
            for family, each in shortfalls.items()
        }

        if NEIGHBOURS in evaluator.families and size < min(_MAX_NEIGHBOUR_GENES, space.n_genes):
            ranking = space.by_gene(rank())
            by_rank = np.argsort(-ranking, kind="stable")
            order, fold_orders = (order, fold_orders) if curves else (by_rank, [])
            promising = by_rank[(ranking[by_rank] > 0) & ~np.isin(by_rank, order[:size])]
            added = _added(
                evaluator, space, order[:size], promising[: _MAX_NEIGHBOUR_GENES - size], yardstick
            )
            order, *fold_orders = (_inserted(each, size, added) for each in (order, *fold_orders))
            size += len(added)
        return cls(space, order, size, fold_orders, sizes, shortfalls, yardstick)

    def prefixes(
        self, sizes: Iterable[int], order: Int[np.ndarray, " genes"] | None = None
    ) -> Bool[np.ndarray, "sizes features"]:
        """The first genes of an order as masks, whether or not they are allowed."""
        ranks = np.argsort(self.order if order is None else order)
        return self.space.expand(ranks < np.array(list(sizes))[:, None])

    def allowed_prefixes(
        self, sizes: Iterable[int], order: Int[np.ndarray, " genes"] | None = None
    ) -> Bool[np.ndarray, "sizes features"]:
        """As ``prefixes``, but each is brought within the constraints."""
        order, least, most = self.space.prefixes(self.order if order is None else order)
        return self.prefixes(np.clip(list(sizes), least, most), order)

    def ranking(self, n_listed: int) -> Float[np.ndarray, " features"]:
        """The order as a score for each feature, which is positive for the first ``n_listed`` genes."""
        scores = n_listed - np.argsort(self.order)[self.space.gene_of]
        return np.where(self.space.free, scores, -np.inf)


def _usable_space(config: Config, usable: Bool[np.ndarray, " features"]) -> Space:
    """The space of the usable genes. Those that cost too much stay in it, so that their loss is measured."""
    space, genes = config.space, config.space.by_gene(usable)
    try:
        return config.constraints.space(np.flatnonzero(space.free & ~space.expand(genes)))
    except ValueError:  # The constraints need some of the others.
        return space.shortlist(np.where(usable, 0, -np.inf), max(1, int(genes.sum())))


def max_features(search: SeededCHC, n_rows: int) -> int:
    """The most features that the default considers keeping."""
    if search.shortlist != SeededCHC.shortlist:
        return search.shortlist
    return int(np.clip(n_rows // _ROWS_PER_FEATURE, search.shortlist, _MAX_FEATURES))


def _eliminated(
    config: Config, evaluator: ModelFamilies, sample: Sample, space: Space, seed: int
) -> Eliminated:
    if not (families := [name for name in evaluator.families if name != NEIGHBOURS]):
        return Eliminated(np.arange(space.n_genes), [], [])
    table, task = steady_weights(sample.with_queries, sample.task, config.scoring), sample.task
    if sample.given is not None and sample.given.blocks is None:
        validation = sample.given
    elif isinstance(config.cv, Integral):
        validation = make_validation(config.cv, table)
    else:
        validation = shuffled_folds(table, seed, n_repeats=1 + (table.n_rows < _SMALL_ROWS))
    first, *others = _forms_of_target(table, validation)
    if _names_scoring(config) and (evaluator.allowed_loss != "auto" or task.scoring not in _FOLLOW_SKILL):
        first = replace(first, metric=task.metric, truth=FoldTargets.of(table, validation))
    assert isinstance(config.search, SeededCHC)
    limit = max_features(config.search, table.n_rows)
    return eliminate([first, *others], validation, space, families, limit, task.n_threads)


def _forms_of_target(table: Dataset, validation: Validation) -> list[HeldOut]:
    """Classes as they are, or numbers standardised. Numbers with heavy tails are also given tempered.

    The extreme rows then make up most of the variance, so the model of the user's own numbers must not be left
    out. But those few rows say too little about the features to choose them alone.
    """
    if not table.is_regression:
        return [HeldOut.of(table, validation)]
    numbers, scores = table.target.numbers(), table.target.matrix()[:, 0]
    clipped = np.round(scores.clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS) / _TARGET_STEP) * _TARGET_STEP
    scale = np.ptp(numbers) / (np.ptp(scores) or 1)
    plain = HeldOut.of(replace(table, target=Numbers(clipped)), validation)
    forms = [replace(plain, to_user_units=(scale, numbers[0] - scale * scores[0]))]
    calm = tempered(table)
    covariances = np.cov(clipped, calm.target.numbers(), aweights=table.weights, ddof=0)
    if covariances[0, 1] < _HEAVY_TAILED * np.sqrt(np.diag(covariances).prod()):
        forms.append(HeldOut.of(calm, validation))
    return forms


def _names_scoring(config: Config) -> bool:
    return config.scoring not in (None, "auto")


def _yardstick(config: Config, evaluator: ModelFamilies, task: Task, curves: list[Curve]) -> Yardstick:
    is_auto = isinstance(evaluator.allowed_loss, str)
    if _names_scoring(config) and not is_auto:
        unit = _unit_of(task, curves)
        return Yardstick(reported_task(task), unit, 0.0, float(evaluator.allowed_loss) / unit, False)
    allowed_loss = DEFAULT_LOSS[task.dataset.target.task] if is_auto else float(evaluator.allowed_loss)
    steady = steady_task(task, config.scoring)
    unit = 1.0 if task.dataset.is_regression else variance_of(steady.dataset) / 2
    return Yardstick(steady, unit, 1 - unit, allowed_loss, True)


def _unit_of(task: Task, curves: list[Curve]) -> float:
    """The size of the best score, if the metric has a scale of its own."""
    best = max((score for curve in curves for score in curve.scores), default=1.0)
    return 1.0 if task.metric.unit_free else abs(best) or 1.0


def _shortfalls(curves: list[Curve], yardstick: Yardstick) -> dict[str, Float[np.ndarray, " sizes"]]:
    """Each family's greatest shortfall at each size, over the forms of the target and the scores that count."""
    worst: dict[str, Float[np.ndarray, " sizes"]] = {}
    for curve in curves:
        counted = [curve.shortfalls(curve.skills)] if yardstick.is_skill else []
        if (metric := curve.held_out.metric) is not None:
            unit = _unit_of(replace(yardstick.task, scoring=metric), curves)
            counted.append(curve.shortfalls(curve.scores) / unit)
        for each in counted:
            worst[curve.family] = np.maximum(worst.get(curve.family, 0), each)
    return worst


def _added(
    evaluator: ModelFamilies,
    space: Space,
    kept: Int[np.ndarray, " kept"],
    promising: Int[np.ndarray, " promising"],
    yardstick: Yardstick,
) -> Int[np.ndarray, " added"]:
    genes, task = np.arange(space.n_genes), yardstick.task
    if not len(promising):
        return promising
    columns = np.flatnonzero(space.expand(np.isin(genes, [*kept, *promising])))
    objective = OnColumns(evaluator.neighbours, task, columns)
    return additions(
        lambda subsets: yardstick.scaled(objective.score(space.expand(subsets))),
        np.isin(genes, kept),
        promising,
        yardstick.allowed_loss,
        FoldTargets.of(task.dataset, task.validations[0]).effective_size,
    )


def _inserted(
    order: Int[np.ndarray, " genes"], place: int, genes: Int[np.ndarray, " some"]
) -> Int[np.ndarray, " genes"]:
    """The order with these genes moved up to ``place``, unless they come before it."""
    head, tail = order[:place], order[place:]
    return np.concatenate([head, genes[~np.isin(genes, head)], tail[~np.isin(tail, genes)]])
