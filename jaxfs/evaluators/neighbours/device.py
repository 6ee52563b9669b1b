"""The neighbour kernel as a JAX function, and the choice of its back end."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import jax
from jaxtyping import Array, Bool, Int

from jaxfs._utils.devices import max_values, to_device
from jaxfs._utils.options import check_choice
from jaxfs.evaluators.neighbours import hopper, xla
from jaxfs.evaluators.neighbours.lanes import Lanes, stack_in_lanes
from jaxfs.evaluators.neighbours.product import Product, is_exact, make_product, mask_terms
from jaxfs.evaluators.neighbours.settle import settle
from jaxfs.evaluators.neighbours.table import Table

BACKENDS = ("auto", "cpu", "xla", "hopper")

_MAX_MASKS = 2**15  # within the limit on a CUDA grid's middle axis
_OLDEST_JAX_FOR_HOPPER = 0, 11, 2


def hopper_is_available() -> bool:
    return _has_hopper_gpu() and jax.__version_info__ >= _OLDEST_JAX_FOR_HOPPER


def _has_hopper_gpu() -> bool:
    return getattr(jax.local_devices()[0], "compute_capability", None) == "9.0"


def choose_backend(backend: str) -> str:
    """The back end to try on this machine. On other hardware, ``xla`` stands in for ``hopper``."""
    check_choice("backend", backend, BACKENDS)
    if backend == "hopper" and _has_hopper_gpu() and not hopper_is_available():
        raise ValueError(
            f"backend='hopper' needs JAX {'.'.join(map(str, _OLDEST_JAX_FOR_HOPPER))} or later, but this is "
            f"{jax.__version__}. Upgrade JAX, or use backend='xla'."
        )
    if backend == "cpu" or (backend == "auto" and jax.default_backend() == "cpu"):
        return "cpu"
    return "hopper" if backend != "xla" and hopper_is_available() else "xla"


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class DeviceKernel:
    """Stacked tables on the device. As a pytree it is an argument of compiled code, never a constant in it."""

    lanes: Lanes
    product: Product
    k: int = field(metadata={"static": True})
    n_classes: int = field(metadata={"static": True})
    leaves_out: bool = field(metadata={"static": True})
    exact: bool = field(metadata={"static": True})
    tile: int = field(metadata={"static": True})
    plan: hopper.Plan | None = field(metadata={"static": True})

    @classmethod
    def of(cls, tables: Sequence[Table], k: int, backend: str) -> Self:
        lanes = stack_in_lanes(tables)
        on_device = to_device(lanes)
        n_classes = len(tables[0].class_sizes)
        product = make_product(lanes, on_device, n_classes)
        (_, n_lanes, depth), (_, n_queries, width) = lanes.weights.shape, product.queries.shape
        return cls(
            on_device,
            product,
            min(k, n_lanes * depth),
            n_classes,
            any(table.leaves_out for table in tables),
            is_exact(lanes),
            max_values(),
            hopper.make_plan(depth, n_lanes, width, n_queries, k) if backend == "hopper" else None,
        )

    @property
    def backend(self) -> str:
        return "xla" if self.plan is None else "hopper"

    @property
    def max_masks(self) -> int:
        """How many masks a table one call of ``predict`` should be given."""
        n_tables, n_train, width = self.product.keys.shape
        per_query = self.lanes.classes.shape[1] // 16 + self.n_classes * (self.k > 1)
        per_mask = n_train + width + self.product.queries.shape[1] * per_query
        return max(1, min(_MAX_MASKS, self.tile // (n_tables * per_mask)))

    def predict(
        self, masks: Bool[Array, "tables masks features"], live: Bool[Array, "tables masks"]
    ) -> Int[Array, "tables masks queries"]:
        """Each query's class under each live mask. The predictions of other masks mean nothing."""
        terms = mask_terms(self.product, masks, self.exact)
        look = (
            partial(xla.look, max_distances=self.tile)
            if self.plan is None
            else partial(hopper.look, plan=self.plan)
        )
        sighting = look(self.product, terms, live, k=self.k, leaves_out=self.leaves_out)
        return settle(
            self.lanes,
            masks,
            live,
            sighting,
            k=self.k,
            n_classes=self.n_classes,
            exact=self.exact,
            max_differences=self.tile // 2,
        )
