"""Runs each job in new processes. This process never starts JAX's back end, so it holds no GPU."""

import json
import pickle
import tempfile
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from experiments.benchmarks.breadth.calls import Command
from experiments.benchmarks.breadth.jobs import Job
from experiments.benchmarks.breadth.tables import KINDS, TARGET, generate
from experiments.benchmarks.timing import Timing, python, seconds_of


class Row(NamedTuple):
    """A job's figures. For a command, cold is with empty caches and warm with filled ones.

    Attributes:
        scaled: Whether the peer's time is scaled up from a share of the job.
        first_ever: Our first call with an empty Numba cache, if that was timed.
    """

    job: Job
    ours: Timing
    theirs: Timing
    scaled: bool = False
    first_ever: float | None = None


def run_job(job: Job, seed: int) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        return (_run_command if isinstance(job.ours, Command) else _run_library)(job, seed, Path(folder))


def _run_library(job: Job, seed: int, folder: Path) -> Row:
    def work(*flags: str, **variables: Any) -> dict[str, Any]:
        output = python("-m", f"{__package__}.worker", job.name, str(seed), *flags, **variables)
        return json.loads(output.splitlines()[-1])  # A peer may have printed other lines first.

    first_ever = work("--first-call", NUMBA_CACHE_DIR=str(folder))["first_ever"] if job.first_ever else None
    # If Numba had to compile, that call has filled its usual cache, and the job can now be timed.
    if "first_ever" in (figures := work("--first-call")):
        figures = work()
    return Row(job, Timing(*figures["ours"]), Timing(*figures["theirs"]), figures["scaled"], first_ever)


def _run_command(job: Job, seed: int, folder: Path) -> Row:
    assert job.peer is not None
    X, y = generate(KINDS[job.table], seed)
    path = str(folder / "table.csv")
    pd.DataFrame(X).add_prefix("c").assign(**{TARGET: y}).to_csv(path, index=False)
    caches: dict[str, Any] = {
        name: str(folder / name) for name in ("NUMBA_CACHE_DIR", "JAX_COMPILATION_CACHE_DIR")
    }
    command, *options = job.ours.line.split()
    options += [] if command == "rank" else ["--seed", "0"]
    ours = partial(python, "-m", "jaxfs.cli.main", command, path, "--target", TARGET, *options, **caches)
    (n_jobs,) = job.peer.n_jobs
    peer = partial(
        python, "-m", f"{__package__}.script", path, given=pickle.dumps((job.peer, n_jobs)), **caches
    )
    # Only a peer that compiles has a cache to fill.
    first, n_cached = seconds_of(peer), len(list(folder.iterdir())) - 1
    theirs = Timing(first, seconds_of(peer) if n_cached else first)
    return Row(job, Timing(seconds_of(ours), seconds_of(ours)), theirs)
