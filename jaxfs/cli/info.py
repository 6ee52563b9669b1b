"""``jaxfs info``."""

import argparse
from typing import Any

from jaxfs.cli.output import add_json_option, say, say_json
from jaxfs.cli.resources import add_resource_options


def add_commands(commands: Any) -> None:
    parser = commands.add_parser(
        "info",
        help="show the hardware, memory and library versions that jaxfs will use",
        description="Show the devices, processes, threads, memory and library versions that jaxfs will use.",
    )
    add_json_option(parser)
    add_resource_options(parser)
    parser.set_defaults(run=_info, library="jaxfs.evaluators.neighbours.device")


def _info(options: argparse.Namespace) -> int:
    import jax

    from jaxfs._utils.memory import device_budget, host_budget
    from jaxfs._utils.threads import count_threads
    from jaxfs.engine.provenance import versions
    from jaxfs.evaluators.neighbours.device import choose_backend

    budgets = {"host_budget": host_budget(), "device_budget": device_budget(jax.local_devices()[0])}
    facts = {
        "devices": ", ".join(device.device_kind for device in jax.local_devices()),
        "processes": jax.process_count(),
        "backend": choose_backend("auto"),
        "threads": count_threads(None),
        **budgets,
        **versions(),
    }
    if options.json:
        say_json(facts)
    else:
        facts |= {name: f"{n_bytes / 1e6:,.0f} MB" for name, n_bytes in budgets.items()}
        say(*(f"{name.replace('_', ' '):15}{value}" for name, value in facts.items()))
    return 0
