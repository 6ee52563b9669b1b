"""The options that say what a command may use: memory, and the processes of a cluster."""

import argparse
import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jaxfs._utils.options import check_count
from jaxfs.cli.output import EXIT_LOST_PROCESS, notify

_EXPLICIT = "--coordinator, --processes and --process-id"
_MAY_DIFFER = "run", "coordinator", "process_id", "memory", "jobs", "progress", "json", "out", "checkpoint"


def add_resource_options(parser: argparse.ArgumentParser, *, distributed: bool = True) -> None:
    add = parser.add_argument_group("resources").add_argument
    add(
        "--memory",
        metavar="SIZE",
        help="working memory to tile to, such as 500MB (jaxfs info shows the default)",
    )
    if distributed:
        add(
            "--distributed",
            action="store_true",
            help="share the work among a Slurm job's or TPU pod's processes",
        )
        add("--coordinator", metavar="HOST:PORT", help="or among your own: where process 0 is to listen,")
        add("--processes", type=int, metavar="N", help="how many there are,")
        add("--process-id", type=int, metavar="N", help="and which one this is, from 0")


@contextlib.contextmanager
def resources(options: argparse.Namespace) -> Iterator[None]:
    """Run a command within its memory budget, and as one of several processes if it is to be."""
    from jaxfs._utils.memory import memory_budget

    with memory_budget(getattr(options, "memory", None)), contextlib.ExitStack() as stack:
        if "distributed" in options and (options.distributed or _explicit_cluster(options)):
            stack.enter_context(_as_one_of_several(options))
        yield


def _explicit_cluster(options: argparse.Namespace) -> dict[str, Any]:
    """The arguments of ``jax.distributed.initialize``; with none, it finds the cluster itself."""
    given = options.coordinator, options.processes, options.process_id
    if given == (None, None, None):
        return {}
    if None in given:
        raise ValueError(f"{_EXPLICIT} go together. Under Slurm or on a TPU pod, give --distributed alone.")
    host, _, port = options.coordinator.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16):
        raise ValueError(f"--coordinator must be HOST:PORT, such as node1:8476, not {options.coordinator!r}.")
    check_count("--processes", options.processes, 1)
    check_count("--process-id", options.process_id, 0, options.processes - 1)
    return {
        "coordinator_address": options.coordinator,
        "num_processes": options.processes,
        "process_id": options.process_id,
        "cluster_detection_method": "deactivate",
    }


@contextlib.contextmanager
def _as_one_of_several(options: argparse.Namespace) -> Iterator[None]:
    cluster = _explicit_cluster(options)
    os.environ.setdefault("JAX_ENABLE_PREEMPTION_SERVICE", "false")  # it would swallow a scheduler's SIGTERM
    import jax

    from jaxfs.engine.agreement import check_agreement
    from jaxfs.engine.processes import LostProcessError, collective, is_first_process

    try:
        jax.distributed.initialize(**cluster)
    except (RuntimeError, ValueError) as error:
        advice = "" if cluster else f" Outside Slurm, Open MPI or a TPU pod, give {_EXPLICIT}."
        raise ValueError(f"Cannot join the other processes: {error}{advice}") from error
    try:
        with _speaking_only_if(is_first_process()), collective("command"):
            # Each host may keep the table in a place of its own. Its contents are compared later.
            shared = {name: each for name, each in vars(options).items() if not isinstance(each, Path)}
            check_agreement(
                **{f"--{name.replace('_', '-')}": shared[name] for name in shared if name not in _MAY_DIFFER}
            )
            yield
    except LostProcessError as error:
        notify(f"jaxfs: {error}")
        os._exit(EXIT_LOST_PROCESS)  # at an ordinary exit JAX would wait for the lost process


@contextlib.contextmanager
def _speaking_only_if(speaks: bool) -> Iterator[None]:
    """Also moves native code's standard output to standard error: JAX's CPU transport announces itself there."""
    with (
        os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding) as results,
        Path(os.devnull).open("w", encoding="utf-8") as nowhere,
        contextlib.redirect_stdout(results if speaks else nowhere),
        contextlib.redirect_stderr(sys.stderr if speaks else nowhere),
    ):
        os.dup2(2, 1)
        try:
            yield
        finally:
            os.dup2(results.fileno(), 1)
