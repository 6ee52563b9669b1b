"""The ``jaxfs`` command. Nothing heavy is imported until a command runs, so help answers at once."""

import argparse
import contextlib
import os
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version
from typing import NoReturn

import platformdirs

from jaxfs.cli import apply, assess, info, rank, select
from jaxfs.cli.output import EXIT_INTERRUPTED, EXIT_MISTAKE, notify

_COMMANDS = (
    select.add_commands,
    assess.add_commands,
    rank.add_commands,
    apply.add_commands,
    info.add_commands,
)
_EXAMPLES = """examples:
  jaxfs demo
  jaxfs select cells.csv --target diagnosis
  jaxfs assess cells.csv --target diagnosis --groups patient
  jaxfs rank cells.csv --target diagnosis --measure relieff
  jaxfs apply found/result.json new_cells.csv --out fewer.csv"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}. See '{self.prog} --help'.")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    parser = _Parser(
        prog="jaxfs",
        description="Find which columns of a table a classifier needs.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=version("jaxfs"))
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for add_commands in _COMMANDS:
        add_commands(commands)
    try:
        options = parser.parse_args(arguments)
        _keep_compiled_code()
        if getattr(options, "checkpoint", None) and options.checkpoint.is_file():
            notify(f"Resuming from {options.checkpoint}, if it is this run's.")
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: notify(f"warning: {message}")
            return options.run(options)
    except (ValueError, OSError, MemoryError) as error:
        notify(f"jaxfs: {' '.join(str(error).splitlines()) or 'out of memory'}")
        return EXIT_MISTAKE
    except KeyboardInterrupt:
        notify("jaxfs: interrupted")
        return EXIT_INTERRUPTED


def _keep_compiled_code() -> None:
    """Cache it in a folder that only this user can write, since whoever can could run code as them."""
    folder = platformdirs.user_cache_path("jaxfs") / "compiled"
    with contextlib.suppress(OSError):  # without a cache every command still works, only slower
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
        os.environ.setdefault("NUMBA_CACHE_DIR", str(folder / "numba"))
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(folder / "jax"))
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


if __name__ == "__main__":
    sys.exit(main())
