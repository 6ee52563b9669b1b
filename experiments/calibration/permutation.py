"""Measures whether p-values on noise are any smaller than uniform ones.

python -m experiments.calibration.permutation [--tables 200] [--selector auto] [--for linear] [--model linear]

Each run is appended to a file, so the same command resumes, and a later one adds tables.
"""

import zlib
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from experiments.calibration.verdict import N_FEATURES, Design, assess, draw, make_parser, records_of

DESIGNS = ["independent", "groups", "time"]
_N_ROWS, _GROUP_SIZE, _N_FOLDS = 60, 3, 3
_AUTOCORRELATION = 0.8
_LEVELS = 0.05, 0.1, 0.25, 0.5


def measure(settings: dict[str, Any], name: str, n_permutations: int, table: int) -> dict[str, Any]:
    """The p-value of one table, whose target is independent of its features."""
    rng, task = np.random.default_rng([zlib.crc32(name.encode()), table]), settings["task"]
    if name == "time":
        series = lfilter([1], [1, -_AUTOCORRELATION], rng.normal(size=(_N_ROWS, N_FEATURES + 1)), axis=0)
        X, number, related = series[:, 1:], series[:, 0], {"time": np.arange(_N_ROWS)}
        y = number if task == "regression" else number > np.median(number)
    else:
        X, y, groups = draw(Design(_N_ROWS, False, _GROUP_SIZE if name == "groups" else 1), task, rng)
        related = {"groups": groups}
    report = assess(settings, X, y, cv=_N_FOLDS, random_state=table, permutations=n_permutations, **related)
    return {"p_value": report.p_value, "failed": int(np.isnan(report.permuted_scores).sum())}


def summary(records: pd.DataFrame) -> pd.DataFrame:
    """For each design, the share of p-values that reach each level, and how many permutations failed in all."""
    reached = {f"p <= {level}": records["p_value"] <= level for level in _LEVELS}
    by_design = records.assign(**reached).groupby("design", sort=False)
    return by_design[list(reached)].mean().assign(tables=by_design.size(), failed=by_design["failed"].sum())


def main(arguments: list[str] | None = None) -> None:
    parser = make_parser(__doc__, DESIGNS, "permutation.jsonl")
    parser.add_argument("--permutations", type=int, default=19)
    options = parser.parse_args(arguments)
    keys = [
        (name, options.permutations, table) for table, name in product(range(options.tables), options.designs)
    ]
    records = records_of(options, ["design", "permutations", "table"], keys, measure)
    print(summary(records).round(3).to_string())


if __name__ == "__main__":
    main()
