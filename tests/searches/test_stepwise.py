"""The stepwise searches on made-up losses, each against a plain version written on sets."""

import time
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

from jaxfs.searches.backward import Backward
from jaxfs.searches.base import Stop
from jaxfs.searches.beam import Beam
from jaxfs.searches.best_first import BestFirst
from jaxfs.searches.bidirectional import Bidirectional
from jaxfs.searches.branch_and_bound import BranchAndBound
from jaxfs.searches.exhaustive import Exhaustive
from jaxfs.searches.floating import Floating
from jaxfs.searches.forward import Forward
from jaxfs.searches.hybrid import Hybrid
from jaxfs.searches.random_search import RandomSearch
from jaxfs.searches.ranker import Ranker
from jaxfs.searches.space import Space

N = 8
ALL = frozenset(range(N))
SEEDS = range(25)
SEARCHES = [
    Forward(),
    Backward(),
    Bidirectional(),
    Bidirectional(patience=4),
    Floating(),
    Floating(direction="backward"),
    BestFirst(),
    BestFirst(direction="backward"),
    BestFirst(direction="bidirectional"),
    Beam(),
    BranchAndBound(),
    Exhaustive(),
    RandomSearch(),
    RandomSearch(variant="lvf", draws=200),
    Ranker(),
    Ranker(measure=None, threshold=0.5),
    Hybrid(),
]


def number(subset):
    return sum(2**feature for feature in subset)


def as_set(mask):
    return frozenset(np.flatnonzero(mask).tolist())


def rugged(seed, levels=32):
    """A loss with interactions and many ties, which tends to fall with size. The empty set is the worst."""
    sizes = np.array([each.bit_count() for each in range(2**N)])
    table = (np.random.default_rng(seed).integers(0, levels, 2**N) / levels + abs(sizes - 5) / 4) / 4
    return lambda subset: table[number(subset)] if subset else np.inf


def uncovered(seed, n_features=N):
    """A monotone loss with many ties: the share of some items that no feature in the subset covers."""
    covers = np.random.default_rng(seed).random((n_features, 16)) < 0.25
    return lambda subset: 1 - covers[list(subset)].any(axis=0).mean()


def run(search, loss, space=None, seed=0, filter_loss=None, ranking=None):
    """The finished run, with its subset as ``found`` and the subsets of each request as ``asked``."""
    space = space or Space.of(N)
    search.check(space)
    ranking = np.arange(space.n_features) % 3 if ranking is None and search.measure else ranking
    done = search.new_run(space, seed, ranking)
    done.asked, steps, losses = [], search.steps(done), None
    while True:
        try:
            request = steps.send(losses)
        except StopIteration:
            done.found = as_set(done.standing().mask)
            return done
        done.asked.append([as_set(mask) for mask in space.expand(request.genes)])
        judge = (filter_loss or loss) if request.to_filter else loss
        losses = np.array([judge(subset) for subset in done.asked[-1]])


def additions(subset):
    return [subset | {feature} for feature in sorted(ALL - subset)]


def removals(subset):
    return [subset - {feature} for feature in sorted(subset) if len(subset) > 1]


def climb(subset, moves, loss, accepts):
    while moves(subset) and accepts(loss(best := min(moves(subset), key=loss)), loss(subset)):
        subset = best
    return subset


def optimum(loss, space):
    included, free = as_set(space.included), as_set(space.free)
    sizes = range(space.min_genes, space.max_genes + 1)
    subsets = [included | set(chosen) for size in sizes for chosen in combinations(free, size)]
    return min(subsets, key=lambda subset: (loss(subset), len(subset), number(subset)))


@st.composite
def spaces(draw):
    roles = np.array(draw(st.lists(st.sampled_from("ffffie"), min_size=N, max_size=N)))
    roles[draw(st.integers(0, N - 1))] = "f"
    include, exclude = (np.flatnonzero(roles == role).tolist() for role in "ie")
    least = draw(st.integers(1, N - len(exclude)))
    most = draw(st.integers(max(least, len(include)), N))
    return Space.of(N, min_features=least, max_features=most, include=include, exclude=exclude)


def test_greedy_searches_follow_their_rules_ties_included():
    for seed in SEEDS:
        loss, start = rugged(seed, levels=6), frozenset({1, 4})
        assert run(Forward(), loss).found == climb(frozenset(), additions, loss, np.less)
        assert run(Forward(start=[1, 4]), loss).found == climb(start, additions, loss, np.less)
        assert run(Backward(), loss).found == climb(ALL, lambda s: removals(s)[::-1], loss, np.less_equal)
        both = climb(ALL - start, lambda s: additions(s) + removals(s), loss, np.less)
        assert run(Bidirectional(start=sorted(ALL - start)), loss).found == both


def test_a_step_is_one_batch():
    done = run(Forward(size=3), rugged(0))
    assert [len(batch) for batch in done.asked] == [N, N - 1, N - 2]
    assert (done.trials, done.stop) == (3 * N - 3, Stop.EXHAUSTED)


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("size", [2, 4, 6])
def test_floating_follows_pudil(direction, size):
    def plain(loss):
        # Backward selection is forward selection of the features to drop.
        real = (lambda s: s) if direction == "forward" else (lambda s: ALL - s)
        cost, subset, best_at = lambda s: loss(real(s)), frozenset(), {}
        while len(real(subset)) != size:
            grown = min(additions(subset), key=cost)
            newcomer, subset = grown - subset, grown
            best_at[len(subset)] = min(best_at.get(len(subset), subset), subset, key=cost)
            while len(subset) > 2:
                back = min((each for each in removals(subset) if newcomer <= each), key=cost)
                if cost(back) >= min(cost(subset), cost(best_at[len(back)])):
                    break
                subset = best_at[len(back)] = back
        return real(best_at[len(subset)])

    for seed in SEEDS:
        assert run(Floating(direction=direction, size=size), rugged(seed)).found == plain(rugged(seed))


@pytest.mark.parametrize("direction", ["forward", "backward", "bidirectional"])
def test_best_first_keeps_a_short_queue_and_no_closed_list(direction):
    def plain(loss):
        best = ALL if direction == "backward" else frozenset()
        queue, stale = [best], 0
        while queue and stale < 3:
            parent, stale = queue.pop(0), stale + 1
            children = additions(parent) * (direction != "backward") + removals(parent) * (
                direction != "forward"
            )
            for child in children:
                queue = sorted([*queue, child], key=loss)[:3]
                gains = loss(best) - loss(child) > 0.02
                if gains if child > parent else (loss(child), len(child)) < (loss(best), len(best)):
                    best, stale = child, 0
        return best

    search = BestFirst(direction=direction, patience=3, tolerance=0.02)
    for seed in SEEDS:
        assert run(search, rugged(seed)).found == plain(rugged(seed))


@pytest.mark.parametrize("width", [1, 3, 70])
def test_beam_keeps_the_best_distinct_subsets(width):
    for seed in SEEDS:
        loss, beam, best = rugged(seed), [frozenset()], frozenset()
        done = run(Beam(width=width), loss)
        for batch in done.asked:
            assert batch == list(dict.fromkeys(child for parent in beam for child in additions(parent)))
            beam = sorted(batch, key=loss)[:width]
            assert (loss(beam[0]) >= loss(best)) == (batch is done.asked[-1])
            best = min(best, beam[0], key=loss)
        assert done.found == best


@settings(max_examples=100)
@given(spaces(), st.integers(0, 1000))
def test_complete_searches_find_the_optimum_ties_included(space, seed):
    done = run(Exhaustive(), rugged(seed, levels=3), space)
    assert done.found == optimum(rugged(seed, levels=3), space)
    assert len(set().union(*done.asked)) == done.trials
    for start in (None, "random"):
        done = run(BranchAndBound(start=start), uncovered(seed), space)
        assert (done.found, done.stop) == (optimum(uncovered(seed), space), Stop.EXHAUSTED)


def test_branch_and_bound_prunes():
    weights = np.random.default_rng(0).exponential(size=30)
    done = run(BranchAndBound(size=15), lambda subset: -weights[list(subset)].sum(), Space.of(30))
    assert done.found == set(np.argsort(weights)[15:])
    assert done.trials < 50_000  # There are 155 million subsets of this size.
    assert run(BranchAndBound(size=15), lambda subset: 0.0, Space.of(30)).found == set(range(15))


def test_exhaustive_counts_before_it_starts():
    Exhaustive(size=2, max_subsets=4950).check(Space.of(100))
    with pytest.raises(ValueError, match="4,950 subsets, past max_subsets=4,949"):
        Exhaustive(size=2, max_subsets=4949).check(Space.of(100))
    with pytest.raises(ValueError, match=r"about 10\^6021 subsets"):
        Exhaustive().check(Space.of(20_000))


def test_lvw_stops_after_fifty_rejections_in_a_row():
    for seed in SEEDS:
        loss = rugged(seed)
        done = run(RandomSearch(), loss, seed=seed)
        drawn = [subset for batch in done.asked for subset in batch]
        assert done.found == min(drawn, key=lambda subset: (loss(subset), len(subset)))
        assert (len(drawn) - 1 - drawn.index(done.found), done.stop) == (50, Stop.STALLED)


@pytest.mark.parametrize("tolerance", [0, 0.25])
def test_lvf_finds_a_smallest_subset_within_its_tolerance(tolerance):
    for seed in range(5):
        loss = uncovered(seed)
        done = run(RandomSearch(variant="lvf", draws=2000, tolerance=tolerance), loss)
        smallest = optimum(lambda subset, loss=loss: loss(subset) > loss(ALL) + tolerance, Space.of(N))
        assert len(done.found) == len(smallest)
        assert loss(done.found) <= loss(ALL) + tolerance
        assert all(len(subset) < N for batch in done.asked[1:] for subset in batch)
        assert all(len(subset) < len(smallest) for subset in done.asked[-1]) or done.found in done.asked[-1]


def test_ranker_keeps_the_top_of_its_ranking():
    ranking, loss = np.array([0.2, 0.9, 0.5, 0.5, 0.1, 0.7, 0.0, 0.3]), rugged(0)
    assert run(Ranker(size=3), loss, ranking=ranking).found == {1, 5, 2}
    assert run(Ranker(size=3, start=[6]), loss, ranking=ranking).found == {6, 1, 5}
    assert run(Ranker(size=3), loss, Space.of(N, include=[0], exclude=[1]), ranking=ranking).found == {
        0,
        5,
        2,
    }
    assert run(Ranker(threshold=0.5), loss, ranking=ranking).found == {1, 5}
    assert run(Ranker(threshold=2), loss, ranking=ranking).found == {1}
    prefixes = [frozenset([1, 5, 2, 3, 7, 0, 4, 6][:size]) for size in range(1, N + 1)]
    assert run(Ranker(), loss, ranking=ranking).found == min(prefixes, key=loss)
    assert run(Ranker(measure=None, size=4), loss).found == set(sorted(range(N), key=lambda f: loss({f}))[:4])


def test_hybrid_runs_the_wrapper_once_for_each_size():
    for seed in SEEDS:
        measure, accuracy, subset, judged = rugged(seed), rugged(seed + 100), frozenset(), []
        while additions(subset):
            grown = min(additions(subset), key=measure)
            if measure(grown) >= measure(subset) or accuracy(grown) >= accuracy(subset):
                break
            subset = grown
        done = run(
            Hybrid(), lambda s, judged=judged, a=accuracy: judged.append(s) or a(s), filter_loss=measure
        )
        assert done.found == subset
        assert [len(each) for each in judged] == list(range(1, len(judged) + 1))


@pytest.mark.parametrize("search", SEARCHES, ids=repr)
@settings(max_examples=40)
@given(spaces(), st.sampled_from([None, "random"]), st.none() | st.integers(1, 40), st.integers(0, 1000))
def test_every_answer_keeps_the_constraints_and_the_budget(search, space, start, trials, seed):
    search, loss = clone(search).set_params(start=start, trials=trials), rugged(seed)
    done = run(search, loss, space, seed)
    scored = [subset for batch in done.asked for subset in batch]
    assert all(
        subset and as_set(space.included) <= subset <= as_set(space.included | space.free)
        for subset in scored
    )
    assert space.min_genes <= len(done.found & as_set(space.free)) <= space.max_genes
    assert done.found in scored
    assert done.loss == loss(done.found)
    assert done.stop != Stop.RUNNING
    assert done.trials == len(scored) <= (trials or np.inf)
    assert run(search, loss, space, seed).asked == done.asked


@pytest.mark.parametrize("search", SEARCHES, ids=repr)
def test_failed_scores_and_no_time_still_give_an_answer(search):
    space = Space.of(N, min_features=3, max_features=4)
    assert len(run(search, lambda subset: np.nan, space).found) in (3, 4)
    done = run(clone(search).set_params(seconds=0), rugged(0), space)
    assert (done.stop, done.trials, len(done.found) in (3, 4)) == (Stop.TIME, 1, True)


def test_stopping_rules():
    def falling(subset):
        return 1 - len(subset) / N

    def plateau(subset):
        return float(len(subset) < 3)

    done = run(Forward(good_enough=0.5), falling)
    assert (len(done.found), done.stop) == (4, Stop.GOOD_ENOUGH)
    done = run(Forward(patience=1), plateau)
    assert (len(done.found), done.stop) == (1, Stop.STALLED)
    assert len(run(Forward(patience=2), plateau).found) == 3
    done = run(Forward(trials=N + 1), falling)  # The subsets of a step that was cut short still count.
    assert (done.found, done.stop) == ({0, 1}, Stop.TRIALS)
    assert run(Exhaustive(seconds=0.02), lambda subset: time.sleep(0.003) or 0.0).stop == Stop.TIME


@pytest.mark.parametrize("search", [Forward(size=2), Beam(size=2, width=2), BestFirst(size=2)], ids=repr)
def test_wide_steps_span_bounded_batches(search):
    done = search.new_run(Space.of(20_000), 0)
    steps, largest, losses = search.steps(done), 0, None
    with pytest.raises(StopIteration):  # noqa: PT012 - the loop ends with the generator
        while True:
            genes = steps.send(losses).genes
            largest, losses = max(largest, genes.size), -genes[:, [7, 19_990]].sum(axis=1, dtype=float)
    assert as_set(done.answer) == {7, 19_990}
    assert largest <= 2**22


@pytest.mark.parametrize(
    ("search", "message"),
    [
        (Forward(start="first"), "Unknown start"),
        (Forward(start=3), "start must be a list"),
        (Forward(start=[N]), "Each feature in start"),
        (Forward(start=[0]), "both start and exclude"),
        (Forward(start=[1, 2, 3], size=2), "only adds"),
        (Backward(start=[1], size=2), "only removes"),
        (Forward(size=N), "size must be"),
        (Forward(patience=0), "patience must be"),
        (Forward(trials=0), "trials must be"),
        (Forward(seconds=-1), "seconds must be"),
        (Forward(good_enough="high"), "good_enough must be"),
        (Floating(direction="up"), "Unknown direction"),
        (BestFirst(patience=None), "patience must be"),
        (Beam(width=0), "width must be"),
        (RandomSearch(variant="lv"), "Unknown variant"),
        (Ranker(size=2, threshold=0.1), "not both"),
        (Hybrid(filter=None), "needs a filter"),
    ],
)
def test_bad_options_are_refused_by_name(search, message):
    with pytest.raises(ValueError, match=message):
        search.check(Space.of(N, exclude=[0]))
