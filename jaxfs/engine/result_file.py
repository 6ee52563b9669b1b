"""A result as a JSON file."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool

from jaxfs._utils.files import FilePath, check_format, write_atomically
from jaxfs.engine.labels import label_from_json, label_to_json
from jaxfs.engine.provenance import Provenance, plain
from jaxfs.engine.result import Result
from jaxfs.engine.stepper import Trace
from jaxfs.engine.trade_off import TradeOff
from jaxfs.searches.base import Standing, Stop

FORMAT = 1
_KIND = "jaxfs result"
_SCALARS = {
    "scoring": str,
    "seed": int,
    "backend": str,
    "seconds": float,
    "size_penalty": float,
    "cost_penalty": float,
}


def save_result(result: Result, path: FilePath) -> None:
    # A line for each key keeps the answer readable at the top, and the history compact.
    lines = (
        f"  {json.dumps(key)}: {json.dumps(value, allow_nan=False)}"
        for key, value in to_document(result).items()
    )
    write_atomically(path, "{\n" + ",\n".join(lines) + "\n}\n")


def load_result(path: FilePath) -> Result:
    """Read a file that ``Result.save`` wrote. Nothing in it is run as code.

    Raises:
        ValueError: The file is damaged, is no result, or is in a newer format.
    """
    try:
        document = json.loads(Path(path).expanduser().read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged, or is not a jaxfs result: it is not valid JSON.") from error
    check_format(document, _KIND, FORMAT, path)
    try:
        return from_document(document)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is a damaged jaxfs result ({type(error).__name__}: {error}).") from error


def to_document(result: Result) -> dict[str, Any]:
    assert result.provenance is not None
    assert result.best_subsets is not None
    standing, best = result.standing, result.best_subsets
    head = {
        "kind": _KIND,
        "format": FORMAT,
        "selected": result.selected_names,
        "score": result.score,
        **{name: getattr(result, name) for name in _SCALARS},
        "notices": result.notices,
    }
    body: dict[str, Any] = {
        "feature_names": result.feature_names,
        "costs": result.costs,
        "runs": {
            "features": list(map(np.flatnonzero, result.masks)),
            "loss": standing.loss,
            "trials": standing.trials,
            "generations": standing.generations,
            "stop": result.runs["stop"].tolist(),
        },
        "trade_off": {
            "by": best.points.name,
            "points": best.points,
            "score": best.scores,
            "standard_error": best.standard_errors,
            "selected": best.selected,
            "features": list(map(np.flatnonzero, np.unpackbits(best.packed_masks, axis=1))),
        },
        "history": result.trace._asdict(),
    }
    if result.feature_labels is not None:
        body["feature_labels"] = list(map(label_to_json, result.feature_labels))
    if result.score_unit != 1:
        body["score_unit"] = result.score_unit
    return plain(head) | asdict(result.provenance) | plain(body)


def from_document(document: dict[str, Any]) -> Result:
    names, runs, best = tuple(map(str, document["feature_names"])), document["runs"], document["trade_off"]
    standing = Standing(
        _masks(runs["features"], len(names)),
        np.array(runs["loss"], float),
        np.array(runs["trials"], int),
        np.array(runs["generations"], int),
        np.array([Stop[name.upper()] for name in runs["stop"]]),
    )
    trace = Trace(
        *(
            np.array(document["history"][name], float if name == "loss" else np.int32)
            for name in Trace._fields
        )
    )
    trade_off = TradeOff(
        pd.Index(best["points"], name=best["by"]),
        np.packbits(_masks(best["features"], len(names)), axis=1),
        np.array(best["score"], float),
        np.array(best["standard_error"], float),
        int(best["selected"]),
    )
    labels = tuple(map(label_from_json, document.get("feature_labels", ())))
    if labels and len(labels) != len(names):
        raise ValueError("'feature_labels' does not hold one label for each feature")
    result = Result(
        standing,
        trace,
        names,
        **{name: kind(document[name]) for name, kind in _SCALARS.items()},
        notices=tuple(map(str, document["notices"])),
        costs=None if document["costs"] is None else np.array(document["costs"], float),
        best_subsets=trade_off,
        provenance=Provenance(**{name: document[name] for name in Provenance.__annotations__}),
        feature_labels=labels or None,
        score_unit=float(document.get("score_unit", 1)),
    )
    # Building the tables shows now, and not on first use, whether their columns fit together.
    if any(table.empty for table in (result.runs, result.history, result.trade_off)):
        raise ValueError("a table is empty")
    if result.selected_names != document["selected"]:
        raise ValueError("'selected' is not the best run's subset")
    return result


def _masks(subsets: list[list[int]], n_features: int) -> Bool[np.ndarray, "subsets features"]:
    masks = np.zeros((len(subsets), n_features), bool)
    for mask, features in zip(masks, subsets, strict=True):
        mask[features] = True
    return masks
