"""Advances independent runs of a genetic search, as one vmapped batch."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, UInt32

from jaxfs._utils.arrays import LOSS_STEP, AnyArray
from jaxfs._utils.compiling import jit_recent
from jaxfs._utils.devices import host_device, replicate
from jaxfs.engine.best_by_size import BestBySize, BestBySizeTracker
from jaxfs.engine.cache import ScoreCache
from jaxfs.engine.stepper import Stepper, Trace
from jaxfs.engine.threefry import UNROLLED
from jaxfs.evaluators.base import DeviceLoss, Objective
from jaxfs.searches.base import Standing, Stop
from jaxfs.searches.chc import CHC
from jaxfs.searches.genesis import GENESIS
from jaxfs.searches.genetic import GeneticSearch, Proposal, State
from jaxfs.searches.space import Space

_MAX_STEPS = 256  # One compiled call runs at most this many generations.
_THREEFRY = "threefry2x32"

_Streams = UInt32[AnyArray, "runs 2"]  # A run's random stream is named by its seed and its index.
_Carry = tuple[State[Any], BestBySize, Trace, Array]  # The last item counts the generations taken.

# Less optimisation saves compile time, which is much of a short search on a CPU, and breeding is no slower.
_jit_lightly = partial(jit_recent, compiler_options={"xla_backend_optimization_level": 1})


class CompiledStepper(Stepper):
    """Runs many generations, scoring included, in each compiled call. Each seed gets ``n_runs`` runs.

    Every device breeds the same generation, which costs little, and the loss then shards the masks among them.
    """

    def __init__(
        self,
        search: GeneticSearch[Any],
        space: Space,
        loss: DeviceLoss,
        seed: int | Sequence[int],
        n_runs: int,
    ) -> None:
        streams = _streams(seed, n_runs)
        self._fixed = search, *replicate((space, loss, streams))
        self._space, blank = space, BestBySize.blank(space)
        with jax.default_device(host_device()):
            states = jax.device_get(_init(search, space, streams))
        self.restore(states, blank._replace(losses=blank.losses.astype(np.float32)))

    def shares(self) -> Float[np.ndarray, " features"] | None:
        return _shares(self._states, self._space)

    def best_by_size(self) -> BestBySize:
        return jax.device_get(self._best)

    def snapshot(self) -> tuple[State[Any], BestBySize]:
        """The state of the runs. The arrays stay on the device, and later steps do not change them."""
        return self._states, self._best

    def restore(self, states: State[Any], best: BestBySize) -> None:
        self._states, self._best = replicate((states, best))

    def advance(self, max_steps: int) -> tuple[Standing, Trace]:
        self._states, self._best, trace, n_steps = _run(
            *self._fixed, self._states, self._best, min(max_steps, _MAX_STEPS)
        )
        standing, trace, n_steps = jax.device_get((self._states.standing, trace, n_steps))
        return standing, Trace(*(column[:n_steps] for column in trace))


class HostStepper(Stepper):
    """Breeds each generation in one compiled call, and scores it with an objective that runs on the host.

    Breeding runs on the CPU, which compiles faster than an accelerator and needs no transfers.
    """

    def __init__(
        self,
        search: GeneticSearch[Any],
        space: Space,
        objective: Objective,
        seed: int,
        n_runs: int,
        validation_per_run: bool,
    ) -> None:
        streams = _streams(seed, n_runs)
        self._space, self._cache, self._validation_per_run = space, ScoreCache(objective), validation_per_run
        self._tracker = BestBySizeTracker(space)
        # Start with an empty proposal, so that the first ``ask`` can reuse the compiled step.
        shape = n_runs, search.population
        blank = Proposal._make([np.zeros((*shape, space.n_genes), bool), np.zeros(shape, bool)])
        with jax.default_device(host_device()):
            self._fixed = jax.device_put((search, space, streams))
            self._states, self._proposals = _init(search, space, streams), jax.device_put(blank)
        self._tell_and_ask(np.zeros(shape, np.float32), begun=False)

    def shares(self) -> Float[np.ndarray, " features"] | None:
        return _shares(self._states, self._space)

    def best_by_size(self) -> BestBySize:
        return self._tracker.best_by_size()

    def snapshot(self) -> tuple[State[Any], BestBySize]:
        """A template of the pytree only. It cannot be restored, because the state is already past ``ask``."""
        return self._states, self.best_by_size()

    def restore(self, states: State[Any], best: BestBySize) -> None:
        """Continue from a ``CompiledStepper``'s snapshot. Call it before the first ``advance``."""
        self._states = states
        self._tracker = BestBySizeTracker(self._space, best)
        self._tell_and_ask(np.zeros(self._proposals.live.shape, np.float32), begun=False)

    def advance(self, max_steps: int) -> tuple[Standing, Trace]:
        genes, live = map(np.asarray, self._proposals)
        masks, scores = self._space.expand(genes), np.zeros(live.shape)
        if self._validation_per_run:
            for run in np.flatnonzero(live.any(axis=1)).tolist():
                scores[run, live[run]] = self._cache.score(masks[run, live[run]], run)
        elif live.any():
            scores[live] = self._cache.score(masks[live])
        self._tell_and_ask((np.floor((1 - scores) / LOSS_STEP + 0.5) * LOSS_STEP).astype(np.float32))
        self._tracker.add(genes[live], 1 - scores[live])
        standing = Standing(*map(np.asarray, self._states.standing))
        return standing, Trace.of(standing)

    def _tell_and_ask(self, losses: Float[np.ndarray, "runs population"], begun: bool = True) -> None:
        with jax.default_device(host_device()):
            self._proposals, self._states = _tell_and_ask(
                *self._fixed, self._states, self._proposals, losses, begun
            )


def _shares(states: State[Any], space: Space) -> Float[np.ndarray, " features"] | None:
    if not hasattr(states.pool, "genes"):  # A user's own search may keep its pool in any form.
        return None
    by_gene = np.asarray(states.pool.genes).mean(axis=(0, 1))
    return np.where(space.free, by_gene[space.gene_of], space.included)


def _streams(seed: int | Sequence[int], n_runs: int) -> _Streams:
    return np.array([(each, run) for each in np.atleast_1d(seed) for run in range(n_runs)], np.uint32)


def _host_generator(search: GeneticSearch[Any]) -> Any:
    """The kind of random key for the CPU. A user's own search gets JAX's, as ``jax.random.poisson`` takes no other."""
    same_bits = jax.config.jax_threefry_partitionable
    return UNROLLED if same_bits and isinstance(search, CHC | GENESIS) else _THREEFRY


def _key(stream: UInt32[Array, " 2"], draw: Any, generator: Any) -> PRNGKeyArray:
    """A key that depends only on the run's stream and ``draw``, and not on the other runs in the batch."""
    seed, run = stream
    return jax.random.fold_in(jax.random.fold_in(jax.random.key(seed, impl=generator), run), draw)


@_jit_lightly
def _init(search: GeneticSearch[Any], space: Space, streams: _Streams) -> State[Any]:
    generator = _host_generator(search)
    return jax.vmap(lambda stream: search.init(_key(stream, 0, generator), space))(jnp.asarray(streams))


def _ask(
    search: GeneticSearch[Any], space: Space, streams: _Streams, states: State[Any], generator: Any
) -> tuple[Proposal, State[Any]]:
    def ask(stream: UInt32[Array, " 2"], state: State[Any]) -> tuple[Proposal, State[Any]]:
        return search.ask(_key(stream, jnp.add(state.standing.generations, 1), generator), state, space)

    return jax.vmap(ask)(jnp.asarray(streams), states)


def _tell(
    search: GeneticSearch[Any],
    space: Space,
    states: State[Any],
    proposals: Proposal,
    losses: Float[Array, "runs population"],
) -> State[Any]:
    return jax.vmap(partial(search.tell, space=space))(states, proposals, losses)


@_jit_lightly
def _tell_and_ask(
    search: GeneticSearch[Any],
    space: Space,
    streams: _Streams,
    states: State[Any],
    proposals: Proposal,
    losses: Float[Array, "runs population"],
    begun: Bool[Array, ""],
) -> tuple[Proposal, State[Any]]:
    told = _tell(search, space, states, proposals, losses)
    states = jax.tree.map(partial(jnp.where, begun), told, states)
    return _ask(search, space, streams, states, _host_generator(search))


@jit_recent
def _run(
    search: GeneticSearch[Any],
    space: Space,
    loss: DeviceLoss,
    streams: _Streams,
    states: State[Any],
    best: BestBySize,
    max_steps: Int[Array, ""],
) -> _Carry:
    def unfinished(carry: _Carry) -> Bool[Array, ""]:
        states, _, _, step = carry
        return (step < max_steps) & jnp.equal(states.standing.stop, Stop.RUNNING).any()

    def generation(carry: _Carry) -> _Carry:
        states, best, trace, step = carry
        proposals, states = _ask(search, space, streams, states, _THREEFRY)
        losses = loss(space.expand(proposals.genes), proposals.live)
        states = _tell(search, space, states, proposals, losses)
        trace = jax.tree.map(
            lambda column, row: column.at[step].set(row[0]), trace, Trace.of(states.standing)
        )
        return states, best.merged(proposals.genes, losses, proposals.live), trace, step + 1

    blank = jax.tree.map(lambda row: jnp.repeat(row, _MAX_STEPS, axis=0), Trace.of(states.standing))
    return lax.while_loop(unfinished, generation, (states, best, blank, jnp.int32(0)))
