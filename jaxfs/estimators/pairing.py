"""What a search asks of the evaluator and the data that it is put with."""

import numpy as np
from jaxtyping import Float

from jaxfs.estimators.registry import EVALUATORS
from jaxfs.evaluators.base import Evaluator, Task
from jaxfs.evaluators.measures import MEASURES
from jaxfs.options import check_choice
from jaxfs.searches.base import Search


def check_pair(search: Search, evaluator: Evaluator) -> None:
    """Refuse, with the reason, a search and an evaluator that cannot work together."""
    if search.measure is not None:
        check_choice("measure", search.measure, MEASURES)
    if search.needs_monotone and not evaluator.monotone:
        monotone = " or ".join(repr(name) for name, kind in EVALUATORS.items() if kind.monotone)
        raise ValueError(
            f"{type(search).__name__} needs a monotone evaluator, but adding a feature can lower the score "
            f"of {type(evaluator).__name__}, so the best subset could be pruned. Use {monotone}, or another "
            "search."
        )


def compute_prior(search: Search, task: Task) -> Float[np.ndarray, " features"] | None:
    """The scores of the measure that the search names, if it names one."""
    return None if search.measure is None else MEASURES[search.measure](task.dataset, task.n_threads)
