"""Allows for LightGBM and XGBoost, which refuse some characters in the name of a column."""

import re
from collections import Counter
from collections.abc import Hashable
from typing import Any

import pandas as pd

from jaxfs.evaluators.sklearn_compat import parts

_STRICT_LIBRARIES = {"lightgbm", "xgboost"}
_REFUSED = re.compile(r'[\[\]<{}":,\r\n]')
_COMPLAINT = re.compile(r"special JSON characters|may not contain \[|appears more than one time")


def aliases_for(model: Any, labels: pd.Index) -> dict[Hashable, str]:
    """A name for each column, if the model reads the table directly and would refuse a label. Otherwise none."""
    if not any(sees_table and _is_strict(part) for _, part, sees_table in parts(model)):
        return {}
    texts = list(map(str, labels))
    spellings = Counter(text.replace(" ", "_") for text in texts)  # as LightGBM stores them
    aliases = [
        f"{_REFUSED.sub('_', text)}#{place}"
        if _REFUSED.search(text) or spellings[text.replace(" ", "_")] > 1
        else text
        for place, text in enumerate(texts)
    ]
    return {} if aliases == texts else dict(zip(labels, aliases, strict=True))


def renamed(table: pd.DataFrame, aliases: dict[Hashable, str]) -> pd.DataFrame:
    return table.set_axis([aliases.get(label, label) for label in table], axis=1) if aliases else table


def is_about_names(error: Exception | None) -> bool:
    return _COMPLAINT.search(str(error)) is not None


def _is_strict(model: Any) -> bool:
    return any(kind.__module__.partition(".")[0] in _STRICT_LIBRARIES for kind in type(model).__mro__)
