"""Reading a large CSV file, and the command line's start-up. Each side runs in a process of its own."""

import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_iris

import jaxfs
from experiments.benchmarks.timing import Job, python

# Linux counts a parent's memory in a child's ru_maxrss, so the child reads its own peak.
_REPORT = "; print(*[line.split()[1] for line in open('/proc/self/status') if line.startswith('VmHWM')])"


def jobs() -> Iterator[Job]:
    with tempfile.TemporaryDirectory() as folder:
        large, iris = Path(folder, "large.csv"), Path(folder, "iris.csv")
        _write_large(large)
        title = f"read_table, {large.stat().st_size / 1e6:.0f} MB of CSV"
        if sys.platform == "linux":
            ours, theirs = (
                int(python("-c", f"{code}({str(large)!r}){_REPORT}")) * 1024 / 1e6
                for code in ("import jaxfs; jaxfs.read_table", "import pandas; pandas.read_csv")
            )
            title += f" (peak {ours:.0f} MB, the peer's {theirs:.0f} MB)"
        yield Job(title, "pandas.read_csv", partial(jaxfs.read_table, large), partial(pd.read_csv, large))

        load_iris(as_frame=True).frame.to_csv(iris, index=False)
        select = partial(python, "-m", "jaxfs.cli.main", "select", str(iris), XDG_CACHE_HOME=folder)
        imports = partial(python, "-c", "import jax, sklearn.base, pandas")
        yield Job(
            "jaxfs select on iris, held-out estimate included",
            "importing JAX, scikit-learn and pandas",
            select,
            imports,
        )


def _write_large(path: Path) -> None:
    rng, n_rows = np.random.default_rng(0), 850_000
    table = pd.DataFrame(rng.normal(size=(n_rows, 30)).round(4)).add_prefix("marker ")
    table["marker 3"] = table["marker 3"].mask(rng.random(n_rows) < 0.05)
    table["site"], table["class"] = (
        rng.choice(["north", "south", "east"], n_rows),
        rng.choice(["ill", "well"], n_rows),
    )
    table.to_csv(path, index=False)
