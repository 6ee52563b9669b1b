"""Whether a job is worth an accelerator. The choice follows from shapes alone, so it is the same each time."""

from jaxfs.evaluators.base import Task
from jaxfs.evaluators.neighbours.device import choose_backend

# In differences of two values. Two cores do these in less time than a GPU takes to compile its kernel.
_MIN_WORK = 3e11
_WORK_PER_PAIR = 8  # of rows, beside that of their features
_SPARSEST = 64  # columns for each selected one


def backend_for(backend: str, task: Task, pays_for_all_columns: bool) -> str:
    """As ``choose_backend``, but ``"auto"`` leaves small jobs, and sparse ones, to the CPU."""
    n_masks, size = task.workload
    pairs = sum(len(train) * len(query) for train, query in task.validations[0].folds)
    small = n_masks * pairs * (size + _WORK_PER_PAIR) < _MIN_WORK
    sparse = pays_for_all_columns and task.dataset.n_features > _SPARSEST * (size + _WORK_PER_PAIR)
    # A device stacks only validations of one shape.
    uneven = len({len(each.folds) for each in task.validations}) > 1
    chosen = choose_backend("cpu" if backend == "auto" and (small or sparse) else backend)
    return "cpu" if uneven else chosen
