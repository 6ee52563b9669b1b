"""Measures how often the verdict overclaims on noise, how often it decides, and how often its interval is right.

python -m experiments.calibration.verdict [--tables 200] [--selector auto] [--model linear] [--task regression]

Each run is appended to a file, so the same command resumes, and a later one adds tables.
"""

import argparse
import json
import zlib
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

import jaxfs
from experiments.quality.records import one_quiet_thread

N_FEATURES = 30
# Each way of holding rows out has a number of folds, of which one split uses only the first.
PROTOCOLS = {"one split": 3, "3 folds": 3, "5 folds": 5}
_TEST_ROWS = 2_000  # The expected gain is measured on this many new rows for each training table.
_SETTINGS = ["selector", "model", "task"]
_KEY = ["design", "protocol", "kind", "table"]


class Design(NamedTuple):
    """A kind of table. The rows of a group have one target and similar features, so they are not independent."""

    n_rows: int
    has_signal: bool
    group_size: int = 1


DESIGNS = {
    "noise": Design(100, False),
    "noise in groups": Design(120, False, group_size=4),
    "40 rows": Design(40, True),
    "200 rows": Design(200, True),
    "2,000 rows": Design(2_000, True),
}


def draw(design: Design, task: str, rng: np.random.Generator) -> tuple[Any, Any, Any]:
    """A table, its target and its groups. A signal lies in five features, of which two also interact."""
    groups = np.arange(design.n_rows) // design.group_size
    X = rng.normal(size=(groups[-1] + 1, N_FEATURES))
    signal = X[:, :5] @ [1.5, 1, 1, 0.5, 0.5] + 0.5 * X[:, 0] * X[:, 1]
    number = design.has_signal * signal + rng.normal(size=len(X))
    y = number if task == "regression" else number > 0
    if design.group_size == 1:
        return X, y, None
    return X[groups] + 0.5 * rng.normal(size=(len(groups), N_FEATURES)), y[groups], groups


def measure(settings: dict[str, str], name: str, protocol: str, kind: str, table: int) -> dict[str, Any]:
    """Assess the selector on one table, or for the ``"truth"``, train on as many rows and score on many new ones."""
    design, n_folds, task = DESIGNS[name], PROTOCOLS[protocol], settings["task"]
    rng = np.random.default_rng([zlib.crc32(f"{name} {protocol} {kind}".encode()), table])
    n_train = design.n_rows - design.n_rows // n_folds
    options: dict[str, Any] = {"cv": n_folds}
    if kind == "truth":
        options = {"test": draw(design._replace(n_rows=_TEST_ROWS), task, rng)}
        design = design._replace(n_rows=n_train)
    elif protocol == "one split":
        options = {"cv": [np.split(np.arange(design.n_rows), [n_train])]}
    X, y, groups = draw(design, task, rng)
    # Inside a pipeline, the selector's evaluator does not become the final model.
    search, _, evaluator = settings["selector"].partition(":")
    selector = make_pipeline(jaxfs.FeatureSelector(search, evaluator or "auto", n_jobs=1))
    report = jaxfs.assess(
        selector,
        X,
        y,
        groups=groups,
        random_state=table,
        model=settings["model"],
        scoring="r2" if task == "regression" else "accuracy",
        n_random=0,
        **options,
    )
    low, high = report.gain_interval
    gains = report.by_model["gain"].to_dict()
    return {"outcome": report.outcome, "headline": report.model, "low": low, "high": high, "gains": gains}


def runs(designs: list[str], n_tables: int) -> Iterator[tuple[str, str, str, int]]:
    """The key of each run. One split trains on as many rows as three folds do, so they share their truth.

    The truth varies much less than a verdict does, so it gets half as many tables.
    """
    for table, name, protocol in product(range(n_tables), designs, PROTOCOLS):
        yield name, protocol, "verdict", table
        if DESIGNS[name].has_signal and protocol != "one split" and table % 2 == 0:
            yield name, protocol, "truth", table


def summary(records: pd.DataFrame) -> pd.DataFrame:
    """For each design and protocol, the share of each outcome, and of intervals that hold the expected gain."""
    truths, rows = records[records["kind"] == "truth"], {}
    for (name, protocol), own in records[records["kind"] == "verdict"].groupby(_KEY[:2], sort=False):
        outcomes = "no signal", "better", "no worse", "worse", "unclear"
        rows[name, protocol] = {"tables": len(own)} | {
            each: (own["outcome"] == each).mean() for each in outcomes
        }
        if DESIGNS[name].has_signal:
            same = (truths["design"] == name) & (truths["protocol"] == f"{PROTOCOLS[protocol]} folds")
            expected = own["headline"].map(pd.DataFrame(truths["gains"][same].tolist()).mean())
            rows[name, protocol]["covered"] = expected.between(own["low"], own["high"]).mean()
    return pd.DataFrame.from_dict(rows, "index")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=200, help="how many tables of each design")
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS))
    parser.add_argument(
        "--selector", default="ranker:knn", help="SEARCH[:EVALUATOR], or auto for the default"
    )
    parser.add_argument("--model", default="auto", help="the final model, as for assess")
    parser.add_argument("--task", default="classification", choices=("classification", "regression"))
    parser.add_argument("--out", type=Path, default=Path("results/calibration/verdict.jsonl"))
    options = parser.parse_args(arguments)
    settings = {name: getattr(options, name) for name in _SETTINGS}
    stored = map(json.loads, options.out.read_text().splitlines()) if options.out.exists() else ()
    done = {tuple(each[name] for name in _KEY): each for each in stored if settings.items() <= each.items()}
    keys = list(runs(options.designs, options.tables))
    options.out.parent.mkdir(parents=True, exist_ok=True)
    with one_quiet_thread(), options.out.open("a") as file:
        for key in keys:
            if key not in done:
                done[key] = settings | dict(zip(_KEY, key, strict=True)) | measure(settings, *key)
                print(json.dumps(done[key]), file=file, flush=True)
    print(summary(pd.DataFrame([done[key] for key in keys])).round(2).to_string(na_rep=""))


if __name__ == "__main__":
    main()
