import numpy as np
import pandas as pd
import pytest

from jaxfs.data import screening
from jaxfs.data.copies import first_copy_of
from jaxfs.data.dataset import Dataset
from jaxfs.data.datasets import load_dataset
from jaxfs.data.row_order import order_columns
from jaxfs.data.sampling import sample_by_class

N = 200
rng = np.random.default_rng(0)
y = rng.permutation(N // 5).repeat(5) % 2
ROWS = np.arange(N)


def table(column, name="column"):
    noise = np.random.default_rng(1).normal(size=(N, 3))
    return Dataset.of(pd.DataFrame({name: column, **dict(enumerate(noise.T))}), y)


@pytest.mark.parametrize(
    ("column", "expected"),
    [(ROWS * 0 + 3.5, True), (ROWS * np.nan, True), (np.where(y, 1, np.nan), False), (ROWS == 7, False)],
)
def test_constant_columns(column, expected):
    assert screening.constant_columns(table(column)).tolist() == [expected, False, False, False]


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (ROWS + 1, True),
        (rng.permutation(3 * N)[:N], True),  # shuffled and sampled
        (rng.permutation(N) / 57.3 - 4, False),  # a dose
        (ROWS / 57.3 - 4, True),
        (ROWS // 7, True),  # a date of entry
        (ROWS // 50, False),  # a factor of a design
        (ROWS % 24, False),  # the hour of the day
        (ROWS % 50, True),  # a counter that starts again
        (ROWS + np.random.default_rng(1).normal(0, 2, N), True),  # entered a little late
        (np.random.default_rng(1).permutation(ROWS // 2), True),
        (np.random.default_rng(1).permutation(ROWS // 10), False),  # replicates
        (np.random.default_rng(1).permutation(ROWS) * 60 + 10**9, True),
        (rng.integers(1, 10**6, N).cumsum(), True),  # a sorted key with gaps
        (rng.integers(0, 10**6, N), False),  # a price
        (rng.integers(0, N, N), False),
        (np.where(ROWS == 5, np.nan, ROWS), True),
        (np.where(ROWS == 5, 4, ROWS), True),
        (np.where(ROWS % 4, ROWS, np.nan), True),
        (
            np.where(ROWS % 4, np.random.default_rng(1).permutation(N), np.nan),
            True,
        ),
        (ROWS * 0, False),
        (ROWS * np.nan, False),
        (np.sort(rng.normal(size=N)), False),
    ],
)
def test_row_numbers(column, expected):
    assert order_columns(table(column), ROWS).tolist() == [expected, False, False, False]


def is_row_number(column, labels, name="column", others=None):
    others = np.random.default_rng(1).normal(size=(len(column), 3)) if others is None else others
    dataset = Dataset.of(pd.DataFrame({name: column, **dict(enumerate(others.T))}), labels)
    return order_columns(dataset, np.arange(len(column)))[0]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("step", [1, 3, 7, 60, 3600, 86400])
def test_equal_steps_are_row_numbers_and_raise_no_warning(step):
    assert all(is_row_number(ROWS[:n_rows] * step, y[:n_rows]) for n_rows in range(50, N, 10))


MEASUREMENTS = {
    "bell": lambda rng: rng.normal(5e6, 1e6, 400),
    "skewed": lambda rng: rng.lognormal(14, 0.6, 400),
    "waits": lambda rng: rng.exponential(1e7, 400),
    "rounded": lambda rng: rng.normal(50, 12, 400),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("shape", "blur"),
    [(shape, blur) for shape in MEASUREMENTS for blur in (0, 0.3, 1, 30)],
)
def test_a_measurement_is_kept_in_any_order_and_unit(shape, blur, seed):
    rng = np.random.default_rng(seed)
    column = np.sort(MEASUREMENTS[shape](rng).round())
    labels = column + blur * rng.normal(0, column.std(), len(column)) > np.median(column)
    for order in slice(None), slice(None, None, -1), rng.permutation(len(column)):
        assert not any(is_row_number(column[order] * unit, labels[order]) for unit in (1, 1e-3))


def kept_rows(rng, n_rows, among, start=0):
    return start + np.sort(rng.choice(among, n_rows, replace=False))


KEYS = {
    "filtered": lambda rng: kept_rows(rng, N, 3 * N),
    "sparse": lambda rng: kept_rows(rng, N, 10**6),
    "a rate for each class": lambda rng: np.r_[kept_rows(rng, 120, 10**4), kept_rows(rng, 80, 10**6, 10**4)],
    "led by a year": lambda rng: np.concatenate(
        [kept_rows(rng, 40, 9999, year * 10**6) for year in range(5)]
    ),
    "falling": lambda rng: kept_rows(rng, N, 10**6)[::-1],
}
FILINGS = {
    "by class": ROWS >= 120,
    "by class, with corrections": (ROWS >= 120) ^ (ROWS % 47 == 9),
    "in batches": ROWS // 40 % 3,
    "by patient": y,
}


@pytest.mark.parametrize("filing", FILINGS)
@pytest.mark.parametrize("key", KEYS)
def test_a_key_with_gaps_does_not_leak_how_the_rows_were_filed(key, filing):
    assert all(is_row_number(KEYS[key](np.random.default_rng(seed)), FILINGS[filing]) for seed in range(3))


def test_a_sparse_key_is_known_by_its_name_in_any_order():
    key = np.random.default_rng(0).choice(10**6, N, replace=False)
    assert [is_row_number(key, y, name) for name in ("sampleID", "index", "paid")] == [True, True, False]
    assert not is_row_number(key[ROWS // 2], y, "site_id")


def screened(X, labels, keep=(), **rows):
    dataset = Dataset.of(X, labels, **rows)
    return screening.screen(dataset, np.ones(dataset.n_features, bool), dataset.frame.columns.isin(keep))


def assert_same_blocks(found, truth):
    assert pd.factorize(found)[0].tolist() == pd.factorize(truth)[0].tolist()


def test_a_sorted_column_that_is_evenly_spread_is_set_aside_unless_it_is_kept():
    X = pd.DataFrame(np.random.default_rng(0).random((N, 3)), columns=list("abc")).sort_values("a")
    assert screened(X, X.a > 0.5).set_aside.tolist() == [True, False, False]
    assert "keep" in screened(X, X.a > 0.5).notices[0]
    assert not screened(X, X.a > 0.5, keep=["a"]).notices


def test_shuffled_dates_are_set_aside_only_where_they_mark_batches():
    rng = np.random.default_rng(0)
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.sort(rng.integers(10**8, size=N)), unit="s")
    order = rng.permutation(N)
    assert is_row_number(dates[order], ROWS[order] >= 120)
    assert not is_row_number(dates[order], (rng.normal(ROWS, 50) > 100)[order])


def test_a_sparse_key_does_not_hide_copies():
    rng = np.random.default_rng(0)
    key, labels, rows = kept_rows(rng, N, 10**6), rng.integers(0, 2, 150), rng.permutation(N) % 150
    assert_same_blocks(screened(np.c_[key, rng.normal(size=(150, 3))[rows]], labels[rows]).related, rows)
    assert screened(np.c_[key, rng.integers(0, 15, (N, 3))], y).related is None  # a few coincide by chance


@pytest.mark.parametrize("jitter", [1e-9, 1e-3, 0.05])
@pytest.mark.parametrize(("n_cases", "n_rows"), [(100, 300), (30, 300), (170, 200), (1500, 4000)])
def test_near_copies_are_found_in_any_unit_beside_gaps_and_categories(n_cases, n_rows, jitter):
    rng = np.random.default_rng(0)
    case = rng.permutation(n_rows) % n_cases
    X = pd.DataFrame(rng.normal(size=(n_cases, 12))[case] + jitter * rng.normal(size=(n_rows, 12)))
    X = X * np.geomspace(1e-4, 1e6, 12)
    X[12], X[0] = rng.choice(["p", "q"], n_cases)[case], X[0].mask(case % 9 == 0)
    related = pd.Series(screened(X, rng.integers(2, size=n_cases)[case]).related)
    assert (related.groupby(case).nunique() == 1).mean() > 0.98
    assert related.nunique() > 0.8 * n_cases


INDEPENDENT = {
    "one column": lambda rng: rng.normal(size=(N, 1)),
    "a curve": lambda rng: rng.normal(size=(N, 1)) ** np.arange(1, 7),
    "heavy tails": lambda rng: rng.lognormal(0, 3, (N, 4)),
    "flags and a number": lambda rng: np.c_[rng.normal(size=N), rng.integers(2, size=(N, 8))],
    "one-hot and a number": lambda rng: np.c_[rng.normal(size=N), np.eye(30)[rng.integers(30, size=N)]],
    "counts": lambda rng: rng.poisson(rng.uniform(1, 300, 300), (N, 300)),
    "ages": lambda rng: rng.integers(18, 90, (N, 5)),
    "sparse": lambda rng: rng.exponential(size=(N, 60)) * (rng.random((N, 60)) < np.r_[1, [0.05] * 59]),
    "clusters": lambda rng: 10 * rng.normal(size=(6, 5))[rng.integers(6, size=N)] + rng.normal(size=(N, 5)),
}


@pytest.mark.parametrize("kind", INDEPENDENT)
def test_independent_rows_are_left_alone(kind):
    for seed in range(10):
        X = INDEPENDENT[kind](rng := np.random.default_rng(seed))
        for labels in X[:, 0] > np.median(X[:, 0]), rng.integers(2, size=N):
            order = np.argsort(labels, kind="stable")
            assert screened(X[order], labels[order]).notices == ()


@pytest.mark.parametrize("name", ["sonar", "ionosphere", "vehicle", "glass", "arrhythmia", "anneal", "colon"])
def test_public_tables_are_left_alone(name, data_folder):
    found = screened(*load_dataset(name))
    assert (found.notices, found.related) == ((), None)


def test_small_tight_classes_are_no_copies():
    rng = np.random.default_rng(0)
    assert (
        screened(rng.normal(size=(40, 9))[ROWS // 5] + 1e-3 * rng.normal(size=(N, 9)), ROWS // 5).related
        is None
    )


def test_a_table_of_ranks_has_no_row_numbers():
    ranks = np.random.default_rng(2).random((N, 6)).argsort(axis=0)
    assert not order_columns(Dataset.of(ranks, y), ROWS).any()


def test_row_names_have_a_level_for_nearly_every_row():
    assert screening.row_names(table([f"r{row % 195}" for row in ROWS]), ROWS)[0]
    assert not screening.row_names(table([f"r{row % 50}" for row in ROWS]), ROWS).any()


PATIENTS = np.random.default_rng(2).permutation(1000)[ROWS // 5]
NOISE = pd.DataFrame(np.random.default_rng(1).normal(size=(N, 3)), columns=list("abc"))


@pytest.mark.parametrize(
    ("name", "column", "is_id"),
    [
        ("who", PATIENTS, True),
        ("who", [f"P{each}" for each in PATIENTS], True),
        ("patient", ROWS * 7 % 40, True),  # by its name, though its rows differ in class
        ("visitID", ROWS * 7 % 150, True),
        ("city", [f"c{each}" for each in np.random.default_rng(3).integers(40, size=N)], False),
        ("site_id", pd.Categorical(np.where(ROWS < 30, np.nan, ROWS % 2)), False),  # gaps are not codes
        ("acid", np.random.default_rng(3).integers(20, size=N), False),
        (
            "age",
            20 * y + np.random.default_rng(3).integers(0, 20, N),
            False,
        ),  # it decides the class by a threshold
    ],
)
def test_repeated_ids(name, column, is_id):
    found = screened(NOISE.assign(**{name: column}), y)
    assert found.set_aside.tolist() == [False, False, False, is_id]
    if is_id:
        assert_same_blocks(found.related, np.asarray(column))
    assert screened(NOISE.assign(**{name: column}), y, keep=[name]).related is None


def test_a_placeholder_among_ids_joins_no_rows():
    found = screened(NOISE.assign(patient=np.where(ROWS < 60, 0, PATIENTS + 1)), y)
    assert_same_blocks(found.related, np.where(ROWS < 60, -ROWS, PATIENTS + 1))


def test_a_column_that_may_be_an_id_or_a_category_is_asked_about():
    rng = np.random.default_rng(0)
    shop = rng.integers(25, size=1000)
    X = pd.DataFrame(rng.normal(size=(1000, 3))).assign(shop=[f"s{each}" for each in shop])
    with pytest.raises(ValueError, match=r"'shop'.*groups.*keep"):
        screened(X, shop % 2)
    assert not screened(X, shop % 2, keep=["shop"]).notices
    assert screened(X, shop % 2, groups=shop).set_aside[-1]


@pytest.mark.parametrize(
    ("odd", "n_stray"),
    [
        (["sik", "wel", "sck"], 3),
        (["Sick "] * 3, 3),
        (["wwell"] * 2, 2),
        (["dead"] * 2, 0),
        (["sick2"] * 2, 0),
    ],
)
def test_stray_labels(odd, n_stray):
    labels = np.array([*odd, *np.where(y, "sick", "well")[len(odd) :]])
    assert screened(NOISE, labels).stray.tolist() == (n_stray > ROWS).tolist()


def test_copies_are_found_despite_gaps_and_signed_zeros():
    values = np.array([[0.0, np.nan, 1], [1, 2, 2], [-0.0, -np.nan, 3], [2, 1, 4], [1, 2, 5]])
    dataset = Dataset.of(values, [0, 1, 0, 1, 0])
    assert first_copy_of(dataset, np.array([True, True, False])).tolist() == [0, 1, 0, 3, 1]


def test_sampling_keeps_rare_classes_heavy_rows_and_each_class_total():
    labels = np.repeat([0, 1, 2], [5000, 800, 20])
    weights = np.where(np.arange(len(labels)) == 7, 1000.0, 1)
    dataset = Dataset.of(np.zeros((len(labels), 1)), labels, sample_weight=weights)
    sampled = sample_by_class(dataset, 220, np.random.default_rng(0))
    assert np.bincount(labels[sampled > 0]).tolist() == [100, 100, 20]
    np.testing.assert_allclose(np.bincount(labels, sampled), [5999, 800, 20])
    assert sampled[7] == pytest.approx(1000, rel=0.2)


@pytest.mark.parametrize(
    ("common", "rare"),
    [
        ("Stage II", "Stage III"),
        ("Stage IIIA", "Stage IIIB"),
        ("Hepatitis B", "Hepatitis C"),
        ("typical", "atypical"),
    ],
)
def test_a_rare_class_with_a_similar_name_is_no_slip(common, rare):
    assert not screened(NOISE, np.where(ROWS < 3, rare, np.where(y, common, "other"))).stray.any()


def test_a_few_patients_are_ids_if_each_keeps_to_one_class():
    patients = NOISE.assign(patient_id=[f"P{row // 25}" for row in ROWS])
    assert_same_blocks(screened(patients, ROWS // 25 % 2).related, ROWS // 25)
    assert screened(patients, y).related is None


def test_exact_copies_make_no_column_an_id():
    rows = np.r_[ROWS, ROWS[:40]]
    assert not screened(NOISE.iloc[rows], (NOISE.a > 0).to_numpy()[rows]).notices


@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("column", lambda dates: dates.strftime("%Y%m%d").astype(int)),
        ("column", lambda dates: dates.as_unit("ms").astype("int64")),
        ("column", lambda dates: dates.strftime("%Y-%m")),
        ("entry_date", lambda dates: dates.to_julian_date()),
        ("id", lambda dates: dates.to_julian_date() / 7),
    ],
)
def test_shuffled_times_of_entry_are_known_however_they_are_spelt(name, spell):
    rng = np.random.default_rng(0)
    dates = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.uniform(0, 240, N), unit="D")
    assert is_row_number(spell(dates), dates.month > 4, name)
