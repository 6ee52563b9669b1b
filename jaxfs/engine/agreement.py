"""Checks that the processes of a ``jax.distributed`` job were all given the same work."""

from typing import Any

from jaxfs.engine import provenance
from jaxfs.engine.processes import current_group, from_all

_DECISIVE_PACKAGES = "jaxfs", "jax", "scikit-learn"


def check_agreement(**facts: Any) -> None:
    """Raise an error on every process if any two differ in these facts, their versions or their kind of device."""
    if current_group() is None:
        return
    facts |= {f"{name} version": provenance.versions()[name] for name in _DECISIVE_PACKAGES}
    first, *others = from_all(provenance.plain(facts | {"kind of device": provenance.device_name()}))
    for index, other in enumerate(others, 1):
        if named := provenance.name_differences(first, other):
            raise ValueError(
                f"Process {index} differs from process 0 in its {named}. Every process needs the whole table, "
                "the same options and the same set-up."
            )
