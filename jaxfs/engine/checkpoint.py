"""Stores a job's progress so that it can be resumed, and verifies that a checkpoint belongs to the job.

A checkpoint is *outdated* if it was begun by a jaxfs that did not yet screen tables. Its work is kept unless
the table is now read, screened or split differently.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np

from jaxfs.data.dataset import Dataset
from jaxfs.data.sparse_dataset import SparseDataset
from jaxfs.data.splits import Fold
from jaxfs.engine import provenance
from jaxfs.engine.agreement import check_agreement
from jaxfs.engine.checkpoint_file import OUTDATED, Arrays, CheckpointFile
from jaxfs.engine.processes import count_processes, from_first, is_first_process, this_process_only


@dataclass(frozen=True)
class Checkpoint:
    """One job's part of a checkpoint file. A job that is made of smaller jobs gives each of them a ``part``.

    Without a file it is false and stores nothing, so the same code serves jobs with and without a checkpoint.
    Under ``jax.distributed`` only the first process has the file. It sends the others any stored value that
    decides what they do next.
    """

    file: CheckpointFile | None = None
    prefix: str = ""

    def __bool__(self) -> bool:
        return self.file is not None

    def __sklearn_clone__(self) -> Self:
        return self

    def part(self, name: str) -> "Checkpoint":
        """The checkpoint of a smaller job within this one."""
        return Checkpoint(self.file, f"{self.prefix}{name}/")

    @property
    def verifies(self) -> bool:
        """Whether there is a file or another process to compare facts with."""
        return self.file is not None or count_processes() > 1

    def verify(self, **facts: Any) -> None:
        """Store these facts. Raise an error if the file, or another process, has other values for them."""
        check_agreement(**facts)
        if self.file is None:
            return
        if named := self._differences(**facts):
            raise self.file.refusal(f"is the checkpoint of another run, which differs in its {named}")
        self._note("facts", {}).update(provenance.plain(facts))

    def verify_table(self, dataset: Dataset, fingerprint: str, **settings: Any) -> None:
        """Verify the data and the settings. Restart an outdated job if only the reading of its table has changed."""
        given = {"data": fingerprint, "task_taken": dataset.target.task, **settings}
        if isinstance(dataset, SparseDataset):
            given["sparse"] = True
        may_differ = {"data"} if dataset.schema.conversions else set()
        if self.file is not None and self.file.table_is_converted:
            # An outdated checkpoint lacks ``--keep``, since that version passed it only to the reader.
            may_differ = {"data", "keep"}
        differing = {name.rpartition(".")[2] for name in self._differences(**given).split(", ")}
        if self.restart_if_outdated(differing <= may_differ):
            self._note("facts", {}).update(provenance.plain(given))
        self.verify(**given)

    def verify_folds(self, folds: Iterable[Fold], may_be_outdated: bool = False) -> None:
        """Verify the folds themselves, since a splitter with its own random state may give new ones each time.

        Args:
            may_be_outdated: Whether an outdated checkpoint may hold other folds for the same settings.
        """
        if self.verifies:
            digest = provenance.digest(chain.from_iterable(folds))
            self.restart_if_outdated(may_be_outdated and bool(self._differences(folds=digest)))
            self.verify(folds=digest)

    def restart_if_outdated(self, is_affected: bool) -> bool:
        """Drop this job's work if it is both outdated and affected, and return whether it was. The old file is kept."""
        facts = self._note("facts", {})
        if self.file is None or not (is_affected and facts.pop(OUTDATED, False)):
            return False
        kept = self.file.keep_original()
        self._drop(lambda name: name != "facts")
        facts.pop("folds", None)
        self._note("restart", kept.name)
        self.file.note_progress()
        return True

    @property
    def task_taken(self) -> str | None:
        """Whether the stored job took its target for ``"classification"`` or ``"regression"``, if there is one."""
        return self.fact("task_taken")

    def fact(self, name: str) -> Any:
        """The stored job's value of something that ``verify`` was given, or ``None``."""
        return from_first(self._note("facts", {}).get(name))

    @property
    def allows_sparse(self) -> bool:
        """Whether a large sparse table may stay sparse. A stored job that made its table dense continues so."""
        facts = self._note("facts", {})
        return from_first("data" not in facts or "sparse" in facts)

    @property
    def default_is_neighbours(self) -> bool:
        """Whether the file was begun by a jaxfs whose default selected for nearest neighbours."""
        return from_first(self.file is not None and self.file.default == "neighbours")

    def resolve_seed(self, seed: int, drawn: bool) -> int:
        """The seed to use. The stored seed replaces one that was drawn at random, and must equal one that was given."""
        adopted = from_first(self._note("facts", {}).get("seed", seed))
        seed = adopted if drawn else seed
        self.verify(seed=seed)
        return seed

    def notices(self) -> tuple[str, ...]:
        """Notices that the job was restarted, or has moved to a device or version that may change its result."""
        if self.file is None:
            return ()
        notices = []
        if kept := self.file.notes.get(f"{self.prefix}restart"):
            notices.append(
                "The checkpoint came from an earlier jaxfs, which read, screened or split this table differently, so "
                f"its scores cannot be trusted. The search started again, and the old file is kept as {kept}."
            )
        versions = provenance.versions()
        here = f"{provenance.device_name()} (jaxfs {versions['jaxfs']}, JAX {versions['jax']})"
        if here not in (places := self._note("places", [])):
            places.append(here)
        if len(places) > 1:
            notices.append(
                f"Begun on {places[0]} and resumed on {', '.join(places[1:])}: "
                "the result may differ from an uninterrupted run's."
            )
        return tuple(notices)

    @property
    def has_work(self) -> bool:
        """Whether this job has stored an outcome, or any scores or state on the way to one."""
        keys = () if self.file is None else self.file.sources
        return from_first(any(key.startswith(self.prefix) for key in keys)) or self.outcome is not None

    @property
    def outcome(self) -> Any:
        """What ``finish`` was given, or ``None``."""
        return from_first(None if self.file is None else self.file.notes.get(f"{self.prefix}outcome"))

    def finish(self, outcome: Any) -> None:
        """Store the job's outcome, which is a JSON value, and drop its arrays and its parts."""
        if self.file is None:
            return
        self.file.notes[f"{self.prefix}outcome"] = outcome
        self._drop(lambda name: "/" in name)
        self.file.note_progress()

    def once(self, job: Callable[[], Any]) -> Any:
        """Return the stored outcome, or else run the job and store its outcome. ``None`` is not stored."""
        if (outcome := self.outcome) is None and (outcome := from_first(job())) is not None:
            self.finish(outcome)
        return outcome

    def arrays(self, name: str) -> Arrays:
        """The arrays that are stored under this name, if any."""
        return {} if self.file is None else self.file.sources.get(self.prefix + name, dict)()

    def watch(self, name: str, source: Callable[[], Arrays]) -> None:
        """Store what ``source`` returns at each write. It must be callable at any moment, as Ctrl-C causes a write."""
        if self.file is not None:
            self.file.sources[self.prefix + name] = source

    def first_value(self, name: str, array: np.ndarray) -> np.ndarray:
        """The array that is stored under this name. If there is none, store and return this one."""
        kept = self.arrays(name) or {name: array}
        self.watch(name, kept.copy)
        return kept[name]

    def note_progress(self) -> None:
        """Mark the contents as changed, and write them if a write is due."""
        if self.file is not None:
            self.file.note_progress()

    def _differences(self, **facts: Any) -> str:
        if self.file is None:
            return ""
        given, known = provenance.plain(facts), self._note("facts", {})
        return provenance.name_differences({name: known.get(name, given[name]) for name in given}, given)

    def _drop(self, is_dropped: Callable[[str], bool]) -> None:
        """Drop this job's arrays, and those of its notes whose names pass the test."""
        assert self.file is not None
        for key in list(self.file.notes):
            if key.startswith(self.prefix) and is_dropped(key.removeprefix(self.prefix)):
                del self.file.notes[key]
        self.file.sources = {
            key: each for key, each in self.file.sources.items() if not key.startswith(self.prefix)
        }

    def _note(self, name: str, blank: Any) -> Any:
        return blank if self.file is None else self.file.notes.setdefault(self.prefix + name, blank)


@contextmanager
def open_checkpoint(checkpoint: Any, job: str, table_is_converted: bool = False) -> Iterator[Checkpoint]:
    """Open a user's ``checkpoint`` argument, and write the file at the end, even after an error.

    The argument may also be a part of an enclosing job's checkpoint, and then that job writes it.

    Args:
        job: The kind of job, so that one kind cannot resume another's checkpoint.
        table_is_converted: Whether the table comes from a file in which the reader skipped or converted anything.
    """
    if checkpoint is None or isinstance(checkpoint, Checkpoint):
        yield checkpoint or Checkpoint()
        return
    if not isinstance(checkpoint, str | os.PathLike):
        raise ValueError(f"checkpoint must be a file's path or None, not {checkpoint!r}.")
    if not is_first_process():
        yield Checkpoint()
        return
    file = CheckpointFile(checkpoint, table_is_converted)
    with this_process_only():
        Checkpoint(file).verify(job=job)
    try:
        yield Checkpoint(file)
    finally:
        file.flush()
