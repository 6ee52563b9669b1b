"""``jaxfs info``."""

import argparse
from typing import Any

from jaxfs.cli.output import say, say_json


def add_commands(commands: Any) -> None:
    parser = commands.add_parser("info", help="show the devices, the back end and the versions")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.set_defaults(run=_info)


def _info(options: argparse.Namespace) -> int:
    import jax

    from jaxfs.engine.provenance import versions
    from jaxfs.kernels.neighbours.device import choose_backend
    from jaxfs.kernels.threads import count_threads

    facts = {
        "devices": ", ".join(device.device_kind for device in jax.devices()),
        "backend": choose_backend("auto"),
        "threads": count_threads(None),
        **versions(),
    }
    if options.json:
        say_json(facts)
    else:
        say(*(f"{name:14}{value}" for name, value in facts.items()))
    return 0
