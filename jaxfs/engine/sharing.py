"""Shares the scoring of masks among the processes of a ``jax.distributed`` job.

The first process runs the search, and the others only score what it sends them. So the clock, callbacks,
caches and the checkpoint act in one place, and the processes have nothing to disagree about.
"""

import struct
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from jaxtyping import Bool, Float

from jaxfs.engine.agreement import check_agreement
from jaxfs.engine.processes import ProcessGroup, current_group, from_first, this_process_only
from jaxfs.evaluators.base import Objective, WrappedObjective

T = TypeVar("T")

# A request starts with the objective's index, the validation and the number of features. Packed masks follow.
_REQUEST = struct.Struct("<III")


def run_shared(
    job: Callable[..., T],
    objectives: Sequence[Objective | None],
    to_json: Callable[[T], Any],
    from_json: Callable[[Any], T],
) -> T:
    """Run ``job(*objectives)`` on the first process, with all of them scoring, and return its outcome on all."""
    if (group := current_group()) is None:
        return job(*objectives)
    check_agreement(backend=[each and each.backend for each in objectives])
    if group.index:
        with this_process_only():  # A model may itself use jaxfs.
            while request := group.gather("masks")[0]:
                _score_request(group, objectives, request)
        return from_json(from_first(None))
    with this_process_only():  # A model or a callback may itself use jaxfs.
        outcome = job(*(each and _SharedObjective(group, objectives, each) for each in objectives))
    group.gather("masks")
    from_first(to_json(outcome))
    return outcome


class _SharedObjective(WrappedObjective):
    """Shards each batch among the processes.

    It has no ``device_loss``, so that a genetic search brings its masks to the host, from where they can be sent.
    """

    def __init__(self, group: ProcessGroup, objectives: Sequence[Objective | None], own: Objective) -> None:
        super().__init__(own)
        self._group, self._objectives = group, objectives
        self.device_loss, self.n_workers = None, own.n_workers * group.size

    def score(
        self, masks: Bool[np.ndarray, "masks features"], validation: int = 0
    ) -> Float[np.ndarray, " masks"]:
        self._group.raise_if_interrupted()
        head = _REQUEST.pack(self._objectives.index(self._objective), validation, masks.shape[1])
        request = self._group.gather("masks", head + np.packbits(masks, axis=1).tobytes())[0]
        return _score_request(self._group, self._objectives, request)


def _score_request(
    group: ProcessGroup, objectives: Sequence[Objective | None], request: bytes
) -> Float[np.ndarray, " masks"]:
    """Score this process's shard of the masks, and gather the scores of all shards.

    The shards are interleaved, because later masks may take longer to score.
    """
    place, validation, n_features = _REQUEST.unpack_from(request)
    packed = np.frombuffer(request, np.uint8, offset=_REQUEST.size).reshape(-1, -(-n_features // 8))
    masks = np.unpackbits(packed[group.index :: group.size], axis=1, count=n_features).view(bool)
    objective = objectives[place]
    assert objective is not None
    shard_scores = np.asarray(objective.score(masks, validation) if len(masks) else [], "<f8")
    scores = np.empty(len(packed))
    for index, body in enumerate(group.gather("scores", shard_scores.tobytes())):
        scores[index :: group.size] = np.frombuffer(body, "<f8")
    return scores
