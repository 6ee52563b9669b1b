"""How time and memory grow with the job: ``python -m experiments.scaling [growth] [large] [fits]``.

Each case runs in a fresh process. Peak memory is read from ``/proc``, so this needs Linux.
"""

import argparse
import multiprocessing
import re
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

import jaxfs

_FACTOR = 10
_N_FITS, _FITS_PER_LINE = 600, 50
_N_PLANTED = 5


class Shape(NamedTuple):
    rows: int
    features: int
    population: int


class Cost(NamedTuple):
    seconds: float
    megabytes: float


# Each method's base job, and the factors by which its time should grow with ten times the rows, features or population.
_GROWTH = {
    "edt": (Shape(1000, 100, 50), (100, 10, 10)),  # It compares all pairs of rows.
    "knn": (Shape(1000, 100, 50), (100, 10, 10)),
    "smooth": (Shape(1000, 100, 50), (100, 10, 10)),
    "dtm": (Shape(10_000, 100, 50), (10, 10, 10)),
    "naive_bayes": (Shape(10_000, 100, 50), (10, 10, 10)),
    "c45": (Shape(1000, 50, 50), (18, 10, 10)),  # Depth and pruning each add a factor of log(rows).
    "cfs": (Shape(10_000, 100, 50), (13, 100, 10)),  # It sorts each column, and pairs all features.
    "consistency": (Shape(10_000, 100, 50), (13, 10, 10)),
    "distance": (Shape(10_000, 100, 50), (10, 10, 10)),
    "default": (Shape(300, 50, 32), (100, 10, 1)),  # The number of trials is fixed.
}
_WARM_UP = Shape(100, 80, 50)


def growth() -> None:
    """Half-full masks scored by 5-fold cross-validation, or one fit of the default, compilation included."""
    axes = [f"{_FACTOR}x {axis}" for axis in Shape._fields]
    _print_head("Method", "Rows x features x population", "Base", *axes)
    for method, (base, needs) in _GROWTH.items():
        larger = [base._replace(**{axis: _FACTOR * size}) for axis, size in base._asdict().items()]
        first, *others = (_in_fresh_process(_cost_above_idle, method, shape) for shape in (base, *larger))
        cells = [
            f"{_describe(cost)} (time x{cost.seconds / first.seconds:.1f}, needs x{need})"
            for cost, need in zip(others, needs, strict=True)
        ]
        _print_row(f"`{method}`", " x ".join(f"{size:,}" for size in base), _describe(first), *cells)
    print(f"\nMemory is the peak above the idle process, table included. It needs at most x{_FACTOR}.")


def large() -> None:
    """The first call in a new process, with that whole process's peak memory."""
    _print_head("Job", "Time and peak memory of the process")
    for name, job in {
        "EDT, leave-one-out, 50 masks on 100,000 x 50": _score_tall,
        "CHC with EDT, 15,000 trials on 200 x 50,000": _search_wide,
    }.items():
        _print_row(name, _describe(_in_fresh_process(_cost, job)))


def fits() -> None:
    """Eight selectors in turn, with a new height and width in every fit."""
    _print_head("Fits", "Time so far, and resident memory")
    for count, cost in _in_fresh_process(_fit_many):
        _print_row(str(count), _describe(cost))


def _table(
    n_rows: int, n_features: int, shifted: int = _N_PLANTED
) -> tuple[Float[np.ndarray, "rows features"], Int[np.ndarray, " rows"]]:
    """Normal noise, with the first columns shifted by the class."""
    X, y = np.random.default_rng(0).normal(size=(n_rows, n_features)), np.arange(n_rows) % 2
    X[:, :shifted] += y[:, None]
    return X, y


def _half_full_masks(n_masks: int, n_features: int) -> np.ndarray:
    return np.random.default_rng(1).random((n_masks, n_features)) < 0.5


def _run(method: str, shape: Shape) -> None:
    if method == "default":
        search = jaxfs.SeededCHC(population=shape.population)
        jaxfs.FeatureSelector(search, random_state=0).fit(*_table(shape.rows, shape.features))
        return
    # CFS and consistency skip the columns that have no cut, so every column is shifted for them.
    X, y = _table(
        shape.rows, shape.features, shape.features if method in ("cfs", "consistency") else _N_PLANTED
    )
    jaxfs.score_subsets(X, y, _half_full_masks(shape.population, shape.features), method)


def _score_tall() -> None:
    jaxfs.score_subsets(*_table(100_000, 50), _half_full_masks(50, 50), "edt", "loo")


def _search_wide() -> None:
    jaxfs.FeatureSelector(jaxfs.CHC(trials=15_000), "edt", random_state=0).fit(*_table(200, 50_000))


def _fit_many() -> list[tuple[int, Cost]]:
    pairs = [
        (jaxfs.SeededCHC(trials=200), "auto"),
        (jaxfs.CHC(trials=200), "edt"),
        (jaxfs.Forward(trials=500), "naive_bayes"),
        (jaxfs.BestFirst(), "cfs"),
        (jaxfs.Ranker(trials=20), "c45"),
        (jaxfs.Beam(trials=500), "dtm"),
        (jaxfs.Floating(trials=500), "knn"),
        (jaxfs.Backward(trials=500), "consistency"),
    ]
    costs, started = [], time.perf_counter()
    for count in range(1, _N_FITS + 1):
        jaxfs.FeatureSelector(*pairs[count % len(pairs)], random_state=0).fit(
            *_table(100 + count, 20 + count)
        )
        if count % _FITS_PER_LINE == 0:
            costs.append((count, Cost(time.perf_counter() - started, _megabytes("VmRSS"))))
    return costs


def _cost(job: Callable[[], None]) -> Cost:
    started = time.perf_counter()
    job()
    return Cost(time.perf_counter() - started, _megabytes("VmHWM"))


def _cost_above_idle(method: str, shape: Shape) -> Cost:
    _run(method, _WARM_UP)  # This loads the libraries and Numba's code.
    Path("/proc/self/clear_refs").write_text("5")  # This resets the recorded peak.
    idle = _megabytes("VmRSS")
    seconds, peak = _cost(lambda: _run(method, shape))
    return Cost(seconds, peak - idle)


def _megabytes(field: str) -> float:
    (kibibytes,) = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024 / 1e6


def _in_fresh_process(function: Callable[..., Any], *arguments: Any) -> Any:
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, warnings.simplefilter, ("ignore", UserWarning)) as pool:
        return pool.submit(function, *arguments).result()


def _describe(cost: Cost) -> str:
    return f"{cost.seconds:.3g} s, {cost.megabytes:,.0f} MB"


def _print_head(*titles: str) -> None:
    _print_row(*titles)
    print("|" + "---|" * len(titles))


def _print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (growth, large, fits)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    names = parser.parse_args().parts or list(parts)
    if unknown := set(names) - set(parts):
        parser.error(f"unknown part {unknown.pop()!r}")
    for name in names:
        print(f"\n## {name}\n\n{parts[name].__doc__}\n")
        parts[name]()


if __name__ == "__main__":
    main()
