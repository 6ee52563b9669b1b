"""Narrows a large sparse table to the columns that a recipe is given dense, and widens the result again."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from jaxtyping import Float, Int, Shaped
from sklearn.base import clone

from jaxfs.data.dataset import Dataset
from jaxfs.data.screening import Screening
from jaxfs.data.sparse_dataset import SparseDataset
from jaxfs.engine.progress import Callback, Progress
from jaxfs.engine.result import Result
from jaxfs.rankings.nonzeros import GAINS_THEN_COUNTS, gains_then_counts, split_gains
from jaxfs.selection.config import Config
from jaxfs.selection.measures import given_scores
from jaxfs.selection.named import named_recipe


@dataclass(frozen=True)
class Shortlist:
    """The best-ranked columns of a sparse table, with its dense ones and any that the options need.

    Attributes:
        features: Their positions in the table, ascending.
        config: The options, for all the columns.
        measure: What they were ranked by, as a notice says it.
    """

    features: Int[np.ndarray, " listed"]
    config: Config
    table: SparseDataset
    measure: str

    @classmethod
    def of(
        cls, config: Config, table: SparseDataset, screening: Screening, needed: Iterable[int] = ()
    ) -> Self:
        """Rank the columns on this table's rows, and list as many as can be dense.

        Args:
            needed: Columns to list whatever their rank.
        """
        space, (ranking, measure) = config.space, _ranking(config, screening.apply(table))
        ranking = np.where(screening.set_aside | np.isnan(ranking), -np.inf, ranking)
        ranking[~table.is_sparse] = ranking[[*needed]] = np.inf
        for _, features in _feature_options(config):
            ranking[features] = np.inf
        by_gene = space.by_gene(ranking)
        # The dense columns take no place from the sparse ones.
        sizes = space.totals(table.is_sparse)[np.argsort(-by_gene, kind="stable")]
        fits = np.cumsum(sizes) <= table.n_listed
        count = int(np.clip(fits.sum(), np.isposinf(by_gene).sum(), np.sum(by_gene > -np.inf))) or 1
        while True:
            listed = space.shortlist(ranking, count)
            shortlist = cls(np.flatnonzero(listed.free | listed.included), config, table, measure)
            if count >= space.n_genes or shortlist._suits_search():
                return shortlist
            count *= 2

    def narrow_config(self) -> Config:
        """The options, for a table of only these columns."""
        config, features, search = self.config, self.features, clone(self.config.search)
        for option, positions in _feature_options(config):
            setattr(search, option, np.searchsorted(features, positions).tolist())
        if (scores := given_scores(search.measure, self.table.columns)) is not None:
            search.measure = scores[features]
        wide = config.constraints
        constraints = replace(
            wide,
            n_features=len(features),
            include=np.flatnonzero(config.space.included[features]).tolist(),
            exclude=[],
            groups=None if wide.groups is None else wide.groups[features],
            costs=None if wide.costs is None else wide.costs[features],
        )
        return replace(
            config,
            search=search,
            constraints=constraints,
            space=constraints.space(),
            kept=config.kept[features],
            callbacks=[partial(self._report, callback) for callback in config.callbacks],
        )

    def narrow_table(self, screening: Screening) -> Dataset:
        """These columns, dense. Rows that differ only in the other usable columns are still not copies."""
        others = self.config.space.free & ~screening.set_aside
        others[self.features] = False
        return replace(self.table.to_dense(self.features), omitted=self.table.sketch(others, 1)[:, 0])

    def narrow_screening(self, screening: Screening) -> Screening:
        """What screening found in these columns, with a notice of the shortlist."""
        notice = (
            f"The table is sparse, so only a shortlist of {len(self.features):,} of its {self.table.n_features:,} "
            f"columns was searched. They were ranked by {self.measure}."
        )
        return replace(
            screening, set_aside=screening.set_aside[self.features], notices=(*screening.notices, notice)
        )

    def widen(self, result: Result) -> Result:
        """The result of a search of these columns, in terms of all the columns."""
        best, n_listed = result.best_subsets, len(self.features)
        assert best is not None
        masks = np.unpackbits(best.packed_masks, axis=1, count=n_listed)
        return replace(
            result,
            standing=result.standing._replace(mask=self._widened(result.masks)),
            feature_names=self.table.schema.names,
            # The penalty is that of all the features, so this keeps what each one costs.
            size_penalty=result.size_penalty * self.table.n_features / n_listed,
            costs=self.config.space.costs,
            best_subsets=replace(
                best, packed_masks=np.array([np.packbits(self._widened(each)) for each in masks])
            ),
        )

    def _suits_search(self) -> bool:
        """Whether there are enough columns for the search's own options, such as its ``size``."""
        config = self.narrow_config()
        try:
            config.search.check(config.space)
        except ValueError:
            return False
        return True

    def _widened(self, values: Shaped[np.ndarray, "*batch listed"]) -> Shaped[np.ndarray, "*batch features"]:
        wide = np.zeros((*values.shape[:-1], self.table.n_features), values.dtype)
        wide[..., self.features] = values
        return wide

    def _report(self, callback: Callback, progress: Progress) -> bool | None:
        support, shares = self._widened(progress.support), self._widened(np.asarray(progress.shares))
        return callback(replace(progress, support=support, shares=shares))


def _ranking(config: Config, table: SparseDataset) -> tuple[Float[np.ndarray, " features"], str]:
    if (given := given_scores(config.search.measure, table.columns)) is not None:
        return given, "the given scores"
    if config.recipe is named_recipe:
        return split_gains(table), "the information gain of each column alone"
    # The default finds its size in inner folds, which a shortlist of lucky columns would mislead.
    return gains_then_counts(table), GAINS_THEN_COUNTS


def _feature_options(config: Config) -> Iterator[tuple[str, list[int]]]:
    """The search's options that list features, such as ``start``, with their positions."""
    for option in config.search.feature_options:
        if isinstance(positions := getattr(config.search, option), list):
            yield option, positions
