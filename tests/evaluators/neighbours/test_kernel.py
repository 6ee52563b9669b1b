"""One conformance suite for every back end, against a float64 brute force."""

from contextlib import nullcontext
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxfs.evaluators.neighbours.cpu import CpuKernel
from jaxfs.evaluators.neighbours.device import DeviceKernel, choose_backend, hopper_is_available
from jaxfs.evaluators.neighbours.scaled_fold import Kind, Rows, make_scaled_fold

BACKENDS = ["cpu", "xla", "hopper"]
predict_on_device = jax.jit(DeviceKernel.predict)


class Case:
    """Rows whose first ``n_train`` are the training rows. With blocks, every row both trains and is a query."""

    def __init__(
        self, values, labels, n_train=None, *, kinds=None, to_missing=None, weights=None, blocks=None
    ):
        self.values, self.labels, self.blocks = np.asarray(values, float), np.asarray(labels), blocks
        self.kinds = np.zeros(self.values.shape[1], int) if kinds is None else np.asarray(kinds)
        self.to_missing = np.zeros((len(labels), 0)) if to_missing is None else to_missing
        self.weights = np.ones(len(labels)) if weights is None else weights
        self.train, self.query = slice(n_train), slice(n_train, None)
        self.n_classes = self.labels.max() + 1

    def scaled_fold(self):
        sides = (
            Rows(self.values[rows], self.to_missing[rows], self.blocks) for rows in (self.train, self.query)
        )
        names = [f"x{index}" for index in range(len(self.kinds))]
        return make_scaled_fold(
            *sides, self.labels[self.train], self.weights[self.train], self.n_classes, self.kinds, names
        )

    def distances(self, mask):
        total = np.zeros((len(self.values[self.query]), len(self.values[self.train])))
        for feature in np.flatnonzero(mask):
            x, t = self.values[self.query, feature, None], self.values[self.train, feature]
            if self.kinds[feature] == Kind.NOMINAL:
                total += x != t
            elif self.kinds[feature] == Kind.INCOMPLETE:
                x_to_missing, t_to_missing = (
                    self.to_missing[self.query, feature, None],
                    self.to_missing[self.train, feature],
                )
                total += np.where(np.isnan(x), t_to_missing, np.where(np.isnan(t), x_to_missing, x - t)) ** 2
            else:
                total += (x - t) ** 2
        if self.blocks is not None:
            total[self.blocks[:, None] == self.blocks] = np.inf
        return total

    def votes(self, mask, k=1, tolerance=0.0):
        distances = self.distances(mask)
        kth = np.sort(distances, axis=1)[:, min(k, distances.shape[1]) - 1, None]
        voting = (distances <= kth * (1 + tolerance)) & np.isfinite(distances)
        return (voting * self.weights[self.train]) @ np.eye(self.n_classes)[self.labels[self.train]]

    def expected(self, masks, k=1, tolerance=0.0):
        return np.array([self.votes(mask, k, tolerance).argmax(axis=1) for mask in masks])


def running(backend):
    if backend != "hopper" or hopper_is_available():
        return nullcontext()
    if jax.__version_info__ < (0, 12):
        pytest.skip("hopper needs a Hopper GPU, or the interpreter of JAX 0.12")
    from jax.experimental.pallas.mosaic_gpu import InterpretGPUParams, force_gpu_interpret_mode

    return force_gpu_interpret_mode(InterpretGPUParams(detect_races=True))


def predict(backend, case, masks, k=1):
    masks = np.asarray(masks, bool)
    if backend == "cpu":
        return CpuKernel(case.scaled_fold(), k, n_threads=2).predict(masks)
    with running(backend):
        kernel = DeviceKernel.of([case.scaled_fold()], k, backend)
        assert kernel.backend == backend
        predictions = predict_on_device(kernel, masks[None], np.ones((1, len(masks)), bool))
        return np.asarray(predictions)[0, :, : len(case.values[case.query])]


def some_masks(rng, n_features):
    """The empty mask, the first feature alone, all features, and random ones."""
    return np.vstack([np.arange(n_features) < [[0], [1], [n_features]], rng.random((2, n_features)) < 0.5])


# Most cases have this shape, so that they share a compilation. It is not a multiple of any tile.
N_TRAIN, N_ROWS, N_FEATURES = 101, 160, 7


def labelled(rng, values, **options):
    return Case(values, rng.integers(0, 3, len(values)), None if "blocks" in options else N_TRAIN, **options)


def integers(rng, high):
    return rng.integers(0, high, (N_ROWS, N_FEATURES)).astype(float)


def mixed(rng, far, n_levels=3):
    values, kinds = integers(rng, 6), np.array([2, 1, 0, 1, 2, 0, 1])
    values[:, 1], values[:, 3] = rng.integers(0, n_levels, N_ROWS), rng.integers(0, 2, N_ROWS)
    values[(rng.random(values.shape) < 0.2) & ((kinds == 2) | far & (kinds == 1))] = np.nan
    to_missing = (
        np.where(np.isnan(values), 5, np.maximum(values, 5 - values)) if far else ~np.isnan(values) * 3.0
    )
    return labelled(rng, values, kinds=kinds, to_missing=to_missing)


def with_code(rng, values):
    values[rng.random(N_ROWS) < 0.1, 0] = -9999
    return values


EXACT_CASES = {
    "bytes": lambda rng: labelled(rng, integers(rng, 256)),
    "heavy ties": lambda rng: labelled(rng, integers(rng, 2)),
    "duplicates with conflicting labels": lambda rng: labelled(
        rng, integers(rng, 50)[rng.integers(0, 9, N_ROWS)]
    ),
    "wider than float16": lambda rng: labelled(rng, integers(rng, 9) + 9001 * integers(rng, 3)[:, :1]),
    "offset by 1e9": lambda rng: labelled(rng, integers(rng, 20) + np.eye(N_FEATURES)[0] * 1e9),
    "a -9999 code": lambda rng: labelled(rng, with_code(rng, integers(rng, 20))),
    "weights": lambda rng: labelled(rng, integers(rng, 3), weights=rng.integers(1, 9, N_ROWS) / 4),
    "missing equals missing": lambda rng: mixed(rng, far=False),
    "missing is far": lambda rng: mixed(rng, far=True),
    "many levels": lambda rng: mixed(rng, far=False, n_levels=60),
    "leave one out": lambda rng: labelled(rng, integers(rng, 3), blocks=np.arange(N_ROWS)),
    "leave a group out": lambda rng: labelled(rng, integers(rng, 3), blocks=rng.integers(0, 4, N_ROWS)),
    "one feature": lambda rng: labelled(rng, integers(rng, 30)[:, :1]),
    "levels": lambda rng: labelled(rng, integers(rng, 4), kinds=[1, 1, 0, 1, 1, 0, 1]),
    "just exact": lambda rng: labelled(rng, integers(rng, 5) + 700 * (integers(rng, 3) - 1)),
    "two rows": lambda rng: Case([[0], [2], [1], [3]], [1, 0, 0, 0], 2),
}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", EXACT_CASES)
def test_whole_numbers_and_levels_equal_the_brute_force(name, backend):
    rng = np.random.default_rng(0)
    case = EXACT_CASES[name](rng)
    masks = some_masks(rng, len(case.kinds))
    np.testing.assert_array_equal(predict(backend, case, masks), case.expected(masks))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("name", "k"),
    [
        ("bytes", 5),
        ("heavy ties", 5),
        ("weights", 5),
        ("levels", 4),
        ("missing is far", 2),
        ("leave a group out", 150),
        ("two rows", 5),
    ],
)
def test_rows_tied_with_the_kth_vote(name, k, backend):
    rng = np.random.default_rng(1)
    case = EXACT_CASES[name](rng)
    masks = some_masks(rng, len(case.kinds))
    np.testing.assert_array_equal(predict(backend, case, masks, k), case.expected(masks, k))


FLOAT_COLUMNS = {
    "normal": lambda rng: rng.normal(size=N_ROWS),
    "offset by 1e9": lambda rng: rng.normal(size=N_ROWS) + 1e9,
    "a -9999 code": lambda rng: np.where(rng.random(N_ROWS) < 0.6, -9999, rng.normal(size=N_ROWS)),
    "bursts of timestamps": lambda rng: 1.7e9 + 3e7 * rng.integers(0, 4, N_ROWS) + rng.random(N_ROWS),
    "p-values": lambda rng: np.where(
        rng.random(N_ROWS) < 0.3, 10 ** rng.uniform(-25, -15, N_ROWS), rng.random(N_ROWS)
    ),
    "huge": lambda rng: rng.normal(size=N_ROWS) * 1e20,
    "tiny": lambda rng: rng.normal(size=N_ROWS) * 1e-20,
}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", FLOAT_COLUMNS)
def test_an_awkward_column_is_resolved_and_blurs_no_other(name, backend):
    rng = np.random.default_rng(2)
    values = rng.normal(size=(N_ROWS, N_FEATURES))
    values[:, 0] = FLOAT_COLUMNS[name](rng)
    case, masks = labelled(rng, values), some_masks(rng, N_FEATURES)
    masks[-2:, 0] = False
    np.testing.assert_array_equal(predict(backend, case, masks), case.expected(masks))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("kind", [Kind.NUMERIC, Kind.NOMINAL])
def test_a_value_equally_far_from_all_rows_makes_no_ties(kind, backend):
    rng = np.random.default_rng(12)
    values, masks = rng.normal(size=(N_ROWS, N_FEATURES)) / 1000, some_masks(rng, N_FEATURES)
    values[:, 1] = np.where(np.arange(N_ROWS) < N_TRAIN, 0, -9999)
    case = labelled(rng, values, kinds=[0, kind, 0, 0, 0, 0, 0])
    masks[:, 1] = False
    expected = case.expected(masks)
    masks[:, 1] = True
    np.testing.assert_array_equal(predict(backend, case, masks), expected)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("step", "offset"), [(0.1, 0), (1 / 3, 1000.7), (1e-30, 0), (1e150 / 7, 0)])
def test_ties_on_paper_stay_ties(step, offset, backend):
    rng = np.random.default_rng(3)
    whole, masks = labelled(rng, integers(rng, 5)), some_masks(rng, N_FEATURES)
    stepped = Case(whole.values * step + offset, whole.labels, N_TRAIN)
    np.testing.assert_array_equal(predict(backend, stepped, masks), whole.expected(masks))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("n_train", "n_queries", "n_features"), [(3000, 120, 2), (450, 50, 204), (150, 128, 300)]
)
@pytest.mark.slow
def test_large_float_tables_keep_the_contract(n_train, n_queries, n_features, backend):
    rng = np.random.default_rng(4)
    n_rows = n_train + n_queries
    case = Case(rng.normal(size=(n_rows, n_features)), rng.integers(0, 10, n_rows), n_train)
    masks = some_masks(rng, n_features)[1:4]
    wrong = predict(backend, case, masks) != case.expected(masks)
    assert wrong.mean() <= 0.001
    for mask, query in np.argwhere(wrong):
        nearest, next_nearest = np.sort(case.distances(masks[mask])[query])[:2]
        assert next_nearest <= nearest * (1 + 1e-4)


@pytest.mark.parametrize("backend", ["xla", "hopper"])
@pytest.mark.parametrize("high", [5, 5000])
@pytest.mark.slow
def test_k_nearest_on_a_table_too_tall_to_stay_in_shared_memory(high, backend):
    rng = np.random.default_rng(14)
    values = rng.integers(0, high, (2200, 3)) // [1, 2, 3]
    case = Case(values, values[:, 0] * 3 // high ^ (rng.random(2200) < 0.3), 2140)
    masks = some_masks(rng, 3)[1:3]
    np.testing.assert_array_equal(predict(backend, case, masks, 5), case.expected(masks, 5))


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_mask_predicts_the_same_in_any_batch(backend):
    rng = np.random.default_rng(5)
    case, masks = (
        labelled(rng, integers(rng, 4) * 0.3 + rng.normal(size=(N_ROWS, N_FEATURES)) * 2e-7),
        rng.random((19, N_FEATURES)) < 0.5,
    )
    together = predict(backend, case, masks)
    np.testing.assert_array_equal(predict(backend, case, masks[:-6:-1]), together[:-6:-1])
    np.testing.assert_array_equal(predict(backend, case, masks[7:8]), together[7:8])


@pytest.mark.parametrize("backend", ["xla", "hopper"])
def test_stacked_folds_of_unequal_size_skip_masks_that_are_not_live(backend):
    rng = np.random.default_rng(6)
    cases = [labelled(rng, integers(rng, 4)), Case(integers(rng, 900)[:70] / 7, rng.integers(0, 3, 70), 30)]
    masks, live = rng.random((2, 4, N_FEATURES)) < 0.6, np.array([[0, 1, 0, 1], [1, 1, 0, 0]], bool)
    with running(backend):
        predictions = np.asarray(
            predict_on_device(
                DeviceKernel.of([each.scaled_fold() for each in cases], 1, backend), masks, live
            )
        )
    for index, case in enumerate(cases):
        expected = case.expected(masks[index, live[index]], tolerance=1e-12)
        np.testing.assert_array_equal(predictions[index, live[index], : expected.shape[1]], expected)


@pytest.mark.parametrize("backend", ["cpu", "xla"])
def test_hundreds_of_classes(backend):
    rng = np.random.default_rng(7)
    case, masks = Case(rng.integers(0, 4, (500, 5)), rng.integers(0, 200, 500), 400), some_masks(rng, 5)
    np.testing.assert_array_equal(predict(backend, case, masks), case.expected(masks))


def test_only_small_whole_numbers_and_levels_count_as_exact():
    rng = np.random.default_rng(0)
    exact = {
        name
        for name, make in EXACT_CASES.items()
        if DeviceKernel.of([make(rng).scaled_fold()], 1, "xla").exact
    }
    assert set(EXACT_CASES) - exact == {
        "wider than float16",
        "a -9999 code",
        "missing equals missing",
        "missing is far",
        "many levels",
    }


def test_small_tiles_change_nothing():
    rng = np.random.default_rng(8)
    case, masks = EXACT_CASES["leave one out"](rng), some_masks(rng, N_FEATURES)
    kernel = DeviceKernel.of([case.scaled_fold()], 1, "xla")
    cramped = DeviceKernel(**vars(kernel) | {"tile_size": 5000})
    predictions = predict_on_device(cramped, masks[None], np.ones((1, len(masks)), bool))
    np.testing.assert_array_equal(predictions[0, :, :N_ROWS], case.expected(masks))


@given(
    st.integers(0, 2**32 - 1), st.integers(1, 90), st.integers(1, 70), st.integers(1, 9), st.integers(1, 7)
)
def test_cpu_vote_shares_equal_the_brute_force_at_any_size(seed, n_train, n_queries, n_features, k):
    rng, n_rows = np.random.default_rng(seed), n_train + n_queries
    values, labels = rng.integers(0, rng.integers(2, 30), (n_rows, n_features)), rng.integers(0, 5, n_rows)
    case = Case(
        values, labels, n_train, kinds=rng.integers(0, 2, n_features), weights=rng.integers(1, 4, n_rows)
    )
    masks = some_masks(rng, n_features)
    votes = np.array([case.votes(mask, k) for mask in masks])
    kernel = CpuKernel(case.scaled_fold(), k, n_threads=2)
    shares = kernel.probabilities(masks)
    np.testing.assert_array_equal(kernel.predict(masks), votes.argmax(axis=2))
    np.testing.assert_allclose(shares, votes / votes.sum(axis=2, keepdims=True), atol=1e-12)


@pytest.mark.parametrize("high", [4, 1000])
@pytest.mark.parametrize("k", [2, 5])
def test_cpu_k_nearest_on_a_tall_table(k, high):
    rng = np.random.default_rng(13)
    values = rng.integers(0, high, (1601, 4))
    case, masks = Case(values, values[:, 0] * 3 // high ^ (rng.random(1601) < 0.3), 1531), some_masks(rng, 4)
    votes, kernel = (
        np.array([case.votes(mask, k) for mask in masks]),
        CpuKernel(case.scaled_fold(), k, n_threads=2),
    )
    np.testing.assert_allclose(kernel.probabilities(masks), votes / votes.sum(axis=2, keepdims=True))
    np.testing.assert_array_equal(kernel.predict(masks), votes.argmax(axis=2))


def test_magnitudes_that_float32_cannot_hold_together_are_refused():
    rng = np.random.default_rng(9)
    values = rng.normal(size=(N_ROWS, 2))
    values[3, 1] = 3.4e38
    with pytest.raises(ValueError, match=r"'x1' holds a value so extreme .* scale='robust'"):
        labelled(rng, values).scaled_fold()


@pytest.mark.parametrize(("backend", "platform"), [("xla", "cuda"), ("xla", "tpu"), ("hopper", "cuda")])
@pytest.mark.parametrize(("n_train", "n_features", "k"), [(400, 36, 1), (400, 300, 5), (9000, 64, 1)])
@pytest.mark.slow
def test_lowers_for_accelerators(backend, platform, n_train, n_features, k):
    if backend == "hopper" and jax.__version_info__ < (0, 11, 2):
        pytest.skip("hopper needs JAX 0.11.2")
    rng = np.random.default_rng(10)
    case = Case(
        rng.normal(size=(n_train, n_features)), rng.integers(0, 6, n_train), blocks=np.arange(n_train)
    )
    kernel, masks = DeviceKernel.of([case.scaled_fold()], k, backend), np.ones((1, 50, n_features), bool)
    text = (
        predict_on_device.trace(kernel, masks, masks[..., 0]).lower(lowering_platforms=(platform,)).as_text()
    )
    assert ("custom_call @mosaic_gpu" in text) == (backend == "hopper")
    assert "f64" not in text.replace("mosaic_gpu", "\0").split("\0")[0]
    assert all("HIGHEST" in line for line in text.splitlines() if "stablehlo.dot_general" in line)


@pytest.mark.skipif(jax.__version_info__ < (0, 11, 2), reason="hopper needs JAX 0.11.2")
@pytest.mark.parametrize("n_features", [36, 300])
@pytest.mark.slow
def test_hopper_lowers_with_64_bit_types(n_features, enable_x64):
    rng = np.random.default_rng(10)
    case = Case(rng.normal(size=(400, n_features)), rng.integers(0, 6, 400), blocks=np.arange(400))
    with enable_x64(True):
        kernel, masks = DeviceKernel.of([case.scaled_fold()], 5, "hopper"), np.ones((1, 50, n_features), bool)
        lowered = predict_on_device.trace(kernel, masks, masks[..., 0]).lower(lowering_platforms=("cuda",))
    assert "custom_call @mosaic_gpu" in lowered.as_text()


def test_xla_stands_in_where_hopper_does_not_apply():
    rng = np.random.default_rng(11)
    too_wide = Case(rng.normal(size=(20, 3000)), np.arange(20) % 2, 10)
    assert DeviceKernel.of([too_wide.scaled_fold()], 1, "hopper").backend == "xla"
    assert choose_backend("hopper") == ("hopper" if hopper_is_available() else "xla")


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        ((0, 7, 2), "xla"),
        ((0, 11, 0), "xla"),
        ((0, 11, 1), "xla"),
        ((0, 11, 2), "hopper"),
        ((0, 12, 0), "hopper"),
    ],
)
def test_a_hopper_gpu_needs_a_recent_jax(version, expected, monkeypatch):
    monkeypatch.setattr(jax, "local_devices", lambda: [SimpleNamespace(compute_capability="9.0")])
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(jax, "__version_info__", version)
    assert choose_backend("auto") == expected
    refusal = pytest.raises(ValueError, match=r"needs JAX 0\.11\.2 .* backend='xla'")
    with refusal if expected == "xla" else nullcontext():
        assert choose_backend("hopper") == "hopper"
