"""The default's words beside chi-square's top words, at the same size."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectKBest, chi2

from experiments.quality.splits import Split
from experiments.quality.tables import markdown_header, markdown_row


def pcmac(records: pd.DataFrame) -> Iterator[str]:
    """Takes the default's records on pcmac, and gives both subsets' held-out accuracy on each split."""
    yield from markdown_header(
        "split", "words", "linear: default", "linear: chi-square", "LightGBM: default", "LightGBM: chi-square"
    )
    rows = []
    for record in records.sort_values("split").itertuples():
        split, size = Split.draw("pcmac", record.split), len(record.features)
        top = SelectKBest(chi2, k=size).fit(split.values, split.y).get_support()
        rows.append((size, record.linear, split.linear(top), record.lightgbm, split.lightgbm(top)))
        yield markdown_row(str(record.split), str(size), *(f"{each:.1f}" for each in rows[-1][1:]))
    yield markdown_row("**mean**", *(f"{each:.1f}" for each in np.mean(rows, axis=0)))
