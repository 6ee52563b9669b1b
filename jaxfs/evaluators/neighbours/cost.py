"""Estimates the time that a neighbour kernel takes for a task."""

from jaxfs._utils.placement import COMPILE_SECONDS, Cost
from jaxfs.evaluators.base import Task

_DIFFERENCES_PER_SECOND = 1e11  # Two cores compare about this many pairs of values.
_OVERHEAD = 8  # The fixed cost of a pair of rows equals that of this many features.
_SPEED_UP = 64  # An accelerator is about this many times faster for each column that it reads.


def neighbour_cost(task: Task, reads_all_columns: bool) -> Cost:
    """Estimate the seconds that the task's workload takes on the CPU and on an accelerator.

    Args:
        reads_all_columns: Whether the accelerator's kernel also spends time on the columns outside a mask.
    """
    n_masks, size = task.workload
    n_pairs = sum(len(train) * len(query) for train, query in task.validations[0].folds)
    seconds_per_column = n_masks * n_pairs / _DIFFERENCES_PER_SECOND
    on_cpu = seconds_per_column * (size + _OVERHEAD)
    # An accelerator stacks the validations, so they must have equally many folds.
    if len({len(each.folds) for each in task.validations}) > 1:
        return Cost(on_cpu)
    n_columns = task.dataset.n_features if reads_all_columns else size + _OVERHEAD
    return Cost(on_cpu, COMPILE_SECONDS + seconds_per_column * n_columns / _SPEED_UP)
