"""Selection by a relaxed mask that is trained by gradient."""

from dataclasses import dataclass

from jaxfs.searches.base import Measure
from jaxfs.searches.ranker import Ranker


@dataclass(kw_only=True, eq=False, repr=False)
class Gates(Ranker):
    """Rank the features by their trained gates, and keep the prefix that the evaluator likes best.

    A gate is a feature's weight in the distance between rows. All are trained together, on a soft-neighbour
    loss with an L1 penalty, so they find features that matter only together. See ``Ranker`` for the options.
    """

    measure: Measure | None = "gates"
    prefixes: int = 32
