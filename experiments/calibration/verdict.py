"""Measures how often the verdict overclaims on noise, how often it decides, and how often its interval is right.

python -m experiments.calibration.verdict [--tables 200] [--selector auto] [--for linear] [--model linear]

Each run is appended to a file, so the same command resumes, and a later one adds tables.
"""

import argparse
import json
import zlib
from collections.abc import Callable, Iterator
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
_SETTINGS = ["selector", "for", "model", "task"]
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


def measure(settings: dict[str, Any], name: str, protocol: str, kind: str, table: int) -> dict[str, Any]:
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
    report = assess(settings, X, y, groups=groups, random_state=table, **options)
    (low, high), by_model = report.gain_interval, report.by_model
    return {
        "outcome": report.outcome,
        "headline": report.model,
        "low": low,
        "high": high,
        "gains": by_model["gain"].to_dict(),
        "lead": report.score - by_model["score"].mean(),
    }


def assess(settings: dict[str, Any], X: Any, y: Any, **options: Any) -> jaxfs.Assessment:
    search, _, evaluator = settings["selector"].partition(":")
    selector = jaxfs.FeatureSelector(search, evaluator or "auto", model=settings["for"], n_jobs=1)
    scoring = "r2" if settings["task"] == "regression" else "accuracy"
    # Inside a pipeline, the selector's evaluator does not become the final model.
    return jaxfs.assess(
        make_pipeline(selector), X, y, model=settings["model"], scoring=scoring, n_random=0, **options
    )


def runs(designs: list[str], protocols: list[str], n_tables: int) -> Iterator[tuple[str, str, str, int]]:
    """The key of each run. One split trains on as many rows as three folds do, so they share their truth.

    The truth varies much less than a verdict does, so it gets half as many tables.
    """
    for table, name in product(range(n_tables), designs):
        yield from ((name, protocol, "verdict", table) for protocol in protocols)
        if DESIGNS[name].has_signal and table % 2 == 0:
            for n_folds in sorted({PROTOCOLS[protocol] for protocol in protocols}):
                yield name, f"{n_folds} folds", "truth", table


def summary(records: pd.DataFrame) -> pd.DataFrame:
    """For each design and protocol, the share of each outcome, and of intervals that hold the expected gain.

    On noise no model is better than another, so the headline's mean ``lead`` over them all is the bias of choosing it.
    """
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
        else:
            rows[name, protocol] |= {"lead": own["lead"].mean(), "its error": own["lead"].sem()}
    return pd.DataFrame.from_dict(rows, "index")


def make_parser(description: str | None, designs: list[str], out: str) -> argparse.ArgumentParser:
    """The options that this experiment shares with that of the p-values."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--tables", type=int, default=200, help="how many tables of each design")
    parser.add_argument("--designs", nargs="+", choices=designs, default=designs)
    parser.add_argument(
        "--selector", default="ranker:knn", help="SEARCH[:EVALUATOR], or auto for the default"
    )
    parser.add_argument("--for", help="the family that the default selects for")
    parser.add_argument("--model", default="auto", help="the final model, as for assess")
    parser.add_argument("--task", default="classification", choices=("classification", "regression"))
    parser.add_argument("--out", type=Path, default=Path("results/calibration", out))
    return parser


def records_of(
    options: argparse.Namespace, names: list[str], keys: list[Any], run: Callable[..., dict[str, Any]]
) -> pd.DataFrame:
    """A row for each key, whose parts have these names. Only the runs that the file lacks are made."""
    settings = {name: getattr(options, name) for name in _SETTINGS}
    stored = map(json.loads, options.out.read_text().splitlines()) if options.out.exists() else ()
    done = {tuple(each[name] for name in names): each for each in stored if settings.items() <= each.items()}
    options.out.parent.mkdir(parents=True, exist_ok=True)
    with one_quiet_thread(), options.out.open("a") as file:
        for key in keys:
            if key not in done:
                done[key] = settings | dict(zip(names, key, strict=True)) | run(settings, *key)
                print(json.dumps(done[key]), file=file, flush=True)
    return pd.DataFrame([done[key] for key in keys])


def main(arguments: list[str] | None = None) -> None:
    parser = make_parser(__doc__, list(DESIGNS), "verdict.jsonl")
    parser.add_argument("--protocols", nargs="+", choices=PROTOCOLS, default=list(PROTOCOLS))
    options = parser.parse_args(arguments)
    keys = list(runs(options.designs, options.protocols, options.tables))
    print(summary(records_of(options, _KEY, keys, measure)).round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main()
