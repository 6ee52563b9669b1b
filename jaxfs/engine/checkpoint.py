"""What a job keeps so that it can be resumed, and how it knows a checkpoint for its own."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np

from jaxfs.data.splits import Fold
from jaxfs.engine import provenance
from jaxfs.engine.agreement import check_agreement
from jaxfs.engine.checkpoint_file import Arrays, CheckpointFile
from jaxfs.engine.processes import count_processes, from_first, is_first_process, this_process_only


@dataclass(frozen=True)
class Checkpoint:
    """One job's share of a checkpoint file. A job made of others gives each of them a ``part``.

    Without a file it is false, holds nothing and keeps nothing, so a job is written once for both cases.
    Of several processes only the first has the file, and the others are told whatever decides their next step.
    """

    file: CheckpointFile | None = None
    prefix: str = ""

    def __bool__(self) -> bool:
        return self.file is not None

    def __sklearn_clone__(self) -> Self:
        return self

    def part(self, name: str) -> "Checkpoint":
        return Checkpoint(self.file, f"{self.prefix}{name}/")

    @property
    def checks_claims(self) -> bool:
        """Whether there is a file or another process to compare facts with."""
        return self.file is not None or count_processes() > 1

    def claim(self, **facts: Any) -> None:
        """Refuse a checkpoint that was begun with other values of these facts, or a process that has others."""
        check_agreement(**facts)
        if self.file is None:
            return
        given, known = provenance.plain(facts), self._note("facts", {})
        claimed = {name: known.get(name, given[name]) for name in given}
        if named := provenance.name_differences(claimed, given):
            raise self.file.refusal(f"is the checkpoint of another run, which differs in its {named}")
        known.update(given)

    def claim_folds(self, folds: Iterable[Fold]) -> None:
        """The settings do not fix the folds if a splitter draws from a stream of its own."""
        if self.checks_claims:
            self.claim(folds=provenance.digest(chain.from_iterable(folds)))

    def settle_seed(self, seed: int, drawn: bool) -> int:
        """The checkpoint's seed in place of one that was only drawn. One that was given must match."""
        adopted = from_first(self._note("facts", {}).get("seed", seed))
        seed = adopted if drawn else seed
        self.claim(seed=seed)
        return seed

    def notices(self) -> tuple[str, ...]:
        """Tells if the job has moved to another device or version, where it may end differently."""
        if self.file is None:
            return ()
        versions = provenance.versions()
        here = f"{provenance.device_name()} (jaxfs {versions['jaxfs']}, JAX {versions['jax']})"
        if here not in (places := self._note("places", [])):
            places.append(here)
        if len(places) == 1:
            return ()
        return (
            f"Begun on {places[0]} and resumed on {', '.join(places[1:])}: "
            "the result may differ from an uninterrupted run's.",
        )

    @property
    def begun(self) -> bool:
        """Whether this job or any part of it has left anything."""
        keys = () if self.file is None else (*self.file.notes, *self.file.sources)
        return from_first(any(key.startswith(self.prefix) for key in keys))

    @property
    def outcome(self) -> Any:
        """What ``finish`` was given, or ``None``."""
        return from_first(None if self.file is None else self.file.notes.get(f"{self.prefix}outcome"))

    def finish(self, outcome: Any) -> None:
        """Keep the job's outcome, a JSON value, and drop the arrays and the parts that led to it."""
        if self.file is None:
            return
        self.file.notes[f"{self.prefix}outcome"] = outcome
        for key in list(self.file.notes):
            if key.startswith(self.prefix) and "/" in key.removeprefix(self.prefix):
                del self.file.notes[key]
        self.file.sources = {
            key: each for key, each in self.file.sources.items() if not key.startswith(self.prefix)
        }
        self.file.note_progress()

    def once(self, job: Callable[[], Any]) -> Any:
        """The job's outcome, without running it if that is known. ``None`` is no outcome."""
        if (outcome := self.outcome) is None and (outcome := from_first(job())) is not None:
            self.finish(outcome)
        return outcome

    def arrays(self, name: str) -> Arrays:
        """What was kept under this name, if anything."""
        return {} if self.file is None else self.file.sources.get(self.prefix + name, dict)()

    def watch(self, name: str, source: Callable[[], Arrays]) -> None:
        """Ask ``source`` for arrays at each write. Ctrl-C may bring one at any moment."""
        if self.file is not None:
            self.file.sources[self.prefix + name] = source

    def first_value(self, name: str, array: np.ndarray) -> np.ndarray:
        """The array as it was when the job was begun."""
        kept = self.arrays(name) or {name: array}
        self.watch(name, kept.copy)
        return kept[name]

    def note_progress(self) -> None:
        if self.file is not None:
            self.file.note_progress()

    def _note(self, name: str, blank: Any) -> Any:
        return blank if self.file is None else self.file.notes.setdefault(self.prefix + name, blank)


@contextmanager
def open_checkpoint(checkpoint: Any, job: str) -> Iterator[Checkpoint]:
    """Open a user's ``checkpoint`` argument, and write it once more however the block ends.

    It may also be part of an enclosing job's checkpoint, and then that job writes it.
    """
    if checkpoint is None or isinstance(checkpoint, Checkpoint):
        yield checkpoint or Checkpoint()
        return
    if not isinstance(checkpoint, str | os.PathLike):
        raise ValueError(f"checkpoint must be a file's path or None, not {checkpoint!r}.")
    if not is_first_process():
        yield Checkpoint()
        return
    file = CheckpointFile(checkpoint)
    with this_process_only():
        Checkpoint(file).claim(job=job)
    try:
        yield Checkpoint(file)
    finally:
        file.flush()
