"""Runs a program as real processes of one jax.distributed job, on this machine's loopback."""

import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).parents[1]


def free_port(candidates=(0,)):
    """The first of these ports that is free. For 0, the system chooses one."""
    for port in candidates:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return probe.getsockname()[1]
    raise OSError("No port is free.")


def run_processes(folder, port, arguments, variables):
    """Each process gets its own arguments and variables, and a folder that stands for its host's disk."""

    def run(index):
        (home := folder / f"host{index}").mkdir(exist_ok=True)
        environment = {name: value for name, value in os.environ.items() if "_proxy" not in name.lower()}
        environment |= {
            "PYTHONPATH": os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")]),
            "JAX_PLATFORMS": "cpu",
            "JAX_DISABLE_MOST_OPTIMIZATIONS": "1",  # compiles sooner
            "JAX_COORDINATOR_BIND_ADDRESS": f"127.0.0.1:{port}",
            **variables[index],
        }
        command = [sys.executable, *map(str, arguments[index])]
        return subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True, timeout=600)

    with ThreadPoolExecutor(len(arguments)) as pool:
        return list(pool.map(run, range(len(arguments))))
