"""A checkpoint on disk: a zip of JSON notes and NumPy arrays, whose checksums show any damage."""

import io
import json
import os
import secrets
import time
import zipfile
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from jaxfs._utils.files import FilePath, atomic_file, check_format, check_writable, write_atomically

FORMAT = 1
OUTDATED = "outdated"  # This fact marks a job that was begun by a jaxfs that did not screen tables.
_KIND = "jaxfs checkpoint"
_INDEX = "checkpoint.json"
_MIN_PAUSE = 1.0  # Writes are at least this many seconds apart.
# A pause lasts this many times as long as a write, so writing takes at most 2% of the time.
_PAUSE_PER_WRITE = 50

Arrays = dict[str, np.ndarray]


class CheckpointFile:
    """Holds a checkpoint's contents in memory, and rewrites the whole file from time to time.

    Attributes:
        notes: JSON values by key.
        sources: For each key, a function that returns its current arrays.
        default: Whom the default selector selected for when the file was begun.
        table_is_converted: See ``open_checkpoint``.
    """

    def __init__(self, path: FilePath, table_is_converted: bool = False) -> None:
        self.path = Path(path).expanduser().absolute()
        self.table_is_converted = table_is_converted
        self._original: Path | None = None
        self.default = "families"
        self.notes: dict[str, Any] = {}
        self.sources: dict[str, Callable[[], Arrays]] = {}
        self._writer = secrets.token_hex(16).encode()
        self._changed, self._due = False, time.monotonic() + _MIN_PAUSE
        check_writable(path)
        content = self.path.read_bytes() if self.path.exists() else None
        self._first_writer = None if content is None else self._read(content)
        # Keep the bytes now, since the file may be rewritten before one part of the job has to restart.
        is_outdated = any(isinstance(note, dict) and OUTDATED in note for note in self.notes.values())
        self._outdated_content = content if is_outdated else None

    def note_progress(self) -> None:
        """Mark the contents as changed, and write them if a write is due."""
        self._changed = True
        if time.monotonic() >= self._due:
            self.flush()

    def flush(self) -> None:
        """Write, unless no work has been done since the last time."""
        if not self._changed:
            return
        started = time.monotonic()
        groups = {key: source() for key, source in self.sources.items()}
        names = {key: list(arrays) for key, arrays in groups.items()}
        index = {
            "kind": _KIND,
            "format": FORMAT,
            "default": self.default,
            "notes": self.notes,
            "arrays": names,
        }
        with atomic_file(self.path) as stream:
            with zipfile.ZipFile(stream, "w") as archive:
                archive.comment = self._writer
                archive.writestr(_INDEX, json.dumps(index))
                for key, arrays in groups.items():
                    for name, array in arrays.items():
                        with archive.open(f"{key}/{name}.npy", "w", force_zip64=True) as member:
                            np.save(member, array, allow_pickle=False)
            self._changed = False
            self._check_ownership()
        now = time.monotonic()
        self._due = now + max(_MIN_PAUSE, _PAUSE_PER_WRITE * (now - started))

    def keep_original(self) -> Path:
        """Save an outdated file, as it was when opened, under a new name beside it. Later calls return that name."""
        assert self._outdated_content is not None
        if self._original is None:
            names = (self.path.with_name(f"{self.path.name}.old{number or ''}") for number in count())
            self._original = next(name for name in names if not os.path.lexists(name))
            write_atomically(self._original, self._outdated_content)
        return self._original

    def refusal(self, reason: str) -> ValueError:
        return ValueError(
            f"{self.path} {reason}. It was left untouched: delete it, or name another checkpoint."
        )

    def _read(self, content: bytes) -> bytes:
        """Load the contents, and return the token of the run that wrote them."""
        damaged = self.refusal(f"is damaged, or is not a {_KIND}")
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                members = {name: archive.read(name) for name in archive.namelist()}
            index = json.loads(members[_INDEX])
        except Exception as error:  # ``zipfile`` raises many kinds, depending on which byte is wrong.
            raise damaged from error
        check_format(index, _KIND, FORMAT, self.path)
        try:
            self.notes, self.default = dict(index["notes"]), index.get("default", "neighbours")
            _migrate(self.notes)
            for key, names in index["arrays"].items():
                arrays = {
                    name: np.load(io.BytesIO(members[f"{key}/{name}.npy"]), allow_pickle=False)
                    for name in names
                }
                self.sources[key] = arrays.copy
        except (AttributeError, EOFError, KeyError, TypeError, ValueError) as error:
            raise damaged from error
        return archive.comment

    def _check_ownership(self) -> None:
        """Raise an error if another run has written the file.

        This uses no lock, since network drives may not offer one, and a killed process may leave one behind.
        """
        try:
            with zipfile.ZipFile(self.path) as archive:
                ours = archive.comment in (self._writer, self._first_writer)
        except FileNotFoundError:
            return
        except zipfile.BadZipFile:
            ours = False
        if not ours:
            raise ValueError(
                f"Another run has written {self.path}. Each run needs a checkpoint of its own, "
                "so the clones in a grid search cannot share one."
            )


def _migrate(notes: dict[str, Any]) -> None:
    """Bring the notes that jaxfs 0.2 wrote up to date."""
    # Outer folds that ran as one batch stored their subsets as one outcome.
    for key in [key for key in notes if key.split("/")[-2:] == ["together", "outcome"]]:
        if isinstance(masks := notes[key], list):
            prefix = key.removesuffix("together/outcome")
            notes |= {f"{prefix}fold{index}/outcome": mask for index, mask in enumerate(masks)}
            del notes[key]
    for key, facts in notes.items():
        if key.rpartition("/")[2] != "facts" or "data" not in facts:
            continue
        if isinstance(model := facts.get("model"), dict) and model.get("class") == "FinalModel":
            model["options"]["name"] = ""
        new_options: dict[str, Any] = {}
        if "keep" not in facts:  # The job was begun before screening.
            facts |= {OUTDATED: True, "keep": None}
            new_options |= {"keep": None, "screen": True}
        if "task_taken" not in facts:  # The job was begun before jaxfs took numeric targets.
            facts["task_taken"] = "classification"
            new_options["task"] = "auto"
        for settings in facts, *facts.get("selector", {}).values():
            if new_options and "search" in settings:
                settings |= new_options
