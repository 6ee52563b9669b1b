"""Recursive elimination by trees and a linear model together, made anew in each fold.

Models that eliminate apart each keep their own copy of the same signal. Here they share one subset, and a feature
stays while either of them needs it, given the others that are left.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.stats import rankdata

from jaxfs._utils.threads import map_in_threads, serial_blas
from jaxfs.boosting.layout import Settings
from jaxfs.data.dataset import Dataset
from jaxfs.data.splits import Fold, Validation
from jaxfs.evaluators.families import LINEAR, TREES, linear_for, trees_for
from jaxfs.evaluators.linear.tuned import RidgeFit, RidgePredictor
from jaxfs.rankings.correlations import correlation
from jaxfs.searches.space import Space
from jaxfs.selection.default.curves import Curve, HeldOut
from jaxfs.selection.default.importances import LinearCosts, Outputs, TreeGains

Model = tuple[str, int]  # This is a family, and the index of the form of the target that it fits.

# A step keeps this share of the genes, or a half of many, or a quarter of those that are too many to be an answer.
_KEPT_SHARE, _MANY = 0.8, 128
_FEW = 12  # From here on, genes are dropped one at a time.
_FROM_FOLDS = 0.5  # On all rows, this share of the trees' importances is the mean of the folds'.
_LINEAR_WEIGHT, _ALONE_WEIGHT = 2.0, 3.0  # These were tuned on public tables, against 1 for the trees.
# A feature is a near copy if another leaves under this share of its variance unexplained.
_DISTINCT, _MIN_UNIQUENESS = 0.2, 0.01
_MIN_SKILL = (
    0.02  # Trees that predict nothing yet still get this much say, since they may once noise is gone.
)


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
    curves = {
        (family, index): Curve(family, each) for family in families for index, each in enumerate(targets)
    }
    trees, size = trees_for(tables[0]).settings() if TREES in families else None, space.n_genes
    with serial_blas():
        # Preparing a fold takes several copies of the table, so the folds take turns.
        paths = [_Path(tables, fold, space, trees, n_threads) for fold in folds]
        while True:
            # A linear model of a wide subset would be slow, and would say little more than each feature does alone.
            is_wide = size > 1 and max(path.n_features for path in paths) > max_features
            if not is_wide:
                for path in paths:
                    path.add_linear_models(LINEAR in families)
            *held_out, _ = map_in_threads(_Path.fit, paths, n_threads)
            for model in held_out[0]:
                curves[model].add(size, [outputs[model] for outputs in held_out], is_candidate=not is_wide)
            if not size:
                break
            paths[-1].borrow_from(paths[:-1])
            size = _next_size(size, is_wide, max_features)
            skills = {model: curve.best_skill for model, curve in curves.items()}
            for path in paths:
                if is_wide:
                    path.cut_to(size)
                else:
                    path.drop_to(size, skills)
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

    def __init__(
        self, tables: Sequence[Dataset], fold: Fold, space: Space, trees: Settings | None, n_threads: int
    ) -> None:
        self._tables, self._fold, self._space = tables, fold, space
        self._genes, self.dropped = np.ones(space.n_genes, bool), list[int]()
        self._trees = (
            [] if trees is None else [TreeGains(*each, space, trees, n_threads) for each in self._sides()]
        )
        self._ridges: list[RidgePredictor] = []
        self._fitted_ridges: list[RidgePredictor] = []
        self._ridge_features = np.arange(0)
        self._ridge_fits: list[RidgeFit] = []

    @property
    def n_features(self) -> int:
        """How many free features are left."""
        return int(self._space.sizes[self._genes].sum())

    @cached_property
    def _alone(self) -> Float[np.ndarray, " genes"]:
        """The share of the target's variance that each gene explains alone."""
        return self._space.by_gene(np.square(correlation(next(self._sides())[0], 1)))

    def add_linear_models(self, fits: bool) -> None:
        """Prepare linear models of the genes that are left, once. Unless ``fits``, they only give correlations."""
        if not self._ridges:
            self._ridge_features = np.flatnonzero(self._space.expand(self._genes))
            self._ridges = [
                RidgePredictor(train, queries, linear_for(train).max_levels)
                for train, queries in self._sides(self._ridge_features)
            ]
            self._fitted_ridges = self._ridges * fits

    def fit(self) -> dict[Model, Outputs]:
        """Fit each model on the genes that are left, and return its predictions."""
        mask = self._space.expand(self._genes)
        outputs = {(TREES, index): trees.fit(mask) for index, trees in enumerate(self._trees)}
        self._ridge_fits = [ridge.fit(mask[self._ridge_features]) for ridge in self._fitted_ridges]
        for index, (ridge, fit) in enumerate(zip(self._fitted_ridges, self._ridge_fits, strict=True)):
            outputs[LINEAR, index] = ridge.outputs(fit)
        return outputs

    def borrow_from(self, folds: Sequence["_Path"]) -> None:
        """Steady the trees' importances with those of the folds. Only the path on all rows may do so."""
        for index, trees in enumerate(self._trees):
            mean = np.mean([fold._trees[index].shares for fold in folds], axis=0)
            trees.shares = trees.shares + _FROM_FOLDS * (mean - trees.shares)

    def cut_to(self, size: int) -> None:
        """Keep the genes that the trees use most and those that correlate best with the target, in turn."""
        left = np.flatnonzero(self._genes)
        places = rankdata(-self._alone[left], "ordinal").astype(float)
        for trees in self._trees:
            shares = trees.shares[left]
            places = np.where(shares > 0, np.minimum(places, rankdata(-shares, "ordinal") - 0.5), places)
        self._drop(left[np.argsort(-places, kind="stable")[: len(left) - size]].tolist())

    def drop_to(self, size: int, skills: dict[Model, float]) -> None:
        """Drop the genes whose loss would cost the models least, as a share of the target's variance."""
        # Where genes outnumber the rows, or the signal is weak, models fit mostly noise. A gene's correlation
        # alone is then a steadier guide.
        skill = max(*skills.values(), _MIN_SKILL)
        support = len(self._fold.train) * min(1, skill / max(1 - skill, _MIN_SKILL)) / self._genes.sum()
        fixed = np.zeros(len(self._genes))
        if support < 1:
            fixed += (
                _ALONE_WEIGHT
                * (1 / support - 1)
                * skill
                * self._alone
                / (self._alone[self._genes].sum() or 1)
            )
        for index, trees in enumerate(self._trees):
            fixed += max(skills[TREES, index], _MIN_SKILL) * trees.shares * self._uniqueness(trees.shares)
        costs = [
            LinearCosts(
                fit, self._genes_of(ridge, fit), len(fixed), (1 - skills[LINEAR, index]) / ridge.n_rows
            )
            for index, (ridge, fit) in enumerate(zip(self._fitted_ridges, self._ridge_fits, strict=True))
        ]
        # Copies of one signal each cost nothing until the others are gone, so genes go one at a time.
        while len(self._genes) - len(self.dropped) > size:
            importances = fixed + _LINEAR_WEIGHT * sum(each.above_chance() for each in costs)
            gene = int(np.where(self._genes, importances, np.inf).argmin())
            if not sum(each.refresh(gene) for each in costs):
                for each in costs:
                    each.drop(gene)
                self._drop([gene])

    def _uniqueness(self, shares: Float[np.ndarray, " genes"]) -> Float[np.ndarray, " genes"]:
        """How much of each gene's gain the trees would really lose, since a near copy with more gain can stand in.

        Only a single numeric feature can be judged so. A tree cannot put several features in the place of one.
        """
        space, features, uniqueness = self._space, self._ridge_features, np.ones(len(shares))
        genes, is_numeric = space.gene_of[features], self._tables[0].schema.n_levels[features] == 0
        is_left = ~space.free[features] | self._genes[genes]
        places = np.flatnonzero(is_numeric & is_left)
        genes, is_free = genes[places], space.free[features[places]]
        ranks = rankdata(np.where(is_free, shares[genes], np.inf), "ordinal")
        shared = np.square(self._ridges[0].correlations(places)) * (ranks > ranks[:, None])
        own = np.clip((1 - shared.max(axis=1, initial=0)) / _DISTINCT, _MIN_UNIQUENESS, 1)
        is_single = is_free & (space.sizes[genes] == 1)
        uniqueness[genes[is_single]] = own[is_single]
        return uniqueness

    def _drop(self, genes: list[int]) -> None:
        self.dropped += genes
        self._genes[genes] = False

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
