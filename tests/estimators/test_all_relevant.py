import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks

import jaxfs
from jaxfs import AllRelevantSelector
from jaxfs.data.sparse_dataset import encode_sparse


def fit(X, y, groups=None, sample_weight=None, **options):
    return AllRelevantSelector(**{"fdr": 0.05, "random_state": 0} | options).fit(X, y, groups, sample_weight)


def best(selector, count):
    """The best features, which must all be selected. Chance may add others."""
    table = selector.result_.table.head(count)
    assert table["relevant"].all()
    return set(table.index)


@pytest.fixture(scope="module")
def mixed():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 12))).add_prefix("x")
    X["colour"], X["town"] = (pd.Categorical(rng.integers(n, size=400)) for n in (12, 80))
    X["gappy"] = X.pop("x11").mask(rng.random(400) < 0.3)
    y = (
        X["x0"]
        + X["x1"] ** 2
        + 2 * X["x2"] * X["x3"]
        + 2 * (X["colour"].cat.codes % 2)
        + 2 * X["gappy"].isna()
    )
    return X.assign(proxy=X["x0"] + 0.8 * rng.normal(size=400), flat=1.0, row=np.arange(400)), y


@parametrize_with_checks(
    [AllRelevantSelector(0.5, random_state=0)],
    expected_failed_checks=lambda _: dict.fromkeys(
        [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")],
        "A heavy row is still one observation.",
    ),
)
@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:No features were selected")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_finds_every_kind_of_signal_in_a_mixed_table(mixed):
    selector = fit(*mixed)
    assert best(selector, 7) == {"x0", "x1", "x2", "x3", "colour", "gappy", "proxy"}
    table, notices = selector.result_.table, " ".join(selector.result_.notices)
    assert table.loc[["flat", "row"], "q_value"].tolist() == [1, 1]
    assert table.loc[["flat", "row"], "cluster"].isna().all()
    assert "'flat'" in notices
    assert "'row'" in notices
    assert table.loc["x1", "frequency"] > 0.8 > 0.2 > table.loc["town", "frequency"]
    assert (selector.support_ == (selector.q_values_ <= 0.05)).all()
    kept = pickle.loads(pickle.dumps(selector)).set_output(transform="pandas").transform(mixed[0])
    pd.testing.assert_frame_equal(kept, mixed[0].loc[:, selector.support_])


def test_threads_memory_units_and_the_rate_change_no_q_value(mixed):
    X, y = mixed
    expected = fit(X, y, n_jobs=1).result_
    with jaxfs.memory_budget("40MB"):
        other = fit(X, 1e9 * y - 5, n_jobs=3, fdr=0.2).result_
    assert (other.scores == expected.scores).all()
    assert (other.q_values == expected.q_values).all()
    assert (fit(X, y, random_state=1).result_.scores != expected.scores).any()


def test_finds_three_columns_that_matter_only_all_together():
    X = np.random.default_rng(0).integers(2, size=(600, 7))
    selector = fit(X, X[:, :3].sum(axis=1) % 2)
    assert best(selector, 3) == {"x0", "x1", "x2"}
    assert not selector.result_.shows_alone[:3].any()


def test_a_block_of_copies_is_found_as_one_cluster():
    rng = np.random.default_rng(0)
    signal = rng.normal(size=150)
    X = np.hstack([rng.normal(size=(150, 30)), signal[:, None] + 0.25 * rng.normal(size=(150, 100))])
    result = fit(X, signal + rng.normal(size=150) > 0).result_
    assert result.found[0].tolist() == list(range(30, 130))
    assert "'x30', 'x31'" in str(result)
    assert "and 92 more" in str(result)


def test_a_low_rate_can_still_find_a_lone_feature():
    X = np.random.default_rng(0).normal(size=(60, 3))
    assert fit(X, np.digitize(X[:, 1], [-0.5, 0.5]), fdr=0.01).get_support(indices=True).tolist() == [1]


def test_noise_at_the_level_of_groups_is_seldom_listed_unless_the_groups_are_ignored():
    groups, n_wrong = np.repeat(np.arange(16), np.arange(16) % 5 + 3), np.zeros(2, int)
    for rng in np.random.default_rng(0).spawn(20):
        X = rng.normal(size=(16, 8))[groups] + 0.5 * rng.normal(size=(len(groups), 8))
        y = rng.normal(size=16)[groups]
        n_wrong += [fit(X, y, each, fdr=0.1, screen=False).support_.any() for each in (groups, None)]
    assert n_wrong[0] <= 4
    assert n_wrong[1] >= 16


def test_weights_decide_which_rows_count():
    rng = np.random.default_rng(0)
    X, is_heavy = rng.normal(size=(400, 6)), np.arange(400) % 2 == 0
    y = np.where(is_heavy, X[:, 0], X[:, 1])
    q_values = fit(X, y, sample_weight=np.where(is_heavy, 1, 1e-3)).q_values_
    assert q_values[0] <= 0.05
    assert q_values[1] > 0.2
    without = fit(X[is_heavy], y[is_heavy]).result_.scores
    assert (fit(X, y, sample_weight=4.0 * is_heavy).result_.scores == without).all()


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_class_of_almost_no_weight_is_still_told_apart():
    X = np.random.default_rng(0).normal(size=(100, 5))
    assert best(fit(X, X[:, 0] > 0, sample_weight=np.where(X[:, 0] > 0, 1e-9, 1)), 1) == {"x0"}


def test_a_large_sparse_table_is_tested_whole_and_stays_sparse(monkeypatch):
    monkeypatch.setattr("jaxfs.data.limits.DENSE_CELLS", 1)
    monkeypatch.setattr("jaxfs.data.limits.SHORTLIST_COLUMNS", (100, 100))
    rng = np.random.default_rng(0)
    y = rng.random(300) < 0.3
    words = rng.random((300, 3)) < 0.02 + 0.3 * y[:, None]
    X = sparse.hstack([sparse.random_array((300, 2000), density=0.02, rng=rng), words], "csr")
    assert isinstance(encode_sparse(X, y).values, sparse.csc_array)
    selector = fit(X, y)
    assert best(selector, 3) == {"x2000", "x2001", "x2002"}
    assert selector.support_.sum() <= 4
    assert (selector.transform(X) != X[:, selector.support_]).nnz == 0


@pytest.mark.filterwarnings("ignore:No features were selected")
@pytest.mark.parametrize(
    "convert",
    [np.array, np.ndarray.tolist, pd.DataFrame, lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0))],
)
def test_an_empty_list_is_explained_and_transforms_to_no_columns(convert):
    X = convert(np.random.default_rng(1).normal(size=(40, 4)))
    selector = fit(X, np.arange(40) % 2)
    assert selector.transform(X).shape == (40, 0)
    assert "Found none of 4" in str(selector.result_)
    assert "too weak to see in 40 rows" in selector.result_.explanation


def test_excluded_columns_are_not_tested(mixed):
    result = fit(*mixed, exclude=["x1"], keep=["row"]).result_
    assert result.table["cluster"].isna()[["x1", "row"]].tolist() == [True, False]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fdr": 5}, "fdr must be"),
        ({"fdr": 0}, "fdr must be"),
        ({"screen": "no"}, "screen must be"),
        ({"exclude": [0, 1]}, "No column is left"),
        ({"groups": np.zeros(20)}, "one group"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        fit(np.random.default_rng(0).normal(size=(20, 2)), np.arange(20) % 2, **options)
