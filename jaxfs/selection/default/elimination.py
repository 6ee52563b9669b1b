"""Recursive elimination by trees and a linear model together, made anew in each fold.

Models that eliminate apart each keep their own copy of the same signal. Here they share one subset, and a feature
stays while either of them needs it, given the others that are left.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.special import softmax

from jaxfs._utils.threads import map_in_threads, serial_blas
from jaxfs.boosting.booster import Booster
from jaxfs.boosting.layout import Trees
from jaxfs.data.dataset import Dataset
from jaxfs.data.splits import Fold, Validation
from jaxfs.evaluators.families import LINEAR, TREES, linear_for, trees_for
from jaxfs.evaluators.linear.tuned import Downdates, RidgeFit, RidgePredictor
from jaxfs.rankings.correlations import correlation
from jaxfs.searches.space import Space
from jaxfs.selection.default.curves import Curve, HeldOut

Genes = Bool[np.ndarray, " genes"]
Importances = Float[np.ndarray, " genes"]
Outputs = Float[np.ndarray, "queries outputs"]

# A step keeps this share of the genes, or a half of many, or a quarter of those that are too many to be an answer.
_KEPT_SHARE, _MANY = 0.8, 128
_FEW = 12  # From here on, genes are dropped one at a time.
_MEMORY = 0.5  # The trees' importances are noisy, so the earlier steps keep this share of them.
_FROM_FOLDS = 0.5  # On all rows, this share of the trees' importances is the mean of the folds'.
_LINEAR_WEIGHT = 2.0
_MIN_SKILL = (
    0.02  # Trees that predict nothing yet still get this much say, since they may once noise is gone.
)
_BELOW_CHANCE = 0.02  # Importance that chance would explain counts for this much, which keeps its order.


class Eliminated(NamedTuple):
    """What elimination found.

    Attributes:
        order: The genes, from the last to be dropped to the first, when all the training rows are used.
        fold_orders: The same for each fold.
        curves: Each model's held-out losses along the folds' own orders.
    """

    order: Int[np.ndarray, " genes"]
    fold_orders: list[Int[np.ndarray, " genes"]]
    curves: list[Curve]


def eliminate(
    targets: Sequence[HeldOut],
    validation: Validation,
    space: Space,
    families: Sequence[str],
    max_features: int,
    n_threads: int,
) -> Eliminated:
    """Drop all the genes step by step, in every fold and on all the training rows at once.

    A fold's order never sees its queries. A curve along one order for all folds would favour small subsets,
    since that order has fitted the noise of every row.

    Args:
        targets: The table with each form of its target. Each gets a model of each family.
        max_features: Larger subsets are cut quickly, and are not on the curves.
    """
    trained = np.unique(np.concatenate([fold.train for fold in validation.folds]))
    folds = [*validation.folds, Fold(trained, trained[:0])]
    tables = [target.dataset for target in targets]
    with serial_blas():
        paths = map_in_threads(lambda fold: _Path(tables, fold, space, families), folds, n_threads)
        curves = {
            (family, index): Curve(family, target)
            for family in families
            for index, target in enumerate(targets)
        }
        size = space.n_genes
        while True:
            is_wide = size > 1 and max(path.n_features for path in paths) > max(max_features, 1)
            *held_out, _ = map_in_threads(lambda path: path.fit(is_wide), paths, n_threads)  # noqa: B023
            for key in held_out[0]:
                curves[key].add(size, [outputs[key] for outputs in held_out], is_candidate=not is_wide)
            if not size:
                break
            paths[-1].borrow_from(paths[:-1])
            size = _next_size(size, is_wide, max_features)
            skills = {key: curve.best_skill for key, curve in curves.items()}
            map_in_threads(lambda path: path.drop_to(size, skills), paths, n_threads)  # noqa: B023
    *fold_orders, order = (np.array(path.dropped[::-1]) for path in paths)
    return Eliminated(order, fold_orders, list(curves.values()))


def _next_size(size: int, is_wide: bool, max_features: int) -> int:
    if is_wide and size > max_features:
        return max(max_features, size // 4)
    return size // 2 if is_wide or size > _MANY else min(size - 1, max(round(_KEPT_SHARE * size), _FEW))


class _Path:
    """One fold's models, and the genes that it has left.

    Attributes:
        dropped: The other genes, in the order that they went.
    """

    def __init__(self, tables: Sequence[Dataset], fold: Fold, space: Space, families: Sequence[str]) -> None:
        self._tables, self._fold, self._space, self._uses_linear = tables, fold, space, LINEAR in families
        self._genes, self.dropped = np.ones(space.n_genes, bool), list[int]()
        settings = trees_for(tables[0]).settings()
        self._boosters = [Booster(*each, settings, 1) for each in self._sides()] if TREES in families else []
        self._gains = np.zeros((len(self._boosters), space.n_genes))
        self._alone: Importances | None = None
        self._is_wide = False
        self._ridges: list[RidgePredictor] = []
        self._ridge_features = np.arange(0)
        self._ridge_fits: list[RidgeFit] = []

    @property
    def n_features(self) -> int:
        """How many free features are left."""
        return int(self._space.sizes[self._genes].sum())

    def fit(self, is_wide: bool) -> dict[tuple[str, int], Outputs]:
        """Fit each model on the genes that are left, and return its predictions.

        A linear model of a wide subset would be slow, and would say little more than each feature does alone.
        """
        mask, outputs = self._space.expand(self._genes), {}
        for index, booster in enumerate(self._boosters):
            trees, scores = booster.fit(mask)
            gains = self._space.totals(_gains_above_chance(trees, len(mask)))
            memory = _MEMORY if self.dropped else 0
            self._gains[index] = memory * self._gains[index] + (1 - memory) * gains / (gains.sum() or 1)
            outputs[TREES, index] = (
                booster.link.numbers(scores).T
                if self._tables[0].is_regression
                else softmax(booster.link.logits(scores)[0], axis=1)
            )
        if is_wide and self._alone is None:
            self._alone = self._space.by_gene(np.nan_to_num(correlation(next(self._sides())[0], 1)) ** 2)
        if self._uses_linear and not is_wide:
            if not self._ridges:
                self._ridge_features = np.flatnonzero(mask)
                self._ridges = [
                    RidgePredictor(train, queries, linear_for(train).max_levels)
                    for train, queries in self._sides(self._ridge_features)
                ]
            self._ridge_fits = [ridge.fit(mask[self._ridge_features]) for ridge in self._ridges]
            for index, (ridge, fit) in enumerate(zip(self._ridges, self._ridge_fits, strict=True)):
                outputs[LINEAR, index] = ridge.outputs(fit)
        self._is_wide = is_wide
        return outputs

    def borrow_from(self, folds: Sequence["_Path"]) -> None:
        """Steady the trees' importances with those of the folds. Only the path on all rows may do so."""
        self._gains += _FROM_FOLDS * (np.mean([fold._gains for fold in folds], axis=0) - self._gains)

    def drop_to(self, size: int, skills: dict[tuple[str, int], float]) -> None:
        """Drop the genes whose loss would cost the models least, as a share of the target's variance."""
        fixed = np.zeros(len(self._genes))
        for index, gains in enumerate(self._gains):
            fixed += max(skills[TREES, index], _MIN_SKILL) * gains
        if self._is_wide and self._alone is not None:
            fixed += self._alone
        costs = [
            _LinearCosts(
                fit, self._genes_of(ridge, fit), len(fixed), (1 - skills[LINEAR, index]) / ridge.n_rows
            )
            for index, (ridge, fit) in enumerate(zip(self._ridges, self._ridge_fits, strict=True))
        ]
        n_dropped = len(self._genes) - len(self.dropped) - size
        if not costs:
            left = np.flatnonzero(self._genes)
            self.dropped += left[np.argsort(fixed[left], kind="stable")[:n_dropped]].tolist()
            self._genes[self.dropped] = False
            return
        # Copies of one signal each cost nothing until the others are gone, so genes go one at a time.
        while n_dropped:
            importances = fixed + _LINEAR_WEIGHT * sum(each.above_chance() for each in costs)
            gene = int(np.where(self._genes, importances, np.inf).argmin())
            if not any([each.refresh(gene) for each in costs]):  # noqa: C419 (each must be refreshed)
                for each in costs:
                    each.drop(gene)
                self.dropped.append(gene)
                self._genes[gene], n_dropped = False, n_dropped - 1

    def _genes_of(self, ridge: RidgePredictor, fit: RidgeFit) -> Int[np.ndarray, " columns"]:
        """The gene of each column in the fit. The included features' columns get one past the last."""
        features = self._ridge_features[ridge.owners[fit.columns]]
        return np.where(self._space.free[features], self._space.gene_of[features], self._space.n_genes)

    def _sides(
        self, features: Int[np.ndarray, " some"] | None = None
    ) -> Iterator[tuple[Dataset, Float[np.ndarray, "queries features"]]]:
        """The training rows and the queries, for each form of the target."""
        for table in self._tables:
            narrowed = table if features is None else table.take_columns(features)
            yield narrowed.take(self._fold.train).counted(), narrowed.values[self._fold.query]


class _LinearCosts:
    """What dropping each gene would cost a linear model, as other genes are dropped.

    The cost of a gene with several columns takes a solve. So it is brought up to date only when the gene is
    about to be dropped.
    """

    def __init__(self, fit: RidgeFit, genes: Int[np.ndarray, " columns"], n_genes: int, noise: float) -> None:
        self._downdates, self._genes, self._n_genes = Downdates(fit), genes, n_genes
        widths = np.bincount(genes, minlength=n_genes)[:n_genes]
        # By Mallows's Cp, a column earns its place only if it explains twice what noise would.
        self._chance = 2 * noise * np.maximum(widths - 1, 1)
        self._is_group, self._is_stale = widths > 1, np.zeros(n_genes, bool)
        self._group_costs = np.zeros(n_genes)
        for gene in np.flatnonzero(self._is_group):
            self._group_costs[gene] = self._downdates.cost(np.flatnonzero(genes == gene))

    def above_chance(self) -> Importances:
        singles = np.bincount(self._genes, self._downdates.single_costs(), self._n_genes)[: self._n_genes]
        return _above(np.where(self._is_group, self._group_costs, singles), self._chance)

    def refresh(self, gene: int) -> bool:
        """Bring a gene's cost up to date, and return whether it was stale."""
        if was_stale := bool(self._is_stale[gene]):
            self._group_costs[gene] = self._downdates.cost(np.flatnonzero(self._genes == gene))
            self._is_stale[gene] = False
        return was_stale

    def drop(self, gene: int) -> None:
        self._downdates.drop(np.flatnonzero(self._genes == gene))
        self._is_stale = self._is_group.copy()


def _gains_above_chance(trees: Trees, n_features: int) -> Float[np.ndarray, " features"]:
    """Each feature's total gain. Most of a tree's splits fit noise, so its median gain is taken for chance."""
    gains = -np.sort(-trees.splits["gain"].astype(float), axis=1)
    chance = np.take_along_axis(gains, np.count_nonzero(gains, axis=1, keepdims=True) // 2, axis=1)
    return np.bincount(
        trees.splits["feature"].ravel(), _above(trees.splits["gain"], chance).ravel(), n_features
    )


def _above(
    values: Float[np.ndarray, "*shape"], chance: Float[np.ndarray, "..."]
) -> Float[np.ndarray, "*shape"]:
    return np.maximum(values - chance, 0) + _BELOW_CHANCE * values
