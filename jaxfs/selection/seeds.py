"""Turns a ``random_state`` into the whole number that repeats a run."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from jaxfs._utils.options import check_count
from jaxfs.engine.checkpoint import Checkpoint

_SEEDS = 2**32


def draw_seed(random_state: Any) -> int:
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(_SEEDS, dtype=np.int64))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(_SEEDS))
    check_count("random_state", random_state, 0, _SEEDS - 1)
    return int(random_state)


def resolve_seed(random_state: Any, checkpoint: Checkpoint) -> int:
    """As ``draw_seed``, but a job without a whole number for a seed adopts its checkpoint's."""
    return checkpoint.resolve_seed(draw_seed(random_state), drawn=not isinstance(random_state, Integral))
