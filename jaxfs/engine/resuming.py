"""Resumes any search from a checkpoint.

A search that is scored on the host is determined by its seed and its scores. So only the scores are stored,
and the search is run again on them. A compiled search keeps its scores on the device, so its state is stored
and restored instead. Either way, the history and the callbacks cover the whole run.
"""

import hashlib
import time
from collections.abc import Iterator

import jax
import numpy as np
from jaxtyping import Bool, Float

from jaxfs.engine.best_by_size import BestBySize
from jaxfs.engine.checkpoint import Checkpoint
from jaxfs.engine.checkpoint_file import Arrays
from jaxfs.engine.genetic import CompiledStepper, HostStepper
from jaxfs.engine.stepper import Stepper, Trace
from jaxfs.evaluators.base import Objective, WrappedObjective
from jaxfs.searches.base import Standing

_KEY_BYTES = 16
# A batch is scored in slices, so that the checkpoint can be written between them. Quick slices grow.
_FIRST_SLICE = 64
_MASKS_PER_WORKER = 8
_QUICK_SECONDS = 2.0


def remembering(objective: Objective, checkpoint: Checkpoint, name: str) -> Objective:
    """Wrap the objective so that it stores its scores in the checkpoint, and reuses those that are there."""
    return _RememberingObjective(objective, checkpoint, name) if checkpoint else objective


def resumable(stepper: CompiledStepper | HostStepper, checkpoint: Checkpoint) -> Stepper:
    """Wrap the stepper so that it continues from any compiled state in the checkpoint, and stores its own."""
    return _ResumableStepper(stepper, checkpoint) if checkpoint else stepper


class _RememberingObjective(WrappedObjective):
    """Stores scores under a hash of their batch, so a resumed search that asks for other masks gets fresh scores."""

    def __init__(self, objective: Objective, checkpoint: Checkpoint, name: str) -> None:
        super().__init__(objective)
        self._checkpoint = checkpoint
        self._slice = max(_FIRST_SLICE, _MASKS_PER_WORKER * objective.n_workers)
        self._batches: dict[bytes, Float[np.ndarray, " masks"]] = {}
        if kept := checkpoint.arrays(name):
            self._batches = dict(
                zip(map(bytes, kept["keys"]), np.split(kept["scores"], kept["ends"][:-1]), strict=True)
            )
        # A search that was begun on the host stays there, since compiled code could not use its scores.
        self.device_loss = None if kept else objective.device_loss
        checkpoint.watch(name, self._arrays)

    def score(
        self, masks: Bool[np.ndarray, "masks features"], validation: int = 0
    ) -> Float[np.ndarray, " masks"]:
        packed = np.packbits(masks, axis=1).tobytes()
        key = hashlib.sha256(b"%d:%b" % (validation, packed)).digest()[:_KEY_BYTES]
        scores = self._batches.get(key, np.empty(0))
        while len(scores) < len(masks):
            started, rest = time.perf_counter(), masks[len(scores) :][: self._slice]
            self._batches[key] = scores = np.concatenate([scores, self._objective.score(rest, validation)])
            if len(rest) == self._slice and time.perf_counter() - started < _QUICK_SECONDS:
                self._slice *= 4
            self._checkpoint.note_progress()
        return scores

    def _arrays(self) -> Arrays:
        if not self._batches:
            return {}
        return {
            "keys": np.frombuffer(b"".join(self._batches), np.uint8).reshape(-1, _KEY_BYTES),
            "ends": np.cumsum(list(map(len, self._batches.values()))),
            "scores": np.concatenate(list(self._batches.values())),
        }


class _ResumableStepper(Stepper):
    """Stores a compiled stepper's state and what each ``advance`` returned, and replays those calls on resuming.

    A host stepper can also continue from that state, but does not add to it.
    """

    def __init__(self, stepper: CompiledStepper | HostStepper, checkpoint: Checkpoint) -> None:
        self._stepper, self._checkpoint, self._replaying = stepper, checkpoint, False
        self._calls: list[tuple[Standing, Trace]] = []  # Their masks are packed into bits.
        snapshot = stepper.snapshot()
        self._n_features = snapshot[0].standing.mask.shape[1]
        if kept := checkpoint.arrays("compiled"):
            blanks, structure = jax.tree.flatten(snapshot)
            snapshot = jax.tree.unflatten(structure, [kept[f"state{index}"] for index in range(len(blanks))])
            stepper.restore(*snapshot)
            self._calls = list(_calls_in(kept))
        self._past, self._reached = iter(self._calls.copy()), (len(self._calls), snapshot)
        checkpoint.watch("compiled", self._arrays)

    def shares(self) -> Float[np.ndarray, " features"] | None:
        """There are none during a replay, since past populations are not stored."""
        return None if self._replaying else self._stepper.shares()

    def best_by_size(self) -> BestBySize:
        return self._stepper.best_by_size()

    def advance(self, max_steps: int) -> tuple[Standing, Trace]:
        past = next(self._past, None)
        self._replaying = past is not None
        if past is not None:
            standing, trace = past
            masks = np.unpackbits(standing.mask, axis=1, count=self._n_features).astype(bool)
            return standing._replace(mask=masks), trace
        standing, trace = self._stepper.advance(max_steps)
        if isinstance(self._stepper, CompiledStepper):
            self._calls.append((standing._replace(mask=np.packbits(standing.mask, axis=1)), trace))
            # Use one assignment, so that Ctrl-C cannot leave the count of calls out of step with the state.
            self._reached = len(self._calls), self._stepper.snapshot()
            self._checkpoint.note_progress()
        return standing, trace

    def _arrays(self) -> Arrays:
        n_calls, snapshot = self._reached
        if not n_calls:
            return {}
        standings, traces = zip(*self._calls[:n_calls], strict=True)
        return {
            **{f"state{index}": leaf for index, leaf in enumerate(jax.device_get(jax.tree.leaves(snapshot)))},
            **{
                f"standing_{name}": np.stack(each)
                for name, *each in zip(Standing._fields, *standings, strict=True)
            },
            **{
                f"trace_{name}": np.concatenate(each)
                for name, *each in zip(Trace._fields, *traces, strict=True)
            },
            "ends": np.cumsum([len(trace.loss) for trace in traces]),
        }


def _calls_in(kept: Arrays) -> Iterator[tuple[Standing, Trace]]:
    standings = map(Standing, *(kept[f"standing_{name}"] for name in Standing._fields))
    traces = map(Trace, *(np.split(kept[f"trace_{name}"], kept["ends"][:-1]) for name in Trace._fields))
    return zip(standings, traces, strict=True)
