"""A large sparse table is searched through a shortlist, and the result speaks of all its columns."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jaxfs
from jaxfs.cli.main import main
from jaxfs.data import limits
from jaxfs.data.copies import first_copy_of
from jaxfs.data.sparse_columns import from_matrix
from jaxfs.data.sparse_dataset import SparseDataset, encode_sparse

N_ROWS, N_COLUMNS, SHORTLIST = 300, 400, 12
PLANTED = [37, 210, 399]
rng = np.random.default_rng(0)
y = np.arange(N_ROWS) % 2
DENSE = rng.poisson(0.04, (N_ROWS, N_COLUMNS)).astype(float)
DENSE[:, PLANTED] = rng.poisson(np.where(y[:, None] == [1, 0, 1], 0.9, 0.03))
X = sparse.csr_array(DENSE)
FRAME = from_matrix(X.tocsc(), [f"w{index}" for index in range(N_COLUMNS)])


@pytest.fixture(autouse=True)
def small_shortlists(monkeypatch):
    monkeypatch.setattr(limits, "DENSE_CELLS", 1)
    monkeypatch.setattr(limits, "SHORTLIST_COLUMNS", (SHORTLIST, SHORTLIST))


def selector(search=None, **options):
    return jaxfs.FeatureSelector(search or jaxfs.Forward(size=3), "naive_bayes", random_state=0, **options)


def chosen(fitted):
    return fitted.get_support(indices=True).tolist()


@pytest.mark.parametrize(
    "table", [X, sparse.coo_matrix(X.astype(np.int8)), FRAME], ids=["csr", "coo", "frame"]
)
def test_the_result_is_that_of_the_dense_table_where_the_shortlist_holds_its_answer(table, tmp_path):
    fitted, dense = (selector("forward", max_features=3).fit(each, y) for each in (table, DENSE))
    assert chosen(fitted) == chosen(dense) == PLANTED
    assert f"shortlist of {SHORTLIST} of its {N_COLUMNS} columns" in fitted.result_.notices[0]
    fitted.result_.save(tmp_path / "result.json")
    result = jaxfs.load_result(tmp_path / "result.json")
    assert result.trade_off["score"].tolist() == dense.result_.trade_off["score"].tolist()
    assert [int(name[1:]) for name in result.trade_off["features"][3]] == PLANTED
    assert chosen(fitted.switch_to(2)) == chosen(dense.switch_to(2))
    kept = fitted.transform(table)
    assert sparse.issparse(kept)
    np.testing.assert_array_equal(kept.toarray(), dense.transform(DENSE))


@pytest.mark.slow
@pytest.mark.parametrize("target", [y, DENSE[:, PLANTED] @ [1, -1, 1] + rng.normal(0, 0.1, N_ROWS)])
def test_the_default_finds_planted_words_and_few_lucky_ones(target):
    noise = np.random.default_rng(0).random((N_ROWS, 20_000)) < 0.05
    found = chosen(jaxfs.FeatureSelector(random_state=0).fit(sparse.hstack([X, noise]), target))
    assert set(PLANTED) <= set(found)
    assert len(found) <= len(PLANTED) + 2


def test_a_small_sparse_table_is_the_dense_one(monkeypatch):
    monkeypatch.setattr(limits, "DENSE_CELLS", DENSE.size)
    mixed = FRAME.astype({"w3": pd.SparseDtype(bool, False), "w5": pd.SparseDtype(int, 0)}).assign(
        w4=DENSE[:, 4]
    )
    plain = pd.DataFrame(DENSE, columns=FRAME.columns).astype({"w3": bool, "w5": int})
    results = [selector(jaxfs.Ranker(size=3)).fit(each, y).result_ for each in (mixed, plain)]
    assert results[0].provenance.fingerprint == results[1].provenance.fingerprint
    assert results[0].notices == results[1].notices
    pd.testing.assert_frame_equal(jaxfs.Dataset.of(mixed, y).frame, plain)


def test_constraints_name_the_whole_tables_columns():
    costs = {"w399": 9, "w210": 1, "w8": 2}
    options = {"include": ["w5"], "exclude": ["w37"], "feature_groups": [["w210", "w8"]], "max_cost": 4}
    result = selector(jaxfs.Forward(size=3), costs=costs, **options).fit(FRAME, y).result_
    assert (result.selected, result.cost) == (["w5", "w8", "w210"], 3)


@pytest.mark.parametrize(
    ("search", "options", "size", "held"),
    [
        (jaxfs.Ranker(size=30), {}, 30, PLANTED),
        (jaxfs.Ranker(), {"min_features": 20, "max_features": 20}, 20, PLANTED),
        (jaxfs.Forward(size=3, start=[1, 2]), {}, 3, [1, 2]),
        (jaxfs.Ranker(measure=-np.arange(N_COLUMNS, dtype=float), size=2), {}, 2, [0, 1]),
    ],
)
def test_the_shortlist_holds_what_the_search_needs(search, options, size, held):
    found = chosen(selector(search, **options).fit(X, y))
    assert len(found) == size
    assert set(held) <= set(found)


def test_callbacks_see_all_the_columns():
    seen = []
    selector(callbacks=seen.append).fit(X, y)
    assert np.flatnonzero(seen[-1].support).tolist() == np.flatnonzero(seen[-1].shares).tolist() == PLANTED


def test_dense_columns_keep_their_types_and_row_numbers_are_set_aside():
    rows = np.argsort(y, kind="stable")
    frame = from_matrix(sparse.csc_array(np.c_[DENSE[rows, :30], np.arange(N_ROWS)]), list(range(100, 131)))
    frame.insert(3, 7, np.where(y[rows] ^ (np.arange(N_ROWS) % 7 == 0), "red", "blue"))
    fitted = selector(jaxfs.Forward(size=1)).fit(frame, y[rows])
    assert fitted.result_.selected == [7]
    assert "row numbers or times of entry: '130'" in fitted.result_.notices[0]
    assert fitted.transform(frame)[:, 0].tolist() == frame[7].tolist()


def test_copies_are_rows_that_are_equal_in_every_column():
    rows = np.r_[:N_ROWS, :150]
    (_, copies) = selector().fit(X[rows], y[rows]).result_.notices
    assert copies.startswith("Exact copies of other rows: 150 of 450.")
    table = encode_sparse(X[rows], y[rows])
    others = ~np.isin(np.arange(N_COLUMNS), PLANTED)
    listed = replace(table.to_dense(np.array(PLANTED)), omitted=table.sketch(others, 1)[:, 0])
    np.testing.assert_array_equal(first_copy_of(listed.take(np.arange(450)), np.ones(3, bool)), rows)


@pytest.mark.parametrize("began_dense", [False, True])
def test_a_checkpoint_resumes_as_it_began(tmp_path, monkeypatch, began_dense):
    with monkeypatch.context() as patch:
        patch.setattr(limits, "DENSE_CELLS", DENSE.size if began_dense else 1)
        expected = selector().fit(X, y).result_
        selector(checkpoint=tmp_path / "run", callbacks=lambda progress: True).fit(X, y)
    for _ in "resumed", "finished":
        result = selector(checkpoint=tmp_path / "run").fit(X.tocsc(), y).result_
        assert (result.selected, result.trials) == (expected.selected, expected.trials)
    with pytest.raises(ValueError, match="differs in its data"):
        selector(checkpoint=tmp_path / "run").fit(2 * X, y)


def test_the_users_matrix_is_not_changed_and_its_layout_does_not_matter():
    stored = sparse.csc_array(([1.0, 0.0, 2.0, 3.0], [2, 1, 2, 0], [0, *[3] * 19, 4]), (4, 20))
    table = encode_sparse(stored, [0, 1, 0, 1])
    assert isinstance(table, SparseDataset)
    assert (table.values.data.tolist(), table.values.indices.tolist()) == ([3, 3], [2, 0])
    assert (stored.data.tolist(), stored.indices.tolist()) == ([1, 0, 2, 3], [2, 1, 2, 0])


def test_infinity_is_named():
    (spoilt := X.tolil())[4, 9] = np.inf
    with pytest.raises(ValueError, match=r"'x9' holds infinity \(row 4"):
        selector().fit(spoilt, y)


def test_subsets_score_as_in_the_dense_table():
    masks = np.random.default_rng(0).random((5, N_COLUMNS)) < 0.02
    scores = [jaxfs.score_subsets(each, y, masks, "naive_bayes") for each in (X, DENSE)]
    np.testing.assert_array_equal(*scores)


def test_substitutes_are_found_in_the_shortlist():
    table = sparse.hstack([X, X[:, [210]]], format="csr")
    pairs = jaxfs.substitutes(selector().fit(table, y), table, y)
    assert pairs[["feature", "substitute"]].to_numpy().tolist() == [["x210", "x400"]]


def test_a_sparse_table_has_a_curve_and_a_p_value():
    one = jaxfs.FeatureSelector("forward", "cfs", max_features=2)
    report, dense = (
        jaxfs.assess(one, each, y, cv=2, model="linear", n_random=0, permutations=1) for each in (X, DENSE)
    )
    np.testing.assert_allclose(report.curve, dense.curve)
    np.testing.assert_allclose(report.drop_losses, dense.drop_losses)
    assert report.permuted_scores[0] < report.score


def test_an_assessment_scores_subsets_as_the_dense_table_does_and_says_what_its_baseline_is():
    found, dense = (
        jaxfs.assess(selector(), each, y, cv=2, model="linear", n_random=2) for each in (X, DENSE)
    )
    columns = ["score", "random_score", "majority_score"]
    pd.testing.assert_frame_equal(found.folds[columns], dense.folds[columns])
    assert f'"all features" are only the best {SHORTLIST} of {N_COLUMNS}' in found.notices[0]


def test_no_shortlist_learns_from_held_out_rows():
    noise = sparse.csr_array(np.random.default_rng(0).random((N_ROWS, 20_000)) < 0.05)
    everything = selector(jaxfs.Ranker(size=SHORTLIST))
    leaked = noise[:, chosen(everything.fit(noise, y))].toarray()
    honest, flattered = (
        jaxfs.assess(everything, each, y, model="linear", n_random=0) for each in (noise, leaked)
    )
    assert max(honest.score, honest.baseline_score) < 0.58 < 0.65 < flattered.score


def test_other_selectors_get_a_sparse_table_if_they_take_one():
    given = []

    def score(table, y):
        given.append(sparse.issparse(table))
        return chi2(abs(table), y)

    methods = {
        "sparse": SelectKBest(score, k=3),
        "dense": make_pipeline(StandardScaler(), SelectKBest(score, k=3)),
        "own": make_pipeline(selector(include=["w5"]), SelectKBest(chi2, k=2)),
    }
    table = jaxfs.compare(methods, FRAME, y, cv=2, model="linear")
    assert given == [True, True, False, False]
    assert table["size"].tolist() == [3, 3, 2, SHORTLIST]
    assert table["score"]["sparse"] > 0.8


def test_the_commands_take_a_sparse_file(tmp_path, capsys):
    dump_svmlight_file(X, y, path := str(tmp_path / "words.svm"))

    def run(*arguments):
        assert main([*arguments, path, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    search = "--search", "forward", "--evaluator", "naive_bayes", "--max-features", "3", "--exclude", "x0"
    found, planted = run("select", *search, "--substitutes", "--seed", "0"), {f"x{each}" for each in PLANTED}
    assert (set(found["selected"]), found["n_features"]) == (planted, N_COLUMNS)
    assert found["held_out_score"] > 0.8
    assert run("select", *search, "--test", path, "--model", "linear")["held_out_score"] > 0.8
    for measure in "f_test", "l1":  # The second needs the table dense.
        assert set(list(run("rank", "--measure", measure)["scores"])[:3]) == planted
