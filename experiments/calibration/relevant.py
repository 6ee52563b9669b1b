"""Measures the false discovery rate and the power of AllRelevantSelector, beside ipss and Boruta.

python -m experiments.calibration.relevant [--tables 200] [--method ipss] [--designs NAME ...]

Each run is appended to a file, so the same command resumes, and a later one adds tables or methods.
"""

import argparse
import json
import time
import zlib
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

import jaxfs
from experiments.calibration.designs import DESIGNS, Table
from experiments.quality.records import one_quiet_thread

RATES = 0.05, 0.1, 0.2
_KEY = ["design", "table", "method"]
# The peers take no categories, missing values, sparse matrices or weights.
_NOT_FOR_PEERS = "nominal", "sparse", "weights"


def ours(table: Table, seed: int) -> Float[np.ndarray, " features"]:
    selector = jaxfs.AllRelevantSelector(random_state=seed, n_jobs=1)
    return selector.fit(table.X, table.y, table.groups, table.weights).q_values_


def ipss(table: Table, seed: int) -> Float[np.ndarray, " features"]:
    """The package's defaults. It takes neither groups nor a seed."""
    import ipss

    found = ipss.ipss(table.X, table.y)["q_values"]
    return np.array([found.get(feature, 1.0) for feature in range(table.X.shape[1])])


def boruta(table: Table, seed: int) -> Float[np.ndarray, " features"]:
    """0 for each feature that BorutaPy confirms around LightGBM, and 1 for the rest. It has no rate to set."""
    from boruta import BorutaPy
    from lightgbm import LGBMClassifier, LGBMRegressor

    kind = LGBMRegressor if table.y.dtype.kind == "f" else LGBMClassifier
    model = kind(num_leaves=15, importance_type="gain", n_jobs=1, verbose=-1)
    return 1.0 - BorutaPy(model, 60, max_iter=30, random_state=seed).fit(table.X, table.y).support_


METHODS = {"jaxfs": ours, "ipss": ipss, "boruta": boruta}


def measure(design: str, number: int, method: str) -> dict[str, Any]:
    """Run a method on one table of a design. Its counts are lists, with an entry for each of ``RATES``."""
    table = DESIGNS[design](np.random.default_rng([zlib.crc32(design.encode()), number]))
    started = time.process_time()
    found = METHODS[method](table, number) <= np.array(RATES)[:, None]
    return dict(zip(_KEY, (design, number, method), strict=True)) | {
        "seconds": time.process_time() - started,
        "n_planted": int(table.planted.sum()),
        "n_found": found.sum(axis=1).tolist(),
        "n_true": found[:, table.planted].sum(axis=1).tolist(),
        "n_false": found[:, table.null].sum(axis=1).tolist(),
    }


def read(path: Path) -> list[dict[str, Any]]:
    return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []


def complete(path: Path, designs: list[str], n_tables: int, method: str) -> None:
    """Measure what the file lacks. Every design gets its first table before any gets its second."""
    done = {tuple(record[name] for name in _KEY) for record in read(path)}
    with one_quiet_thread():
        for number, design in product(range(n_tables), designs):
            if (design, number, method) not in done and (method == "jaxfs" or design not in _NOT_FOR_PEERS):
                line = json.dumps(measure(design, number, method))
                with path.open("a") as file:
                    file.write(f"{line}\n")


def report(records: list[dict[str, Any]]) -> Iterator[str]:
    """Markdown tables: jaxfs at each rate, and then each peer beside jaxfs on the tables that both ran on."""
    runs = pd.DataFrame(records).assign(rate=[RATES] * len(records))
    runs = runs.explode(["rate", "n_found", "n_true", "n_false"]).infer_objects()
    runs["false_share"] = runs["n_false"] / runs["n_found"].clip(lower=1)
    runs["power"] = runs["n_true"] / runs["n_planted"]
    own = runs[runs["method"] == "jaxfs"]
    yield f"| Design | Tables | {' | '.join(f'False at {rate}' for rate in RATES)} | Found at 0.1 | All found |"
    yield f"|---{'|--:' * (len(RATES) + 3)}|"
    for design, its in own.groupby("design", sort=False):
        shares, usual = its.groupby("rate")["false_share"], its[its["rate"] == 0.1]
        rates = (f"{mean:.3f} ± {error:.3f}" for mean, error in zip(shares.mean(), shares.sem(), strict=True))
        is_whole = (usual["power"] == 1).where(usual["power"].notna())
        yield _row(design, len(usual), *rates, _percent(usual["power"]), _percent(is_whole))
    for peer, theirs in runs[(runs["method"] != "jaxfs") & (runs["rate"] == 0.1)].groupby("method"):
        yield f"\n| Design | Tables | Found: jaxfs | {peer} | False: jaxfs | {peer} | CPU time of {peer} / jaxfs |"
        yield f"|---{'|--:' * 6}|"
        for design, both in own.merge(theirs, on=["design", "table", "rate"]).groupby("design", sort=False):
            false_shares = (f"{both[name].mean():.2f}" for name in ("false_share_x", "false_share_y"))
            # The median leaves out the first run's compilation.
            ratio = f"{both['seconds_y'].median() / both['seconds_x'].median():.0f}"
            yield _row(
                design, len(both), _percent(both["power_x"]), _percent(both["power_y"]), *false_shares, ratio
            )


def _percent(shares: pd.Series) -> str:
    return "" if shares.isna().all() else f"{shares.mean():.0%}"


def _row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    generated = [design for design in DESIGNS if design != "madelon"]
    parser.add_argument("--designs", nargs="+", default=generated, choices=DESIGNS, metavar="NAME")
    parser.add_argument("--tables", type=int, default=200, help="how many tables of each design")
    parser.add_argument("--method", default="jaxfs", choices=METHODS)
    parser.add_argument("--out", type=Path, default=Path("results/calibration/relevant.jsonl"))
    options = parser.parse_args()
    options.out.parent.mkdir(parents=True, exist_ok=True)
    complete(options.out, options.designs, options.tables, options.method)
    print(*report(read(options.out)), sep="\n")


if __name__ == "__main__":
    main()
