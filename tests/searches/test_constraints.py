"""Every search under every constraint, against a list of the allowed subsets that is made without ``Space``."""

from fractions import Fraction

import jax
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import jaxfs
from jaxfs import Space
from jaxfs.engine.driver import drive
from jaxfs.engine.genetic import HostStepper
from jaxfs.engine.progress import ProgressBar
from jaxfs.engine.stepwise import StepwiseStepper
from jaxfs.evaluators.base import Objective
from jaxfs.searches.knapsack import Knapsack

N = 8
MASKS = (np.arange(2**N)[:, None] >> np.arange(N)) % 2 == 1
RANKING = np.array([3.0, 1, 4, 1, 5, 9, 2, 6])
STEPWISE = [
    jaxfs.Forward(),
    jaxfs.Backward(),
    jaxfs.Bidirectional(patience=3),
    jaxfs.Floating(),
    jaxfs.Floating(direction="backward"),
    jaxfs.BestFirst(direction="bidirectional"),
    jaxfs.BestFirst(direction="backward"),
    jaxfs.Beam(),
    jaxfs.Hybrid(),
    jaxfs.BranchAndBound(),
    jaxfs.Exhaustive(),
]
# With groups or a budget these compile for each shape of space, so they are tested on only one.
COMPILING = [
    jaxfs.Ranker(),
    jaxfs.Ranker(measure=None, threshold=0.1),
    jaxfs.RandomSearch(),
    jaxfs.RandomSearch(variant="lvf", draws=50),
    jaxfs.Forward(start="random"),
    jaxfs.Backward(trials=3),
    jaxfs.CHC(population=10, trials=200),
    jaxfs.GENESIS(population=10, trials=200, mutation_rate=0.2),
    jaxfs.GeneticHybrid(population=10, trials=200, shortlist=2),
    jaxfs.SeededCHC(population=10, trials=200),
]


class Coverage(Objective):
    """A monotone score, which remembers what it was asked."""

    def __init__(self, seed):
        self.covers, self.asked = np.random.default_rng(seed).random((N, 64)) < 0.2, set()

    def score(self, masks, validation=0):
        self.asked |= numbers(masks)
        return (masks @ self.covers).mean(axis=1)


def numbers(masks):
    return set((masks @ 2 ** np.arange(N)).tolist())


def allowed(min_features, max_features, include, exclude, groups, costs, max_cost):
    def keeps(mask):
        return (
            min_features <= mask.sum() <= max_features
            and mask[include].all()
            and not mask[exclude].any()
            and not set(groups[mask]) & set(groups[~mask])
            and (max_cost is None or sum(tenths[mask]) <= round(max_cost * 10))
        )

    tenths = np.round(costs * 10)
    return MASKS[[keeps(mask) for mask in MASKS]]


def run(search, space, objective):
    search.check(space)
    space = search.limit(space, RANKING)
    if isinstance(search, jaxfs.CHC | jaxfs.GENESIS):
        stepper = HostStepper(search, space, objective, 0, 1, False)
    else:
        stepper = StepwiseStepper(search, space, objective, 0, ranking=RANKING, filter_objective=objective)
    return drive(stepper, [], ProgressBar(False, None))[0]


@st.composite
def constraints(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    least, (first, second) = rng.integers(1, 6), rng.permutation(N)[:2]
    return {
        "min_features": least,
        "max_features": least + rng.choice([0, 0, 1, 8]),
        "include": [first] * (rng.random() < 0.3),
        "exclude": [second] * (rng.random() < 0.3),
        "groups": rng.integers(0, rng.choice([5, 8, 1000]), N),
        "costs": rng.integers(0, 10, N) / 10,
        "max_cost": None if rng.random() < 0.3 else rng.integers(0, 30) / 10,
    }


@settings(max_examples=80)
@given(constraints(), st.integers(0, 100))
def test_stepwise_searches_keep_every_constraint_and_only_the_impossible_is_refused(limits, seed):
    subsets, objective = allowed(**limits), Coverage(seed)
    if not len(subsets):
        with pytest.raises(ValueError, match=r"include|m.._features|max_cost"):
            Space.of(N, **limits)
        return
    assume(not np.isin(limits["groups"], limits["groups"][limits["include"] + limits["exclude"]]).all())
    for search in STEPWISE:
        found = run(search, Space.of(N, **limits), objective)
        assert numbers(found.mask) <= numbers(subsets), search
        if isinstance(search, jaxfs.Exhaustive | jaxfs.BranchAndBound):
            assert 1 - found.loss == objective.score(subsets).max()


@pytest.mark.parametrize("search", COMPILING, ids=lambda search: type(search).__name__)
@pytest.mark.slow
def test_the_other_searches_do_too(search):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        limits = {"min_features": 4, "max_features": 4, "include": [0], "exclude": [7], "max_cost": 1.5}
        limits["groups"] = np.array([7, 2, 1, 2, 3, 3, 4, 5])
        limits["costs"] = np.array([1, rng.integers(3), 3, 1, 2, rng.integers(9), rng.integers(9), 0]) / 10
        subsets, objective = numbers(allowed(**limits)), Coverage(seed)
        assert numbers(run(search, Space.of(N, **limits), objective).mask) <= subsets
        if isinstance(search, jaxfs.CHC | jaxfs.GENESIS):
            assert objective.asked <= subsets


@pytest.mark.parametrize(("least", "most"), [(1, 5), (5, 5), (6, 7)])
def test_repair_and_moves_against_every_subset(least, most):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        sizes, costs = rng.integers(1, 5, N), rng.integers(0, 10, N) * 2**25
        good = (least <= MASKS @ sizes) & (MASKS @ sizes <= most) & (MASKS @ costs <= 11 * 2**25)
        knapsack = Knapsack.of(sizes, costs, 11 * 2**25, least, most)
        assert knapsack.is_possible == good.any()
        if not good.any():
            continue
        with jax.numpy_rank_promotion("raise"):
            repaired = np.asarray(knapsack.repair(jax.random.key(seed), MASKS))
        assert numbers(repaired) == numbers(MASKS[good])
        np.testing.assert_array_equal(repaired[good], MASKS[good])
        for genes in MASKS[rng.integers(2**N, size=20)]:
            supersets, subsets = (
                MASKS[good & side(MASKS, genes).all(axis=1)] for side in (np.greater_equal, np.less_equal)
            )
            assert list(knapsack.additions(genes)) == list(np.flatnonzero(supersets.any(axis=0) & ~genes))
            assert list(knapsack.removals(genes)) == list(np.flatnonzero((~subsets).any(axis=0) & genes))


@pytest.mark.parametrize("search", [jaxfs.Exhaustive(), jaxfs.CHC(population=20, trials=1500)], ids=repr)
def test_a_cost_penalty_steers_the_search_but_stays_out_of_the_score(search):
    objective = Coverage(0)
    worth = objective.score(MASKS[1:]) - MASKS[1:] @ RANKING / 64
    found = run(search, Space.of(N, costs=RANKING, cost_penalty=1 / 64), objective)
    assert 1 - found.loss == objective.score(found.mask)
    assert 1 - found.loss - found.mask @ RANKING / 64 == worth.max()
    assert not found.mask.all()


@given(st.lists(st.integers(1, 10**6), min_size=2, max_size=9), st.integers(-9, 9))
def test_a_budget_is_exact_for_decimals(digits, power):
    costs, everything = [each * Fraction(10) ** power for each in digits], np.ones(len(digits), bool)
    for shortfall in 0, 1:
        budget = float(sum(costs) - shortfall * Fraction(10) ** power)
        assert (
            Space.of(len(costs), costs=np.array(costs, float), max_cost=budget).holds(everything) != shortfall
        )


@pytest.mark.slow
def test_chc_finds_exactly_3_of_2000_without_idling():
    class Planted(Objective):
        def score(self, masks, validation=0):
            assert (masks.sum(axis=1) == 3).all()
            return masks[:, [5, 700, 1999]].mean(axis=1)

    found = run(jaxfs.CHC(), Space.of(2000, min_features=3, max_features=3), Planted())
    assert np.flatnonzero(found.mask).tolist() == [5, 700, 1999]
    assert found.generations < 2000
