"""Renames columns for LightGBM and XGBoost, which refuse some characters in a name."""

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
    """A safe name for each column. It is empty unless the model reads the table directly and refuses a label."""
    if not any(sees_table and _is_strict(part) for _, part, sees_table in parts(model)):
        return {}
    texts = list(map(str, labels))
    # LightGBM turns spaces into underscores, which may make two names equal.
    spellings = Counter(text.replace(" ", "_") for text in texts)
    aliases = [
        f"{_REFUSED.sub('_', text)}#{position}"
        if _REFUSED.search(text) or spellings[text.replace(" ", "_")] > 1
        else text
        for position, text in enumerate(texts)
    ]
    return {} if aliases == texts else dict(zip(labels, aliases, strict=True))


def renamed(table: pd.DataFrame, aliases: dict[Hashable, str]) -> pd.DataFrame:
    return table.set_axis([aliases.get(label, label) for label in table], axis=1) if aliases else table


def is_about_names(error: Exception | None) -> bool:
    """Whether an error is one of these libraries' complaints about a column's name."""
    return _COMPLAINT.search(str(error)) is not None


def _is_strict(model: Any) -> bool:
    return any(kind.__module__.partition(".")[0] in _STRICT_LIBRARIES for kind in type(model).__mro__)
