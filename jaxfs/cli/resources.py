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
        help="the working memory to aim for, such as 500MB ('jaxfs info' shows the default)",
    )
    if distributed:
        add(
            "--distributed",
            action="store_true",
            help="share the work among the processes of a Slurm job or a TPU pod",
        )
        add(
            "--coordinator",
            metavar="HOST:PORT",
            help="the address at which process 0 listens, if you start the processes yourself",
        )
        add("--processes", type=int, metavar="N", help="with --coordinator: how many processes there are")
        add(
            "--process-id",
            type=int,
            metavar="N",
            help="with --coordinator: which process this is, counting from 0",
        )


@contextlib.contextmanager
def resources(options: argparse.Namespace) -> Iterator[None]:
    """Run a command within its memory budget, and as part of a cluster if the options ask for that."""
    from jaxfs._utils.memory import memory_budget

    with memory_budget(getattr(options, "memory", None)), contextlib.ExitStack() as stack:
        if "distributed" in options and (options.distributed or _explicit_cluster(options)):
            stack.enter_context(_in_cluster(options))
        yield


def _explicit_cluster(options: argparse.Namespace) -> dict[str, Any]:
    """The arguments for ``jax.distributed.initialize``. If there are none, JAX finds the cluster itself."""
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
def _in_cluster(options: argparse.Namespace) -> Iterator[None]:
    cluster = _explicit_cluster(options)
    # JAX's preemption service would swallow a scheduler's SIGTERM.
    os.environ.setdefault("JAX_ENABLE_PREEMPTION_SERVICE", "false")
    import jax

    from jaxfs.engine.agreement import check_agreement
    from jaxfs.engine.processes import LostProcessError, collective, is_first_process

    try:
        jax.distributed.initialize(**cluster)
    except (RuntimeError, ValueError) as error:
        advice = "" if cluster else f" Outside Slurm, Open MPI or a TPU pod, give {_EXPLICIT}."
        raise ValueError(f"Cannot join the other processes: {error}{advice}") from error
    try:
        with _printing_only_if(is_first_process()), collective("command"):
            # Each host may keep the table at a different path. Its contents are compared later.
            shared = {name: each for name, each in vars(options).items() if not isinstance(each, Path)}
            check_agreement(
                **{f"--{name.replace('_', '-')}": shared[name] for name in shared if name not in _MAY_DIFFER}
            )
            yield
    except LostProcessError as error:
        notify(f"jaxfs: {error}")
        os._exit(EXIT_LOST_PROCESS)  # At an ordinary exit, JAX would wait for the lost process.


@contextlib.contextmanager
def _printing_only_if(prints: bool) -> Iterator[None]:
    """Silence this process unless it ``prints``.

    Native code's standard output always goes to standard error, since JAX's CPU transport logs to it.
    """
    with (
        os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding) as results,
        Path(os.devnull).open("w", encoding="utf-8") as nowhere,
        contextlib.redirect_stdout(results if prints else nowhere),
        contextlib.redirect_stderr(sys.stderr if prints else nowhere),
    ):
        os.dup2(2, 1)
        try:
            yield
        finally:
            os.dup2(results.fileno(), 1)
