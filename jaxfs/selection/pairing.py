"""What a search asks of the evaluator and the data that it is put with."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jaxfs._utils.options import check_choice
from jaxfs.evaluators.base import Evaluator, Objective, Task
from jaxfs.rankings.base import MEASURES
from jaxfs.rankings.gates import gates, gates_and_anova
from jaxfs.searches.base import Search
from jaxfs.selection.registry import EVALUATORS

RANKINGS = MEASURES | {"gates": gates, "gates_and_anova": gates_and_anova}


class Plan(NamedTuple):
    """What a search runs on.

    Attributes:
        shown: The task's own score, if ``objective`` steers the search by a smoother one.
        set_aside: The columns that a subset may hold only where the constraints need them.
    """

    task: Task
    objective: Objective
    ranking: Float[np.ndarray, " features"] | None
    shown: Objective | None = None
    notices: tuple[str, ...] = ()
    set_aside: Bool[np.ndarray, " features"] | None = None


def check_pair(search: Search, evaluator: Evaluator) -> None:
    """Refuse, with the reason, a search and an evaluator that cannot work together."""
    if search.measure is not None:
        check_choice("measure", search.measure, RANKINGS)
    if search.needs_monotone and not evaluator.monotone:
        monotone = " or ".join(repr(name) for name, kind in EVALUATORS.items() if kind.monotone)
        raise ValueError(
            f"{type(search).__name__} needs a monotone evaluator, but adding a feature can lower the score "
            f"of {type(evaluator).__name__}, so the best subset could be pruned. Use {monotone}, or another "
            "search."
        )


def compute_ranking(search: Search, task: Task) -> Float[np.ndarray, " features"] | None:
    """The scores of the measure that the search names, if it names one."""
    return None if search.measure is None else RANKINGS[search.measure](task.dataset, task.n_threads)
