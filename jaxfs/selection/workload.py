"""Guesses how much a search will ask of its objective, from its options alone."""

from jaxfs.evaluators.base import Workload
from jaxfs.searches.base import Search
from jaxfs.searches.exhaustive import Exhaustive, count_subsets
from jaxfs.searches.genetic import GeneticSearch
from jaxfs.searches.hybrid import Hybrid
from jaxfs.searches.random_search import RandomSearch
from jaxfs.searches.ranker import Ranker
from jaxfs.searches.seeded_chc import SeededCHC
from jaxfs.searches.space import Space
from jaxfs.searches.stepwise import StepwiseSearch

_USUAL_SIZE = 16  # of the subsets of a search that begins with few features
_PATIENCES = 2  # random draws seldom go on for longer than this many


def guess_workload(search: Search, space: Space, n_runs: int) -> Workload:
    n_genes, size = space.n_genes, min(space.n_features / 2, space.size_limits[1])
    if isinstance(search, GeneticSearch):
        n_masks, size = search.trials, min(size, _USUAL_SIZE) if isinstance(search, SeededCHC) else size
    elif isinstance(search, Exhaustive):
        n_masks = count_subsets(search.limit(space))
    elif isinstance(search, RandomSearch):
        n_masks = min(search.draws, _PATIENCES * (search._patience or search.draws))
    elif isinstance(search, Ranker):
        n_masks = search.prefixes
    elif isinstance(search, StepwiseSearch) and search._adds:
        n_steps = min(n_genes, search.size or _USUAL_SIZE)
        n_masks, size = n_steps * (1 if isinstance(search, Hybrid) else n_genes), n_steps / 2
    else:
        n_masks = n_genes**2 // 2
    return Workload(n_runs * min(n_masks, search.trials or n_masks), size)
