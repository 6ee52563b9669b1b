"""One resample's share of a selection: its rows, its seed and its checkpoint."""

import copy
import time
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from jaxtyping import Int

from jaxfs.data.dataset import Dataset
from jaxfs.data.screening import Screening
from jaxfs.data.splits import Fold
from jaxfs.engine.checkpoint import Checkpoint
from jaxfs.engine.provenance import Provenance, plain
from jaxfs.selection.config import Config
from jaxfs.selection.seeds import resolve_seed
from jaxfs.selection.stage import Stage


@dataclass(frozen=True)
class Resample:
    """Rows to select on as if they were the whole table, such as the training rows of an outer fold.

    Attributes:
        rows: Their indices, or ``None`` for the table itself.
        cv: Folds among these rows, to use in place of the selector's ``cv``.
        checkpoint: Where this resample's search is kept.
    """

    rows: Int[np.ndarray, " taken"] | None = None
    cv: list[Fold] | None = None
    checkpoint: Checkpoint = field(default_factory=Checkpoint)


@dataclass(frozen=True)
class Job:
    """A resample that has been taken from its table, and checked against its checkpoint.

    Attributes:
        rows: Where its rows lie in the whole table.
        started: When the job began, by ``time.perf_counter``.
    """

    config: Config
    dataset: Dataset
    rows: Int[np.ndarray, " taken"]
    seed: int
    checkpoint: Checkpoint
    provenance: Provenance
    started: float

    @classmethod
    def of(cls, config: Config, dataset: Dataset, resample: Resample) -> Self:
        """Take the resample's rows, and refuse a checkpoint that was begun on other data or options."""
        rows, checkpoint = np.arange(dataset.n_rows), resample.checkpoint
        if resample.rows is not None:
            rows, dataset, config = (
                resample.rows,
                dataset.resample(resample.rows),
                _fresh(config, resample.cv),
            )
        provenance = Provenance.of(_recorded_settings(config), dataset)
        checkpoint.verify_table(dataset, provenance.fingerprint, **config.settings)
        # The settings would record any two labels that are pandas Periods or Intervals as the same.
        checkpoint.verify(columns=config.columns)
        seed = resolve_seed(config.random_state, checkpoint)
        checkpoint.restart_if_outdated(config.names_numeric_labels)
        return cls(config, dataset, rows, seed, checkpoint, provenance, time.perf_counter())

    def for_stage(self, index: int, stage: Stage, screening: Screening) -> Self:
        """The job with this stage's part of the checkpoint, which must have been begun on the same folds."""
        checkpoint = self.checkpoint.part(f"stage{index}") if index else self.checkpoint
        checkpoint.restart_if_outdated(_screening_matters(screening, stage, checkpoint))
        folds = (fold for validation in stage.task.validations for fold in validation.folds)
        checkpoint.verify_folds(folds, self.dataset.groups is not None or screening.changes_rows)
        return replace(self, checkpoint=checkpoint)


def _fresh(config: Config, cv: list[Fold] | None) -> Config:
    """Copy the options that hold state, so that no resample depends on those before it."""
    stateful = {name: copy.deepcopy(getattr(config, name)) for name in ("cv", "random_state", "callbacks")}
    config = replace(config, **stateful)
    return config if cv is None else replace(config, cv=cv, settings=config.settings | {"cv": cv})


def _recorded_settings(config: Config) -> dict[str, Any]:
    """The settings, with each option that names columns in the form that survives JSON."""
    search, columns = plain(config.settings["search"]), config.columns
    for option in search["options"].keys() & columns.keys() & {"start", "measure"}:
        search["options"][option] = columns[option]
    return {name: columns.get(name, value) for name, value in config.settings.items()} | {"search": search}


def _screening_matters(screening: Screening, stage: Stage, checkpoint: Checkpoint) -> bool:
    """Whether the search meets other rows or columns than it did under jaxfs 0.2, which did not screen."""
    searched = stage.task.dataset
    n_groups = searched.n_rows if searched.groups is None else len(np.unique(searched.groups))
    joins_groups = searched.related is not None and len(np.unique(searched.related)) < n_groups
    if screening.stray.any() or joins_groups:
        return True
    # That version's default did set some columns aside, and ranked them at minus infinity.
    if stage.set_aside is not None and (stored := checkpoint.arrays("prior")):
        return not np.array_equal(np.isneginf(stored["prior"]), stage.set_aside)
    return bool(screening.set_aside.any())
