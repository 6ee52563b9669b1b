"""Describes a run's data, settings and platform, well enough to repeat it or to tell it from another."""

import hashlib
import inspect
import json
import math
import platform
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.metadata import version
from typing import Any, Self

import jax
import numpy as np
import pandas as pd

from jaxfs import __version__
from jaxfs.data.dataset import Dataset
from jaxfs.data.sparse_dataset import SparseDataset

_PACKAGES = "jax", "numba", "numpy", "scikit-learn"
_CELLS_PER_CHUNK = 2**16
_MAX_DEPTH = 12  # A user's object may refer to itself.
_MAX_NAMED = 5
_HINTS = {"folds": "folds (cv must give the same ones each time)"}


@dataclass(frozen=True)
class Provenance:
    """Where a result came from, as JSON values.

    Attributes:
        settings: The selector's options that decide the result, other than the seed.
        fingerprint: A SHA-256 of the table's names and values, and the classes, groups and weights.
        n_rows: How many rows the table has.
        device: The kind of JAX's default device.
        versions: The versions of Python, jaxfs and the main libraries.
        reading: The file's name and the options that it was read with, if a command read it.
    """

    settings: dict[str, Any]
    fingerprint: str
    n_rows: int
    device: str
    versions: dict[str, str]
    reading: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, settings: Mapping[str, Any], dataset: Dataset) -> Self:
        return cls(plain(settings), fingerprint(dataset), dataset.n_rows, device_name(), dict(versions()))


def device_name() -> str:
    return jax.local_devices()[0].device_kind


@cache
def versions() -> Mapping[str, str]:
    return {
        "python": platform.python_version(),
        "jaxfs": __version__,
        **{package: version(package) for package in _PACKAGES},
    }


def fingerprint(dataset: Dataset) -> str:
    classes = None if dataset.is_regression else dataset.classes
    words = json.dumps(plain([dataset.schema.names, dataset.schema.levels, classes]))
    groups = [] if dataset.groups is None else [dataset.groups]
    values: Any = dataset.values
    cells = [values.indptr, values.indices, values.data] if isinstance(dataset, SparseDataset) else [values]
    return digest(
        [
            np.frombuffer(words.encode(), np.uint8),
            *cells,
            dataset.target.numbers(),
            dataset.weights,
            *groups,
        ]
    )


def digest(arrays: Iterable[np.ndarray]) -> str:
    """Hash the arrays' shapes and values. Their dtypes and memory layouts make no difference."""
    hashed = hashlib.sha256()
    for array in arrays:
        hashed.update(repr(array.shape).encode())
        step = max(1, _CELLS_PER_CHUNK // math.prod(array.shape[1:]))
        for start in range(0, len(array), step):
            hashed.update(np.ascontiguousarray(array[start : start + step], "<f8").data)
    return hashed.hexdigest()


def plain(value: Any, depth: int = 0) -> Any:
    """Convert a value to strict JSON. An object becomes its class name and options, and a function its name."""
    if value is None or type(value) is str:  # Test this first, since a wide table has thousands of names.
        return value
    inner = partial(plain, depth=depth + 1)
    if isinstance(value, np.ndarray | np.generic | jax.Array | pd.Index):
        fits = value.dtype.kind in "biu" or (value.dtype.kind == "f" and np.isfinite(value).all())
        return value.tolist() if fits else plain(value.tolist(), depth)
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else str(value)
    if isinstance(value, int | str):
        return value
    if inspect.isclass(value) or inspect.isroutine(value):
        return getattr(value, "__qualname__", value.__name__)
    if depth > _MAX_DEPTH:
        return type(value).__name__
    if isinstance(value, Mapping | pd.Series):
        return {str(key): inner(each) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        return list(map(inner, value))
    if isinstance(value, Set):
        return sorted(map(inner, value), key=str)
    if isinstance(value, partial):
        return inner([value.func, value.args, value.keywords])
    if hasattr(value, "isoformat"):
        return value.isoformat()
    options = value.get_params(deep=False) if hasattr(value, "get_params") else getattr(value, "__dict__", {})
    return {"class": type(value).__name__, "options": inner(options)}


def name_differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    """List the first few names whose JSON values differ, for a message. It is empty if none do."""
    return ", ".join(_HINTS.get(name, name) for name in list(_differences(old, new))[:_MAX_NAMED])


def _differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    """The dotted names of the values that differ, such as ``search.trials``."""
    for name in {**old, **new}:
        before, now = old.get(name), new.get(name)
        if before == now:
            continue
        if isinstance(before, dict) and isinstance(now, dict) and before.get("class") == now.get("class"):
            inner = list(_differences(before, now))
            yield from (each if name == "options" else f"{name}.{each}" for each in inner)
        else:
            yield name
