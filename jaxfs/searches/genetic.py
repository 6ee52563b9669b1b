"""The base of the genetic searches: pure ``init``, ``ask`` and ``tell`` over a state of fixed shape."""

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
    """The subsets of one generation.

    Attributes:
        genes: A row for each member of the population.
        live: Which rows need a loss. Each of them is one trial, and the others only keep the shape fixed.
    """

    genes: Bool[Array, "population genes"]
    live: Bool[Array, " population"]


class State(NamedTuple, Generic[Pool]):
    """A run between generations.

    Attributes:
        pool: The algorithm's own state, such as its population and counters.
        standing: The best subset so far, the smaller on a tie, and the work done.
        best_fitness: That subset's fitness, which is its loss plus any penalties. Lower is better.
    """

    pool: Pool
    standing: Standing
    best_fitness: Float[Array, ""]


class GeneticSearch(Search, Generic[Pool]):
    """The base of searches that are written as pure JAX functions, and so can be jitted, vmapped and scanned.

    To use one with a loss of your own, call ``init`` and then ``step``, or ``ask`` and ``tell`` in turn. A run
    that has stopped proposes nothing and no longer changes. Instances are pytrees, so they can be passed to
    jitted functions. A new ``trials`` or ``max_generations`` reuses the compiled code, and any other change
    compiles anew.

    To write one, make a dataclass that has the four attributes below as fields, and write three methods. They
    work on the *pool*, which is any pytree of arrays whose shapes and types never change.

    - ``_start(genes, space)`` returns the first pool, given a random population that is not scored yet.
    - ``_breed(key, state, space)`` returns a ``Proposal(genes, live)`` and the pool, which it finds in
      ``state.pool``. ``genes`` has ``population`` rows, and ``live`` marks those to score. Pass the rows through
      ``space.repair``, since nothing else keeps them within the constraints.
    - ``_survive(state, proposal, fitness, trials)`` returns the next pool, and ``Stop.RUNNING`` or a reason to
      stop. ``fitness`` is each row's loss plus its penalties, so lower is better.

    The base class keeps the best subset, counts the trials, and stops after the generation that uses them up.

    Attributes:
        population: How many subsets each generation proposes.
        trials: How many subsets a run may score.
        max_generations: How many generations a run may take.
        size_penalty: This times the share of the features that a subset keeps is added to its loss.

    Example:
        This search keeps one parent, and replaces it by the best of its mutated copies.

        >>> from dataclasses import dataclass
        >>> import jax
        >>> import jax.numpy as jnp
        >>> from jaxfs.searches.base import Stop
        >>> from jaxfs.searches.genetic import Proposal
        >>> @dataclass(kw_only=True, eq=False, repr=False)
        ... class Mutation(jaxfs.GeneticSearch):
        ...     population: int = 10
        ...     trials: int = 100
        ...     max_generations: int = 100
        ...     size_penalty: float = 0.0
        ...
        ...     def _start(self, genes, space):
        ...         return genes[0]
        ...
        ...     def _breed(self, key, state, space):
        ...         flip_key, repair_key = jax.random.split(key)
        ...         flips = jax.random.bernoulli(flip_key, 0.25, (self.population, space.n_genes))
        ...         genes = space.repair(repair_key, state.pool[None] ^ flips)
        ...         return Proposal(genes, jnp.ones(self.population, bool)), state.pool
        ...
        ...     def _survive(self, state, proposal, fitness, trials):
        ...         return proposal.genes[fitness.argmin()], jnp.int32(Stop.RUNNING)
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> jaxfs.FeatureSelector(Mutation(), "cfs", random_state=0).fit(X, y).get_support(indices=True)
        array([2, 3])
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
        """Start a run.

        Args:
            key: The random key for the first population.
            space: The allowed subsets. A search that has a ``measure`` needs the space that ``limit`` returns.

        Returns:
            The state before any subset is scored. Its ``standing`` has the best subset so far as ``mask``, with
            ``loss``, ``trials``, ``generations`` and ``stop``, which is 0 while the run goes on.
        """
        zero, worst = jnp.int32(0), jnp.float32(jnp.inf)
        standing = Standing(jnp.zeros(space.n_features, bool), worst, zero, zero, jnp.int32(Stop.RUNNING))
        return State(self._start(self._first_genes(key, space), space), standing, worst)

    def ask(self, key: PRNGKeyArray, state: State[Pool], space: Space) -> tuple[Proposal, State[Pool]]:
        """Breed the next generation.

        Args:
            key: A new random key.
            state: What ``init`` or ``tell`` returned.
            space: The space that ``init`` was given.

        Returns:
            The proposal, and the state to pass to ``tell`` with it. ``space.expand(proposal.genes)`` gives the
            masks, and ``proposal.live`` marks those that need a loss.
        """
        proposal, pool = self._breed(key, state, space)
        running = jnp.equal(state.standing.stop, Stop.RUNNING)
        return proposal._replace(live=proposal.live & running), _if_running(state._replace(pool=pool), state)

    def tell(
        self, state: State[Pool], proposal: Proposal, losses: Float[Array, " population"], space: Space
    ) -> State[Pool]:
        """Update a run with the losses of its proposal.

        Args:
            state: The state that ``ask`` returned.
            proposal: The proposal that ``ask`` returned.
            losses: A loss for each row. Rows that are not live are ignored, and NaN counts as the worst loss.
            space: The space that ``init`` was given.

        Returns:
            The state after this generation.
        """
        masks, losses = space.expand(proposal.genes), losses.astype(jnp.float32)
        sizes = count_set(masks)
        # Multiples of ``LOSS_STEP`` add exactly, whether or not a device fuses the multiply and add.
        steps = jnp.round(sizes.astype(float) * float(self.size_penalty / space.n_features / LOSS_STEP))
        penalties = steps.astype(jnp.float32) * LOSS_STEP
        penalties += self._extra_penalties(state, proposal) + space.charge(proposal.genes)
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
        """Run one generation: ``ask``, score the masks, and ``tell``.

        Args:
            key: A new random key.
            state: What ``init`` or the previous step returned.
            space: The space that ``init`` was given.
            loss_fn: A function from a matrix of masks to a loss for each. Lower is better.

        Returns:
            The state after this generation.
        """
        proposal, state = self.ask(key, state, space)
        return self.tell(state, proposal, loss_fn(space.expand(proposal.genes)), space)

    def _first_genes(self, key: PRNGKeyArray, space: Space) -> Bool[Array, "population genes"]:
        return space.sample(key, self.population)

    def _extra_penalties(self, state: State[Pool], proposal: Proposal) -> Float[Array, " population"] | float:
        """What the algorithm itself adds to each row's loss. It must be a multiple of ``LOSS_STEP``."""
        return 0.0

    @abstractmethod
    def _start(self, genes: Bool[Array, "population genes"], space: Space) -> Pool:
        """Make the pool from the first population, which is not scored yet."""

    @abstractmethod
    def _breed(self, key: PRNGKeyArray, state: State[Pool], space: Space) -> tuple[Proposal, Pool]:
        """Propose the next generation, and return it with the pool."""

    @abstractmethod
    def _survive(
        self,
        state: State[Pool],
        proposal: Proposal,
        fitness: Float[Array, " population"],
        trials: Int[Array, ""],
    ) -> tuple[Pool, Int[Array, ""]]:
        """Return the next pool, and ``Stop.RUNNING`` or a reason to stop.

        Args:
            fitness: Each row's loss plus its penalties. It is infinite for rows that are not live.
            trials: The run's trials so far, including this generation's.
        """


def _register_pytree(cls: type[GeneticSearch[Any]]) -> None:
    """Make the budgets leaves, so that a new budget needs no compilation. The other options are static."""

    @cache
    def options(is_leaf: bool) -> list[str]:
        # Read the signature on first use, since ``@dataclass`` writes ``__init__`` after the class is made.
        return [name for name in inspect.signature(cls).parameters if (name in cls._traced) == is_leaf]

    def flatten(search: Any) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        return _weakly_typed(search, options(True)), _weakly_typed(search, options(False))

    def unflatten(static: tuple[Any, ...], leaves: Iterable[Any]) -> Any:
        return cls(**dict(zip([*options(True), *options(False)], [*leaves, *static], strict=True)))

    jax.tree_util.register_pytree_node(cls, flatten, unflatten)


def _weakly_typed(search: Any, names: Iterable[str]) -> tuple[Any, ...]:
    """The options as Python numbers. NumPy's 64-bit numbers, as from a parameter grid, would widen the state."""
    values = (getattr(search, name) for name in names)
    return tuple(each.item() if isinstance(each, np.integer | np.float64) else each for each in values)


def _if_running(new: State[Any], old: State[Any]) -> State[Any]:
    running = jnp.equal(old.standing.stop, Stop.RUNNING)
    return jax.tree.map(lambda changed, kept: jnp.where(running, changed, kept), new, old)
