"""5-NN and the default's smooth loss on an accelerator, beside plain JAX. ``wrappers`` has 5-NN on the CPU."""

from collections.abc import Iterator
from functools import partial

import jax
import numpy as np

import jaxfs
from experiments.benchmarks.baselines import plain_smooth
from experiments.benchmarks.kernel import SHAPES, Shape, generate, jobs_on
from experiments.benchmarks.timing import Job

_SIZE, _N_CLASSES = 12, 4  # The default's subsets are about this small.
_PAIRS, _PAIRS_PER_CHUNK = 10**10, 2**27
_MASK_DIVISOR = 4


def jobs() -> Iterator[Job]:
    if jax.default_backend() == "cpu":
        return
    for name, (shape, load) in SHAPES.items():
        yield from jobs_on(name, shape, *load(), k=5)
    yield from (_smooth_job(*shape) for shape in [(4000, 100), (400, 2000)])


def _smooth_job(n_rows: int, n_features: int) -> Job:
    X, y = generate(Shape(n_rows, 0, 0, 0, 0), n_features, _N_CLASSES)
    masks = (
        np.random.default_rng(0).random((_PAIRS // n_rows**2, n_features), np.float32) < _SIZE / n_features
    )
    few, evaluator = masks[: len(masks) // _MASK_DIVISOR], jaxfs.SmoothNeighbours(scale="none", backend="xla")
    resident = jax.device_put((few.astype(np.float32), X, np.eye(_N_CLASSES, dtype=np.float32)[y]))
    return Job(
        f"Smooth votes on xla: {_SIZE} of {n_features:,} features, {n_rows:,} rows",
        "plain_smooth",
        partial(jaxfs.score_subsets, X, y, masks, evaluator, "loo", "brier"),
        lambda: plain_smooth(
            *resident, chunk=_PAIRS_PER_CHUNK // n_rows**2, k=evaluator.k
        ).block_until_ready(),
        len(masks),
        len(few),
    )
