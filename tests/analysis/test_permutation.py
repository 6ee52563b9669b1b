"""The permutation test: what is permuted, what is redone, and what the p-value is made from."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jaxfs
from jaxfs.analysis.shuffling import Shuffler
from jaxfs.analysis.verdict import on_chance
from jaxfs.cli import main as cli

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 5))
NUMBER = 2 * X[:, 0] + RNG.normal(size=60)
ROWS = np.arange(60)
BEST = SelectKBest(f_regression, k=1)
QUICK = {"cv": 3, "model": "linear", "n_random": 0}


@pytest.fixture
def drawn(monkeypatch):
    """Each permuted table, as it is drawn."""
    tables, permute = [], Shuffler.permute

    def record(*arguments):
        tables.append(permute(*arguments))
        return tables[-1]

    monkeypatch.setattr(Shuffler, "permute", record)
    return tables


def targets(drawn, y, X=X, **options):
    report = jaxfs.assess(BEST, X, y, **QUICK | {"permutations": 3} | options)
    assert len(drawn) == len(report.permuted_scores)
    return report, [table.target.numbers() for table in drawn]


def test_a_permuted_score_is_that_of_a_whole_assessment_of_that_target(drawn):
    def assess(y, **options):
        return jaxfs.assess(SelectKBest(k=2), X, y, 2, n_random=0, **options)

    report = assess(NUMBER > 0, permutations=3)
    again = [assess(table.labels) for table in drawn]
    assert report.permuted_scores == pytest.approx([each.score for each in again])
    assert len({each.model for each in (report, *again)}) > 1
    assert "too few to rule out chance (p = 0.25 from 3 permutations)" in report.verdict
    assert assess(NUMBER > 0).p_value is None


def test_a_tie_counts_against_the_score():
    """A constant column predicts the commonest class whatever the target, and stratified folds then score alike."""
    table = np.column_stack([X[:, 0], np.ones(60)])
    last = SelectKBest(lambda X, y: np.arange(2.0), k=1)
    report = jaxfs.assess(last, table, ROWS % 10 < 7, **QUICK, scoring="accuracy", permutations=4)
    assert report.permuted_scores == pytest.approx([0.7] * 4)
    assert report.p_value == 1


@pytest.mark.parametrize("are_copies", [False, True])
def test_groups_and_copies_of_one_target_exchange_it_whole(are_copies, drawn):
    groups = RNG.permutation(np.r_[np.repeat(np.arange(10), 4), np.arange(10, 30)])
    options = {"X": X[groups]} if are_copies else {"groups": groups}
    report, permuted = targets(drawn, NUMBER[groups], **options)
    for y in permuted:
        assert (pd.Series(y).groupby(groups).nunique() == 1).all()
        assert sorted(y) == sorted(NUMBER[groups])  # A group takes the target of another of its size.
        assert (y != NUMBER[groups]).mean() > 0.5
    assert report.permuted == "the target shuffled between groups of related rows"


def test_a_target_that_varies_in_its_groups_is_permuted_within_them(drawn):
    y = np.r_[np.repeat([0.5, 1.5], 6), NUMBER[12:]]
    for each in targets(drawn, y, groups=ROWS // 6)[1]:
        np.testing.assert_array_equal(np.sort(each.reshape(10, 6)), np.sort(y.reshape(10, 6)))
        assert (each != y).mean() > 0.4


def test_one_pair_of_copies_that_disagree_does_not_stop_the_others_from_moving(drawn):
    for y in targets(drawn, NUMBER, X=X[np.maximum(ROWS, 1)])[1]:
        assert set(y[:2]) == set(NUMBER[:2])
        assert (y != NUMBER).mean() > 0.8


def test_under_time_each_shift_is_used_once_and_few_times_limit_the_p_value(drawn):
    time = RNG.permutation(ROWS // 12)
    order = np.argsort(time, kind="stable")
    report, permuted = targets(drawn, NUMBER, time=time, permutations=9)
    rolled = [np.roll(NUMBER[order], 12 * shift).tolist() for shift in range(5)]
    assert sorted(rolled.index(y[order].tolist()) for y in permuted) == [0, 1, 1, 2, 2, 3, 3, 4, 4]
    assert report.p_value == 1 / 5


def test_class_weights_move_with_the_target_and_other_weights_stay(drawn):
    y = (NUMBER > 1).astype(int)
    own = (ROWS > 0) * (1 + ROWS % 3)
    for weights in 1 + 2 * y, own:
        jaxfs.assess(SelectKBest(k=1), X, y, **QUICK, sample_weight=weights, permutations=1)
    np.testing.assert_array_equal(drawn[0].weights, 1 + 2 * drawn[0].labels)
    np.testing.assert_array_equal(drawn[1].weights, own)


def test_with_a_test_table_only_its_target_is_permuted(drawn):
    frozen = FrozenEstimator(SelectKBest(f_regression, k=1).fit(X[:30], NUMBER[:30]))
    report = jaxfs.assess(frozen, X[:30], NUMBER[:30], **QUICK, test=(X[30:], NUMBER[30:]), permutations=19)
    predicted = make_pipeline(StandardScaler(), Ridge()).fit(X[:30, :1], NUMBER[:30]).predict(X[30:, :1])
    expected = [r2_score(table.target.numbers()[30:], predicted) for table in drawn]
    assert report.permuted_scores == pytest.approx(expected)
    assert report.verdict.endswith("The score is better than chance (p = 0.05 from 19 permutations).")


def test_a_checkpoint_resumes_and_takes_more_permutations(drawn, tmp_path):
    def assess(n, **options):
        selector = jaxfs.FeatureSelector("ranker", "cfs")
        return jaxfs.assess(selector, X, NUMBER > 0, **QUICK, random_state=None, permutations=n, **options)

    first, more = (assess(n, checkpoint=tmp_path / "run") for n in (2, 3))
    assert len(drawn) == 3
    assert more.permuted_scores[:2] == first.permuted_scores


def test_a_permutation_that_fails_counts_against_the_score_and_listed_folds_get_a_notice():
    def picky(table, y):
        if f_classif(table, y)[0][0] < 15:
            raise ValueError("Nothing stands out.")
        return f_classif(table, y)

    options = QUICK | {"cv": KFold(3).split(X), "permutations": 2}
    report = jaxfs.assess(SelectKBest(picky, k=1), X, NUMBER > 0, **options)
    assert report.p_value == 1
    assert report.notices[-2].endswith("Nothing stands out.")
    assert report.notices[-1].startswith("The folds that you listed")


def test_the_sentence_does_not_contradict_the_verdict():
    assert on_chance("no signal", 0.01, 99).startswith("Yet the score is better than chance")
    assert on_chance("no worse", 0.3, 99).startswith("The score could be due to chance")


@pytest.mark.parametrize("command", ["select", "assess"])
def test_the_command_line_gives_the_p_value(command, tmp_path, capsys):
    pd.DataFrame(X).add_prefix("x").assign(label=NUMBER > 0).to_csv(
        path := tmp_path / "table.csv", index=False
    )
    arguments = [command, str(path), "--target=label", "--search=ranker", "--evaluator=cfs", "--model=linear"]
    arguments += ["--folds=2", "--seed=0", "--permutations=3"]
    assert cli.main(arguments) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "p = 0.25 from 3 permutations" in printed
    assert "With the target shuffled, the median score was" in printed
    assert cli.main([*arguments, "--json"]) == 0
    fields = json.loads(capsys.readouterr().out)
    assert fields.get("assessment", fields)["p_value"] == 0.25
    assert cli.main([*arguments, "--no-assess" if command == "select" else "--permutations=-1"]) != 0
