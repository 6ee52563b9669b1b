"""Column labels that are not text, and their form in a JSON file."""

import datetime
import math
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd


def labels_of(columns: pd.Index) -> tuple[Hashable, ...] | None:
    """The column labels, or ``None`` if they are all text, and so the same as the features' names."""
    labels = tuple(columns.tolist())
    return None if all(isinstance(label, str) for label in labels) else labels


def label_to_json(label: Hashable) -> Any:
    """Convert a label to strict JSON. A label of any type that is not handled here becomes text."""
    match label:
        case np.number() | np.bool_():
            return label_to_json(label.item())
        case float() if not math.isfinite(label):
            return {"float": str(label)}
        case None | str() | int() | float():
            return label
        case tuple():
            return list(map(label_to_json, label))
        case datetime.datetime():
            # Keep the zone's name, since a fixed offset would not match labels across daylight saving time.
            return {"timestamp": label.isoformat(), "zone": getattr(label.tzinfo, "key", None)}
        case datetime.date():
            return {"date": label.isoformat()}
        case datetime.time():
            return {"time": label.isoformat()}
        case datetime.timedelta():
            return {"duration": str(pd.Timedelta(label))}
        case pd.Period():
            return {"period": label.start_time.isoformat(), "frequency": label.freqstr}
        case pd.Interval():
            return {"interval": label_to_json((label.left, label.right)), "closed": label.closed}
    return str(label)


def label_from_json(value: Any) -> Any:
    """The label that ``label_to_json`` was given."""
    match value:
        case list():
            return tuple(map(label_from_json, value))
        case {"float": text}:
            return float(text)
        case {"timestamp": text, "zone": zone}:
            return pd.Timestamp(text) if zone is None else pd.Timestamp(text).tz_convert(zone)
        case {"date": text}:
            return datetime.date.fromisoformat(text)
        case {"time": text}:
            return datetime.time.fromisoformat(text)
        case {"duration": text}:
            return pd.Timedelta(text)
        case {"period": text, "frequency": frequency}:
            return pd.Period(pd.Timestamp(text), frequency)
        case {"interval": [left, right], "closed": closed}:
            return pd.Interval(label_from_json(left), label_from_json(right), closed)
        case dict():
            raise ValueError(f"unknown kind of label {value}")
    return value
