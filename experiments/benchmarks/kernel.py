"""Times EDT through ``score_subsets``, with its checks and encoding, beside the baseline for this device."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

import jaxfs
from experiments.benchmarks.baselines import numpy_loop, plain_vmap
from experiments.benchmarks.timing import Job
from jaxfs.data.datasets import load_dataset
from jaxfs.evaluators.neighbours.device import choose_backend


class Shape(NamedTuple):
    """A hold-out split, and how many masks keep each kind of device busy for a good part of a second."""

    n_train: int
    n_queries: int
    cpu_masks: int
    gpu_masks: int
    gpu_chunk: int


LANDSAT, CLOUD = Shape(400, 700, 20_000, 3_000_000, 1500), Shape(400, 500, 5000, 750_000, 1500)
TALL = Shape(16_000, 4000, 60, 20_000, 10)
_MASK_DIVISOR = {"cpu": 4, "hopper": 25, "xla": 5}  # Slower code scores one in so many of the masks.


def generate(
    shape: Shape, n_features: int, n_classes: int, whole: bool = False
) -> tuple[Float[np.ndarray, "rows features"], Int[np.ndarray, " rows"]]:
    """Overlapping Gaussian classes."""
    rng = np.random.default_rng(0)
    y = rng.integers(0, n_classes, shape.n_train + shape.n_queries)
    X = 0.5 * rng.normal(size=(n_classes, n_features))[y] + rng.normal(size=(len(y), n_features))
    return (np.round(15 * X) if whole else X).astype(np.float32), y


def sample(name: str, shape: Shape) -> tuple[Float[np.ndarray, "rows features"], Int[np.ndarray, " rows"]]:
    X, y = load_dataset(name)
    rows = np.random.default_rng(0).permutation(len(y))[: shape.n_train + shape.n_queries]
    return X.to_numpy(np.float32)[rows], y.factorize()[0][rows]


def distinct_masks(count: int, n_features: int) -> Bool[np.ndarray, "masks features"]:
    """Random masks that hold about half the features. None repeats, since a cache could answer a repeat."""
    rng = np.random.default_rng(1)
    packed = np.packbits(rng.integers(0, 2, (count + count // 8, n_features), dtype=bool), axis=1)
    firsts = np.sort(np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True)[1])
    return np.unpackbits(packed[firsts[:count]], axis=1, count=n_features).astype(bool)


SHAPES = {
    "LandSat shape, 400 x 700 x 36": (LANDSAT, partial(generate, LANDSAT, 36, 6, whole=True)),
    "Cloud shape, 400 x 500 x 204": (CLOUD, partial(generate, CLOUD, 204, 10)),
    "tall shape, 16,000 x 4,000 x 64": (TALL, partial(generate, TALL, 64, 10)),
}
REAL = {
    "LandSat, 400 x 700 x 36": (LANDSAT, partial(sample, "landsat-train", LANDSAT)),
    "mfeat-factors, 400 x 500 x 216": (CLOUD, partial(sample, "mfeat-factors", CLOUD)),
    "letter, 16,000 x 4,000 x 16": (TALL, partial(sample, "letter", TALL)),
}


def jobs() -> Iterator[Job]:
    for name, (shape, load) in (SHAPES | REAL).items():
        yield from jobs_on(name, shape, *load())


def jobs_on(
    name: str, shape: Shape, X: Float[np.ndarray, "rows features"], y: Int[np.ndarray, " rows"], k: int = 1
) -> Iterator[Job]:
    best = choose_backend("auto")
    masks = distinct_masks(shape.cpu_masks if best == "cpu" else shape.gpu_masks // k, X.shape[1])
    train, query = np.split(np.arange(len(y)), [shape.n_train])
    split = X[train], y[train], X[query], y[query]
    few = masks[: len(masks) // _MASK_DIVISOR["cpu" if best == "cpu" else "hopper"]]
    if best == "cpu":
        peer_name, peer = "numpy_loop", partial(numpy_loop, few, *split)
    else:
        # The baseline has its masks and data on the device before the clock starts.
        resident = jax.device_put((few.astype(np.float32), *split))
        score = partial(plain_vmap, *resident, chunk=shape.gpu_chunk, k=k, n_classes=int(y.max()) + 1)
        peer_name, peer = "plain_vmap", partial(lambda: score().block_until_ready())
    for backend in [best, "xla"] if best == "hopper" else [best]:
        own = masks[: len(masks) // _MASK_DIVISOR["xla"]] if backend == "xla" else masks
        evaluator = (jaxfs.EDT() if k == 1 else jaxfs.KNN(k)).set_params(scale="none", backend=backend)
        ours = partial(jaxfs.score_subsets, X, y, own, evaluator, [(train, query)])
        yield Job(
            f"{'EDT' if k == 1 else f'{k}-NN'} on {backend}: {name}",
            peer_name,
            ours,
            peer,
            len(own),
            len(few),
        )
