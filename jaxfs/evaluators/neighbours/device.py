"""Hard votes as a JAX function, and the choice of their back end."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import jax
from jaxtyping import Array, Bool, Int

from jaxfs._utils.devices import max_values, to_device
from jaxfs._utils.options import check_choice
from jaxfs.evaluators.neighbours import hopper, xla
from jaxfs.evaluators.neighbours.buckets import BucketedFolds, stack_in_buckets
from jaxfs.evaluators.neighbours.matmul import MatmulOperands, is_exact, make_operands, mask_terms
from jaxfs.evaluators.neighbours.rerank import rerank_exactly
from jaxfs.evaluators.neighbours.scaled_fold import ScaledFold

BACKENDS = ("auto", "cpu", "xla", "hopper")

_MAX_MASKS = 2**15  # This is within CUDA's limit on the middle axis of a grid.
_MIN_JAX_FOR_HOPPER = 0, 11, 2


def hopper_is_available() -> bool:
    return _has_hopper_gpu() and jax.__version_info__ >= _MIN_JAX_FOR_HOPPER


def _has_hopper_gpu() -> bool:
    return getattr(jax.local_devices()[0], "compute_capability", None) == "9.0"


def choose_backend(backend: str) -> str:
    """The back end to try on this machine. Without a Hopper GPU, ``hopper`` falls back to ``xla``."""
    check_choice("backend", backend, BACKENDS)
    if backend == "hopper" and _has_hopper_gpu() and not hopper_is_available():
        raise ValueError(
            f"backend='hopper' needs JAX {'.'.join(map(str, _MIN_JAX_FOR_HOPPER))} or later, but this is "
            f"{jax.__version__}. Upgrade JAX, or use backend='xla'."
        )
    if backend == "cpu" or (backend == "auto" and jax.default_backend() == "cpu"):
        return "cpu"
    return "hopper" if backend != "xla" and hopper_is_available() else "xla"


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class DeviceKernel:
    """Predicts stacked folds on a device.

    It is a pytree, so that its arrays are arguments of compiled code rather than constants in it.

    Attributes:
        exact: Whether the matrix product has no rounding error under any mask.
        tile_size: About how many float32 values may be held at a time.
        launch: How to launch the Hopper kernel, or ``None`` to use XLA.
    """

    bucketed: BucketedFolds
    operands: MatmulOperands
    k: int = field(metadata={"static": True})
    n_classes: int = field(metadata={"static": True})
    uses_blocks: bool = field(metadata={"static": True})
    exact: bool = field(metadata={"static": True})
    tile_size: int = field(metadata={"static": True})
    launch: hopper.LaunchConfig | None = field(metadata={"static": True})

    @classmethod
    def of(cls, folds: Sequence[ScaledFold], k: int, backend: str) -> Self:
        bucketed = stack_in_buckets(folds)
        on_device = to_device(bucketed)
        n_classes = len(folds[0].class_sizes)
        operands = make_operands(bucketed, on_device, n_classes)
        (_, n_buckets, depth), (_, n_queries, width) = bucketed.weights.shape, operands.queries.shape
        return cls(
            on_device,
            operands,
            min(k, n_buckets * depth),
            n_classes,
            any(fold.uses_blocks for fold in folds),
            is_exact(bucketed),
            max_values(),
            hopper.choose_launch(depth, n_buckets, width, n_queries, k) if backend == "hopper" else None,
        )

    @property
    def backend(self) -> str:
        return "xla" if self.launch is None else "hopper"

    @property
    def max_masks(self) -> int:
        """The most masks for each fold that one call of ``predict`` should be given."""
        n_folds, n_train, width = self.operands.train.shape
        per_query = self.bucketed.classes.shape[1] // 16 + self.n_classes * (self.k > 1)
        per_mask = n_train + width + self.operands.queries.shape[1] * per_query
        return max(1, min(_MAX_MASKS, self.tile_size // (n_folds * per_mask)))

    def predict(
        self, masks: Bool[Array, "folds masks features"], live: Bool[Array, "folds masks"]
    ) -> Int[Array, "folds masks queries"]:
        """Each query's class under each live mask. The predictions of other masks mean nothing."""
        terms = mask_terms(self.operands, masks, self.exact)
        approximate_pass = (
            partial(xla.approximate_pass, max_distances=self.tile_size)
            if self.launch is None
            else partial(hopper.approximate_pass, launch=self.launch)
        )
        candidates = approximate_pass(self.operands, terms, live, k=self.k, uses_blocks=self.uses_blocks)
        return rerank_exactly(
            self.bucketed,
            masks,
            live,
            candidates,
            k=self.k,
            n_classes=self.n_classes,
            exact=self.exact,
            max_differences=self.tile_size // 2,
        )
