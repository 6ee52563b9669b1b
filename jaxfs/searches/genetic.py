"""What CHC and GENESIS share: pure ``init``, ``ask`` and ``tell`` over a state of fixed shape."""

import inspect
from abc import abstractmethod
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxfs._utils.arrays import LOSS_STEP
from jaxfs._utils.options import check_count, check_number
from jaxfs.searches.base import Search, Standing, Stop
from jaxfs.searches.sampling import count_set
from jaxfs.searches.space import Space

Pool = TypeVar("Pool")


class Proposal(NamedTuple):
    """A generation's subsets. Only the live rows need a loss, and each of them is one trial."""

    genes: Bool[Array, "population genes"]
    live: Bool[Array, " population"]


class State(NamedTuple, Generic[Pool]):
    """A run between generations.

    Attributes:
        pool: The algorithm's own state: its population and counters.
        standing: The best subset so far, the smaller on a tie.
        best_fitness: That subset's loss with its size penalty.
    """

    pool: Pool
    standing: Standing
    best_fitness: Float[Array, ""]


class GeneticSearch(Search, Generic[Pool]):
    """A genetic algorithm whose methods are pure, so that they can be jitted, vmapped and scanned.

    Instances are pytrees. A compiled function is keyed by their parameters' values, so changing a parameter
    later never meets stale code. A run that has stopped proposes nothing and no longer changes.
    """

    population: int
    trials: int
    max_generations: int
    size_penalty: float
    _traced: ClassVar[tuple[str, ...]] = ("trials", "max_generations")

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        _register_pytree(cls)

    @property
    def score_options(self) -> tuple[str, ...]:
        return ("size_penalty",)

    def check(self, space: Space) -> None:
        check_count("population", self.population, 2, 100_000)
        check_count("trials", self.trials, 1)
        check_count("max_generations", self.max_generations, 1)
        check_number("size_penalty", self.size_penalty, 0)

    def init(self, key: PRNGKeyArray, space: Space) -> State[Pool]:
        """A run that has yet to propose its first population."""
        zero, worst = jnp.int32(0), jnp.float32(jnp.inf)
        standing = Standing(jnp.zeros(space.n_features, bool), worst, zero, zero, jnp.int32(Stop.RUNNING))
        return State(self._start(self._first_genes(key, space), space), standing, worst)

    def ask(self, key: PRNGKeyArray, state: State[Pool], space: Space) -> tuple[Proposal, State[Pool]]:
        """Breed the next generation. ``space.expand(proposal.genes)`` gives its masks."""
        proposal, pool = self._breed(key, state, space)
        running = jnp.equal(state.standing.stop, Stop.RUNNING)
        return proposal._replace(live=proposal.live & running), _if_running(state._replace(pool=pool), state)

    def tell(
        self, state: State[Pool], proposal: Proposal, losses: Float[Array, " population"], space: Space
    ) -> State[Pool]:
        """Take the proposal's losses. Those of rows that are not live are ignored; NaN is the worst loss."""
        masks, losses = space.expand(proposal.genes), losses.astype(jnp.float32)
        sizes = count_set(masks)
        # A whole number of steps adds exactly, whether or not the device fuses the multiplication.
        steps = jnp.round(sizes.astype(float) * float(self.size_penalty / space.n_features / LOSS_STEP))
        penalties = steps.astype(jnp.float32) * LOSS_STEP
        penalties += self._surcharges(state, proposal) + space.charge(proposal.genes)
        fitness = jnp.where(proposal.live & ~jnp.isnan(losses), losses + penalties, jnp.inf)

        old = state.standing
        best = jnp.where(proposal.live & (fitness == fitness.min()), sizes, space.n_features + 1).argmin()
        breaks_tie = (sizes[best] < jnp.sum(old.mask, dtype=jnp.int32)) | jnp.equal(old.trials, 0)
        improved = (fitness[best] < state.best_fitness) | (fitness[best] == state.best_fitness) & breaks_tie
        improved &= proposal.live[best]
        trials, generations = proposal.live.sum(dtype=jnp.int32) + old.trials, jnp.add(old.generations, 1)
        pool, stop = self._survive(state, proposal, fitness, trials)
        stop = jnp.where(generations >= self.max_generations, Stop.GENERATIONS.value, stop)
        stop = jnp.where(trials >= self.trials, Stop.TRIALS.value, stop)
        mask, loss = jnp.where(improved, masks[best], old.mask), jnp.where(improved, losses[best], old.loss)
        standing = Standing(mask, loss, trials, generations, stop.astype(jnp.int32))
        return _if_running(State(pool, standing, jnp.minimum(state.best_fitness, fitness.min())), state)

    def step(
        self,
        key: PRNGKeyArray,
        state: State[Pool],
        space: Space,
        loss_fn: Callable[[Bool[Array, "population features"]], Float[Array, " population"]],
    ) -> State[Pool]:
        """One generation, under a loss of your own."""
        proposal, state = self.ask(key, state, space)
        return self.tell(state, proposal, loss_fn(space.expand(proposal.genes)), space)

    def _first_genes(self, key: PRNGKeyArray, space: Space) -> Bool[Array, "population genes"]:
        return space.sample(key, self.population)

    def _surcharges(self, state: State[Pool], proposal: Proposal) -> Float[Array, " population"] | float:
        """Penalties of the algorithm's own, in multiples of ``LOSS_STEP``."""
        return 0.0

    @abstractmethod
    def _start(self, genes: Bool[Array, "population genes"], space: Space) -> Pool:
        """The pool before its first population is scored."""

    @abstractmethod
    def _breed(self, key: PRNGKeyArray, state: State[Pool], space: Space) -> tuple[Proposal, Pool]: ...

    @abstractmethod
    def _survive(
        self,
        state: State[Pool],
        proposal: Proposal,
        fitness: Float[Array, " population"],
        trials: Int[Array, ""],
    ) -> tuple[Pool, Int[Array, ""]]:
        """The next pool, and a ``Stop`` of the algorithm's own. Rows that were not live have infinite fitness."""


def _register_pytree(cls: type[GeneticSearch[Any]]) -> None:
    """The budgets are leaves, so that a new budget compiles nothing. The other options are static."""

    @cache
    def options(is_leaf: bool) -> list[str]:
        # This is found late, since a dataclass has no signature of its own until after the class is made.
        return [name for name in inspect.signature(cls).parameters if (name in cls._traced) == is_leaf]

    def flatten(search: Any) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        return _weakly_typed(search, options(True)), _weakly_typed(search, options(False))

    def unflatten(static: tuple[Any, ...], leaves: Iterable[Any]) -> Any:
        return cls(**dict(zip([*options(True), *options(False)], [*leaves, *static], strict=True)))

    jax.tree_util.register_pytree_node(cls, flatten, unflatten)


def _weakly_typed(search: Any, names: Iterable[str]) -> tuple[Any, ...]:
    """These options as Python's numbers. NumPy's, as a grid of options holds, would widen the 32-bit state."""
    values = (getattr(search, name) for name in names)
    return tuple(each.item() if isinstance(each, np.integer | np.float64) else each for each in values)


def _if_running(new: State[Any], old: State[Any]) -> State[Any]:
    running = jnp.equal(old.standing.stop, Stop.RUNNING)
    return jax.tree.map(lambda changed, kept: jnp.where(running, changed, kept), new, old)
