import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy

from jaxfs.data.dataset import Dataset
from jaxfs.data.discretisation import discretise


def cut_points(values, codes):
    """The midpoints between neighbouring bins of one numeric column."""
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    below = np.flatnonzero(np.diff(codes[order]))
    return values[order[below]] / 2 + values[order[below + 1]] / 2


def recursive_cuts(x, y):
    def bits(labels):
        return entropy(np.bincount(labels), base=2)

    distinct = np.unique(x)
    candidates = (distinct[1:] + distinct[:-1]) / 2
    if not len(candidates):
        return []
    costs = [sum(side.mean() * bits(y[side]) for side in (x <= cut, x > cut)) for cut in candidates]
    cut = candidates[np.argmin(np.round(costs, 10))]
    low, high = x <= cut, x > cut
    whole, left, right = (len(set(labels)) * bits(labels) for labels in (y, y[low], y[high]))
    price = np.log2(len(candidates)) + np.log2(3 ** len(set(y)) - 2) - (whole - left - right)
    if bits(y) - min(costs) <= max(price / len(y), 1e-10):
        return []
    return [*recursive_cuts(x[low], y[low]), cut, *recursive_cuts(x[high], y[high])]


@given(seed=st.integers(0, 10_000))
def test_cuts_equal_a_plain_recursion_on_repeated_rows(seed):
    rng = np.random.default_rng(seed)
    y, weights = rng.integers(3, size=60), rng.integers(1, 4, size=60)
    x = np.round(3 * y + rng.normal(size=60) * rng.uniform(0.5, 4))
    x[rng.random(60) < 0.1] = np.nan
    codes, n_codes = discretise(Dataset.of(x[:, None], y, sample_weight=weights), 1)
    known = ~np.isnan(x)
    cuts = recursive_cuts(np.repeat(x[known], weights[known]), np.repeat(y[known], weights[known]))
    assert cut_points(x, codes[0]).tolist() == cuts
    assert n_codes.tolist() == [len(cuts) + 2]
    assert codes[0].tolist() == np.where(known, np.searchsorted(cuts, x), len(cuts) + 1).tolist()


def test_neighbouring_floats_and_huge_ones_are_told_apart():
    y = np.arange(40) % 2
    X = np.column_stack([np.where(y, np.nextafter(1, 2), 1), np.where(y, 1.7e308, 1.6e308)])
    assert (discretise(Dataset.of(X, y), 1).codes == y).all()
