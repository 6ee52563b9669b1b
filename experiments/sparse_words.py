"""Selects among the word counts of 30,000 generated documents, and reports the planted words and the peak memory.

Run ``python -m experiments.sparse_words``. It selects once by ``fit`` on a matrix, and once by ``jaxfs select`` on a
LIBSVM file, with its assessment. Each has a new process, so that its peak memory is its own.
"""

import contextlib
import io
import json
import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from jaxtyping import Int
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

import jaxfs
from experiments.peak_memory import peak_gigabytes
from jaxfs.cli.main import main

N_DOCUMENTS, N_WORDS, WORDS_PER_DOCUMENT = 30_000, 150_000, 120
PLANTED = np.arange(1, 21) * 7_001


def word_counts() -> tuple[sparse.csr_array, Int[np.ndarray, " rows"]]:
    """Words that follow Zipf's law. A planted one is in 12% of one class's documents, and in 2% of the other's."""
    rng = np.random.default_rng(0)
    y, shares = rng.integers(2, size=N_DOCUMENTS), rng.permutation(1 / np.arange(10, N_WORDS + 10))
    lengths = 1 + rng.poisson(WORDS_PER_DOCUMENT * rng.gamma(2, 0.5, N_DOCUMENTS))
    favoured = y[:, None] == np.arange(len(PLANTED)) % 2
    documents, places = np.nonzero(rng.random(favoured.shape) < np.where(favoured, 0.12, 0.02))
    rows = np.append(np.repeat(np.arange(N_DOCUMENTS), lengths), documents).astype(np.int32)
    words = np.append(rng.choice(N_WORDS, lengths.sum(), p=shares / shares.sum()), PLANTED[places]).astype(
        np.int32
    )
    return sparse.csr_array((np.ones(len(rows)), (rows, words)), (N_DOCUMENTS, N_WORDS)), y


def by_fit(path: Path) -> tuple[list[str], str]:
    return jaxfs.FeatureSelector(random_state=0).fit(*word_counts()).result_.selected, ""


def by_command(path: Path) -> tuple[list[str], str]:
    with contextlib.redirect_stdout(io.StringIO()) as output:
        main(["select", str(path), "--seed", "0", "--json"])
    found = json.loads(output.getvalue())
    scores = (
        f" Held out they score {found['held_out_score']:.3f}, and the baseline {found['baseline_score']:.3f}."
    )
    return found["selected"], scores


def _measure(select: Callable[[Path], tuple[list[str], str]], path: Path) -> str:
    selected, scores = select(path)
    n_found = len({f"x{word}" for word in PLANTED}.intersection(selected))
    return (
        f"{select.__name__}: {time.process_time():.0f} s of CPU time, {peak_gigabytes():.2f} GB at the peak with the "
        f"table, {n_found} of the {len(PLANTED)} planted words and {len(selected) - n_found} others.{scores}"
    )


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        file = Path(folder, "words.svm")
        dump_svmlight_file(*word_counts(), str(file))
        for way in by_fit, by_command:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                print(pool.submit(_measure, way, file).result(), flush=True)
