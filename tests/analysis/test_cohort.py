"""Selecting on one table, and scoring once on another."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.feature_selection import SelectKBest, chi2, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression

import jaxfs
from jaxfs.cli import main as cli

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(160, 4)).round(4), columns=list("abcd"))
NUMBER = 2 * TABLE.a + TABLE.b + RNG.normal(size=160)
TABLE["site"] = np.where(NUMBER > 1, "1", RNG.choice(["2", "2b"], 160))
STATE = pd.Series(np.where(NUMBER > 0, "ill", "well"), name="state")
X, y, X_NEW, Y_NEW = TABLE[:100], STATE[:100], TABLE[100:], STATE[100:]


def selector(**options):
    return jaxfs.FeatureSelector("forward", "naive_bayes", **{"max_features": 2, "random_state": 0} | options)


def assess(test=(X_NEW, Y_NEW), own=None, X=X, **options):
    return jaxfs.assess(own or selector(), X, y, test=test, n_random=0, **options)


def test_the_scores_and_the_interval_are_those_of_one_fit():
    numbers = TABLE[list("abcd")].to_numpy()
    (old, new), (before, after) = np.split(numbers, [100]), np.split(NUMBER.to_numpy(), [100])
    best = SelectKBest(f_regression, k=1)
    report = jaxfs.assess(
        best, old, before, test=(new, after), model=LinearRegression(), scoring="mae", n_random=0
    )
    one, every = (
        np.abs(LinearRegression().fit(old[:, :k], before).predict(new[:, :k]) - after) for k in (1, 4)
    )
    assert (report.score, report.baseline_score) == pytest.approx((-one.mean(), -every.mean()))
    assert report.gain_interval == pytest.approx(stats.ttest_rel(every, one).confidence_interval())
    assert report.protocol == "selecting on 100 rows and scoring on 60 of a test table"


@pytest.mark.parametrize("model", ["auto", "linear", "LogisticRegression"])
@pytest.mark.parametrize("dtype", [object, "category"])
def test_columns_and_categories_are_matched_by_name(model, dtype):
    old = X.astype({"site": dtype})
    shuffled = X_NEW.iloc[:, ::-1].assign(extra="?", site=pd.Categorical(X_NEW.site, ["2b", "9", "2", "1"]))
    report = assess((shuffled, pd.Categorical(Y_NEW, ["well", "ill"])), X=old, model=model)
    split = [(np.arange(100), np.arange(100, 160))]
    same = jaxfs.assess(selector(), TABLE.astype({"site": dtype}), STATE, split, model=model, n_random=0)
    pd.testing.assert_frame_equal(report.folds, same.folds)
    assert report.masks[0].tolist() == selector().fit(old, y).get_support().tolist()


def test_the_test_table_has_no_say_in_the_subset_or_the_headline():
    own = jaxfs.FeatureSelector("forward", "cfs")
    true, flipped = (
        assess((X_NEW, each), own) for each in (Y_NEW, Y_NEW.map({"ill": "well", "well": "ill"}))
    )
    assert (true.model, true.masks.tolist()) == (flipped.model, flipped.masks.tolist())
    assert true.score == pytest.approx(1 - flipped.score)
    assert flipped.outcome == "no signal" != true.outcome


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ((X_NEW.drop(columns=["c", "d"]), Y_NEW), "lacks 2 of the 5 features: 'c', 'd'"),
        ((X_NEW, Y_NEW.replace("ill", "unwell")), "classes that the training table lacks: 'unwell'"),
        ((X_NEW, ["ill"] * 60), "same in every row"),
        ((X_NEW, Y_NEW[1:]), "test table's target has 59 values"),
        ((X_NEW.assign(a="high"), Y_NEW), "In the test table: .*'a'"),
        ((X_NEW.to_numpy()[:, :4], Y_NEW), "has 4 columns, but the training table has 5"),
        ((X_NEW[[*"aabcd", "site"]], Y_NEW), "share a name"),
        (X_NEW, "test must be a tuple"),
    ],
)
def test_a_table_that_cannot_serve_is_refused(test, message):
    with pytest.raises(ValueError, match=message):
        assess(test)


def test_a_column_that_is_no_feature_may_be_absent():
    report = assess((X_NEW.drop(columns="c"), Y_NEW), selector(exclude=["c"]), X.assign(row=range(100)))
    assert report.score > 0.7


def test_overlaps_and_new_categories_are_pointed_out():
    new = pd.concat([X[:3], X_NEW.assign(site="9")])
    report = assess((new, pd.concat([y[:3], Y_NEW]), range(49, 112)), groups=np.arange(100) // 2)
    assert [notice.partition(".")[0] for notice in report.notices[-3:]] == [
        "Groups in both the training and the test table: 49",
        "Categories that only the test table has count as missing, in 'site'",
        "3 of 63 test rows equal a training row, or share a group with one that does",
    ]


def test_a_weight_of_zero_drops_a_test_row():
    weighted = assess((X_NEW, Y_NEW, None, np.arange(60) < 30))
    pd.testing.assert_frame_equal(weighted.folds, assess((X_NEW[:30], Y_NEW[:30])).folds)


@pytest.mark.parametrize("as_frame", [False, True])
def test_a_large_sparse_table_scores_as_one_split_of_both(as_frame, monkeypatch):
    monkeypatch.setattr("jaxfs.data.limits.DENSE_CELLS", 0)
    monkeypatch.setattr("jaxfs.data.limits.SHORTLIST_COLUMNS", (30, 30))
    rng = np.random.default_rng(0)
    labels = np.arange(900) % 2
    words = sparse.random_array((900, 300), density=0.05, rng=rng, format="lil")
    words[:, [7]] = (labels * (rng.random(900) < 0.8))[:, None]
    table = words.tocsr()
    old, new, own = table[:600], table[600:], SelectKBest(chi2, k=3)
    if as_frame:
        table = pd.DataFrame.sparse.from_spmatrix(table).astype(pd.SparseDtype(float, 0)).add_prefix("w")
        table["site"] = pd.Categorical(np.where(labels & (rng.random(900) < 0.5), "p", "q"))
        old, new, own = table[:600], table[600:].iloc[:, ::-1], selector(max_features=1)
    options = {"model": "linear", "n_random": 0}
    report = jaxfs.assess(own, old, labels[:600], test=(new, labels[600:]), **options)
    same = jaxfs.assess(own, table, labels, [np.split(np.arange(900), [600])], **options)
    assert "The table is sparse" in report.notices[0]
    assert report.score == same.score > 0.85
    assert report.baseline_score == pytest.approx(same.baseline_score)


def test_a_frozen_selector_keeps_its_subset_and_needs_a_test_table():
    fitted = selector().fit(X, X.d > 0)
    assert assess(own=FrozenEstimator(fitted)).masks[0].tolist() == fitted.get_support().tolist()
    with pytest.raises(ValueError, match="needs test="):
        assess(None, FrozenEstimator(fitted))
    with pytest.raises(ValueError, match="other columns"):
        assess(own=FrozenEstimator(fitted), X=X.iloc[:, ::-1])


def test_a_checkpoint_belongs_to_its_test_table(tmp_path):
    first, again = (assess(checkpoint=tmp_path / "run") for _ in range(2))
    assert first.gain_interval == again.gain_interval
    for other, difference in ((X_NEW[::-1], Y_NEW), "test"), (None, "folds"):
        with pytest.raises(ValueError, match=f"differs in its {difference}"):
            assess(other, checkpoint=tmp_path / "run")


@pytest.mark.parametrize("command", ["select", "assess"])
def test_the_commands_read_the_second_file_as_the_first(command, tmp_path, capsys):
    """The second file lacks the category 2b, so by itself that column would be read as numbers."""
    kept = X_NEW.site != "2b"
    X.join(y).to_csv(old := tmp_path / "old.csv", index=False)
    X_NEW.join(Y_NEW)[kept].iloc[:, ::-1].to_csv(new := tmp_path / "new.csv", index=False)
    options = "--target=state --search=forward --evaluator=naive_bayes --max-features=2 --seed=0"
    arguments = [command, str(old), *options.split(), f"--test={new}"]
    assert cli.main([*arguments, "--json"]) == 0
    fields, report = json.loads(capsys.readouterr().out), assess((X_NEW[kept], Y_NEW[kept]))
    fields = fields.get("assessment", fields)
    assert (fields["score"], fields["baseline_score"], fields["on_test"]) == (
        report.score,
        report.baseline_score,
        True,
    )
    assert cli.main([*arguments, f"--checkpoint={tmp_path / 'run'}"]) == 0
    assert "nan" not in capsys.readouterr().out

    X_NEW.join(Y_NEW).drop(columns="b").to_csv(new, index=False)
    assert cli.main(arguments) == 2
    out, err = capsys.readouterr()
    assert (out, "lacks 1 of the 5 features: 'b'" in err) == ("", True)
