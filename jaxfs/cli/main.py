"""The ``jaxfs`` command. Nothing heavy is imported until a command runs, so help answers at once."""

import argparse
import atexit
import difflib
import gc
import importlib
import re
import sys
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from jaxfs import __version__
from jaxfs.cli import apply, assess, info, rank, relevant, select
from jaxfs.cli.compiled_code import handle_cache_fault, keep_compiled_code
from jaxfs.cli.output import EXIT_INTERRUPTED, EXIT_MISTAKE, notify
from jaxfs.cli.resources import resources

_COMMANDS = (
    select.add_commands,
    assess.add_commands,
    relevant.add_commands,
    rank.add_commands,
    apply.add_commands,
    info.add_commands,
)
_EXAMPLES = """'jaxfs COMMAND --help' lists a command's options.

examples:
  jaxfs demo
  jaxfs select cells.csv --target diagnosis --out found
  jaxfs assess cells.csv --target diagnosis --groups patient
  jaxfs relevant genes.csv --target diagnosis --fdr 0.05
  jaxfs rank cells.csv --target diagnosis --measure relieff
  jaxfs apply found/result.json new_cells.csv --out fewer.csv"""


class _Parser(argparse.ArgumentParser):
    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Refuse an unknown option in the command's own parser, which can suggest one of its options."""
        options, unknown = super().parse_known_args(args, namespace)
        if unknown:
            flags = re.findall(r"--[\w-]+", self.format_usage())
            close = difflib.get_close_matches(unknown[0].partition("=")[0], flags, n=1)
            hint = f" (did you mean {close[0]}?)" if close and unknown[0].startswith("-") else ""
            self.error(f"unrecognized arguments: {' '.join(unknown)}{hint}")
        return options, unknown

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}. See '{self.prog} --help'.")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    parser = _Parser(
        prog="jaxfs",
        description="Find which columns of a table a model needs.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for add_commands in _COMMANDS:
        add_commands(commands)
    owns_process = arguments is None  # A call from Python must not change its process's settings.
    try:
        options = parser.parse_args(arguments)
        jax_cache = keep_compiled_code() if owns_process else None
        with resources(options), warnings.catch_warnings():
            _resolve_paths(options)
            if owns_process:
                _import_without_gc(options.library)
            warnings.showwarning = partial(_show_warning, jax_cache)
            return options.run(options)
    except (ValueError, OSError, MemoryError) as error:
        notify(f"jaxfs: {' '.join(str(error).splitlines()) or 'out of memory'}")
        return EXIT_MISTAKE
    except KeyboardInterrupt:
        notify("jaxfs: interrupted")
        return EXIT_INTERRUPTED


def _resolve_paths(options: argparse.Namespace) -> None:
    """Expand ``~``, and refuse an input that is missing or that the checkpoint would overwrite."""
    for name, path in vars(options).items():
        if isinstance(path, Path):
            try:
                setattr(options, name, path.expanduser())
            except RuntimeError:  # A name such as ~cells.csv does not stand for a home folder.
                setattr(options, name, path.absolute())
    inputs = [path for name in ("result", "file", "labels") if (path := getattr(options, name, None))]
    for path in inputs:
        if path.is_dir():
            raise ValueError(f"{path} is a folder. Name a file in it.")
        if not path.exists():
            close = difflib.get_close_matches(path.name, [each.name for each in path.parent.glob("*")], n=1)
            hint = f" Did you mean {path.with_name(close[0])}?" if close else ""
            raise ValueError(f"There is no file {path}.{hint}")
    if getattr(options, "checkpoint", None) and options.checkpoint.is_file():
        if any(map(options.checkpoint.samefile, inputs)):
            raise ValueError(f"--checkpoint {options.checkpoint} is an input. Name a new file.")
        notify(f"Resuming from {options.checkpoint}, if it is this run's.")


def _import_without_gc(library: str) -> None:
    """Import a module, and exempt its objects from garbage collection.

    Importing makes millions of objects, and searching them for cycles takes a large part of a small job's time.
    """
    gc.disable()
    importlib.import_module(library)
    gc.freeze()
    gc.enable()
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _show_warning(jax_cache: Path | None, message: Warning | str, *_: Any, **__: Any) -> None:
    if not (jax_cache and handle_cache_fault(jax_cache, str(message))):
        notify(f"warning: {message}")


if __name__ == "__main__":
    sys.exit(main())
