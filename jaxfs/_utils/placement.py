"""The one rule that decides whether a job runs on the CPU or on an accelerator.

A search states its ``Workload``, and an evaluator states the ``Cost`` of that work. Both follow from options
and shapes alone, so the same job on the same machine always runs in the same place.
"""

import math
from typing import NamedTuple

# About how long an accelerator takes to compile a kernel, which is why small jobs stay on the CPU.
COMPILE_SECONDS = 3.0


class Workload(NamedTuple):
    """An estimate of how much scoring a search will ask for. It decides where the job runs, and nothing else.

    Attributes:
        n_masks: How many subsets will be scored.
        size: How many features a typical one holds.

    Example:
        >>> jaxfs.CHC(trials=5000).work(jaxfs.Space.of(n_features=40))
        Workload(n_masks=5000, size=20.0)
    """

    n_masks: float = 1
    size: float = 1

    def times(self, n_runs: int) -> "Workload":
        """The work of this many such searches."""
        return self._replace(n_masks=self.n_masks * n_runs)


class Cost(NamedTuple):
    """An estimate of how many seconds a job would take in each place. Only the comparison matters.

    Attributes:
        cpu: The time on a laptop's CPU.
        accelerator: The time on a GPU or TPU, with compilation. It is infinite if the job cannot run there.
    """

    cpu: float = 0.0
    accelerator: float = math.inf


def use_accelerator(cost: Cost, backend: str = "auto") -> bool:
    """Whether to run a job's accelerator code.

    ``"auto"`` does so if the machine has an accelerator and that is cheaper. Any other ``backend`` is the
    user's own choice, which stands wherever the job can run there.
    """
    if backend != "auto":
        return backend != "cpu" and cost.accelerator < math.inf
    if cost.cpu <= cost.accelerator:
        return False
    import jax  # A job that stays on the CPU need not start JAX.

    return jax.default_backend() != "cpu"
