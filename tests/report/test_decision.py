"""The report's cards, small plots, notices and methods paragraph say what is true of the table and the run."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jaxfs
from jaxfs.cli import main as cli
from jaxfs.report.columns import Columns
from jaxfs.report.findings import Findings
from jaxfs.report.methods import methods
from jaxfs.report.notices import Notices
from jaxfs.report.thumbnails import thumbnail

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(120, 4)), columns=["weak", "noise", "strong", "other"])
    X = X.assign(twin=X["strong"] + 0.1 * rng.normal(size=120), flat=1.0)
    return X, (X["weak"] + 3 * X["strong"] + 0.3 * rng.normal(size=120)).rename("yield")


def cards_in(page):
    return dict(re.findall(r"<section><h3>(.*?)</h3>(.*?)</section>", page))


def drawn(column, y, task):
    columns = Columns.of(pd.DataFrame({"x": column}), y, ("x",), np.ones(1, bool), task)
    svg = thumbnail(columns.features[0], columns.target, "x")
    assert not re.search(r"\b(nan|inf)\b|width=\"-", svg)
    return ElementTree.fromstring(svg)


def texts(svg):
    return [each.text for each in svg.iter("text")]


def test_the_command_shows_each_features_evidence_with_the_most_needed_first(table, tmp_path, capsys):
    X, y = table
    X.join(y).to_csv(tmp_path / "t.csv", index=False)
    options = (
        "--search=forward",
        "--evaluator=linear",
        "--max-features=2",
        "--seed=0",
        "--tolerance=0.05",
        f"--out={tmp_path / 'o'}",
    )
    assert cli.main(["select", str(tmp_path / "t.csv"), "--target=yield", *options]) == 0
    out, cards = capsys.readouterr().out, cards_in((tmp_path / "o/report.html").read_text("utf-8"))
    assert list(cards) == ["strong", "weak"]
    assert "Substitutes: twin" in cards["strong"]
    assert "Substitutes" not in cards["weak"]
    # These are the features' shares of the target's variance.
    for name, share in ("strong", 0.9), ("weak", 0.1):
        (loss,) = re.findall(r"dropped <strong>(.*?)<", cards[name])
        assert float(loss) == pytest.approx(share, abs=0.08)
        assert "3 of 3 folds" in cards[name]
        assert re.search(rf"{name} +{loss} +100%", out)
    places = [
        out.index(each) for each in ("'yield', from 120 rows", "Held-out", "number of features", "optimistic")
    ]
    assert places == sorted(places)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_every_feature_of_a_large_subset_is_plotted(form, tmp_path):
    rng = np.random.default_rng(0)
    X, y = form(rng.normal(size=(30, 160))), np.arange(30) % 2
    result = (
        jaxfs.FeatureSelector(jaxfs.RandomSearch(trials=1), "naive_bayes", min_features=150).fit(X, y).result_
    )
    with_plots, without = (
        jaxfs.write_report(tmp_path, result, **given).read_text("utf-8") for given in ({"X": X, "y": y}, {})
    )
    assert [name for name, card in cards_in(with_plots).items() if "<svg" in card] == result.selected
    assert all(f"<li>{name}</li>" in without for name in result.selected)
    assert "<svg" not in without
    assert "<img" not in with_plots  # One trial has no history or trade-off to show.


def test_bars_give_the_share_of_the_rare_class():
    column = ["a"] * 10 + ["b"] * 20 + [None] * 4
    y = ["ill"] * 5 + ["well"] * 24 + ["ill"] + ["well"] * 4
    assert texts(drawn(column, y, "classification")) == [
        "a",
        "b",
        "missing",
        "50%",
        "5.0%",
        "0%",
        "share of ill",
    ]


def test_a_bar_of_a_few_rows_is_thin():
    svg = drawn(["many"] * 30 + ["rare"] * 3, np.arange(33) % 3, "classification")
    heights, widths = np.array(
        [[float(each.get(key)) for each in svg.iter("rect")] for key in ("height", "width")]
    )
    assert heights[3:].max() < heights[:3].min() / 2
    np.testing.assert_allclose(widths, widths[0], atol=0.1)


def test_boxes_stand_at_each_classes_quartiles():
    values = np.r_[np.arange(101.0), 100 + np.arange(101.0)]
    svg = drawn(values, np.repeat(["low", "up"], 101), "classification")
    assert texts(svg) == ["low", "up", "5", "195"]
    start, end = map(float, re.match(r"M([\d.]+) .*H([\d.]+)", svg.find("path").get("d")).groups())
    edges = [
        (float(each.get("x")), float(each.get("x")) + float(each.get("width"))) for each in svg.iter("rect")
    ]
    np.testing.assert_allclose(
        5 + 190 * (np.array(edges) - start) / (end - start), [[25, 75], [125, 175]], atol=0.5
    )


def test_the_trend_follows_the_target_downwards():
    x = np.random.default_rng(0).normal(size=5000)
    svg = drawn(x, -x, "regression")
    points = np.array([each.split(",") for each in svg.find("polyline").get("points").split()], float)
    assert (np.diff(points, axis=0) > 0).all()  # In SVG, y grows downwards.
    assert svg.find("path[@class='dots']").get("d").count("M") == 200


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("n_values", [2, 9])
@pytest.mark.parametrize(
    ("column", "label"),
    [
        (np.ones(36), "1"),
        (np.full(36, np.nan), "missing"),
        (np.r_[np.zeros(32), 1, 2, 3, np.nan], "not 0"),
        ([f"<i>{each % 12}" for each in range(36)], "7 others"),
        (pd.Categorical(["low", "high"] * 18, ["low", "high"], ordered=True), "high"),
        (pd.to_datetime(["2020-01-01", "2021-01-01", "2022-01-01", None] * 9), "2020-01-01"),
        (np.tile([1e300, 2e300, 3e300, np.nan], 9), "3e+300"),
    ],
)
def test_any_kind_of_column_is_drawn(column, label, n_values, task):
    assert label in texts(drawn(column, np.arange(36) % n_values, task))


def test_the_table_must_be_the_one_that_was_selected_from(table, tmp_path):
    X, y = table
    result = jaxfs.FeatureSelector("forward", "linear").fit(X, y).result_
    for given, words in (
        ({"X": X}, "both X and y"),
        ({"X": X.iloc[:, ::-1], "y": y}, "other columns"),
        ({"X": X.iloc[:, :2], "y": y}, "other columns"),
        ({"X": X[:50], "y": y[:50]}, "50 rows"),
        ({"substitutes": X}, "what jaxfs.substitutes returned"),
    ):
        with pytest.raises(ValueError, match=words):
            jaxfs.write_report(tmp_path, result, **given)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "said", "unsaid"),
    [
        (
            {},
            ["trees and a linear model", "nearest neighbours", "first screened", "seed 3"],
            ["genetic", "constr"],
        ),
        (
            {"model": "linear", "allowed_loss": 0.05, "cv": 4, "screen": False},
            ["to a linear model", "0.05 in R²", "4-fold", "not screened"],
            ["trees", "neighbours"],
        ),
        (
            {"model": "linear", "max_features": 1, "exclude": "twin"},
            ["genetic", "at most 1", "1 column was"],
            [],
        ),
        ({"model": Ridge(), "scoring": "rmse"}, ["Ridge scored them by negated RMSE"], ["eliminated"]),
        (
            {"search": jaxfs.Forward(size=2), "model": make_pipeline(StandardScaler(), Ridge()), "n_jobs": 1},
            ["Forward (size=2)", "StandardScaler and Ridge"],
            ["default"],
        ),
        ({"search": jaxfs.Hybrid(filter="cfs"), "evaluator": "linear"}, ["guided by the filter cfs"], []),
        ({"search": "forward", "evaluator": "cfs"}, ["the filter CFS"], ["cross-validation"]),
    ],
)
def test_the_methods_describe_what_ran(table, options, said, unsaid):
    result = jaxfs.FeatureSelector(**options, random_state=3).fit(*table).result_
    paragraph = methods(Findings("", result))
    assert [each for each in [*said, *unsaid, "held-out"] if each in paragraph] == said


def test_a_leak_is_shown_first_and_a_column_is_set_aside_once(table, tmp_path):
    X, y = table[0].assign(receipt=table[1]), table[1]
    selector = jaxfs.FeatureSelector(model="linear", random_state=0)
    assessment = jaxfs.assess(selector, X, y, cv=2, n_random=0)
    assessment = replace(assessment, permuted_scores=(0.0, 0.1, 2.0), permuted="the target shuffled")
    result = replace(selector.fit(X, y).result_, shortfalls={"linear": 0.0123})
    page = jaxfs.write_report(tmp_path, result, assessment).read_text("utf-8")
    assert page.count("Set aside as constant") == page.count("that is a leak") == 1
    assert page.index("that is a leak") < page.index('class="verdict"') < page.index("Set aside as constant")
    assert "0.0123 for a linear model" in page
    assert "repeated 3 times with the target shuffled (p = 0.5)" in page
    assert "each of 2 outer folds" in page
    assert page.index('class="verdict"') < page.index("What fewer features") < page.index("Loss if dropped")
    assert "yield, in 120 rows" in assessment._repr_html_()
    assert "Convergence" not in page


def test_a_notebook_shows_the_curve_and_the_losses_unless_they_need_the_users_model(table):
    selector = jaxfs.FeatureSelector("forward", "cfs")
    assessment = jaxfs.assess(selector, *table, cv=2, n_random=0)
    (feature, loss), shown = next(iter(assessment.drop_losses.items())), assessment._repr_html_()
    assert f"1: {assessment.curve['score'][1]:.4f}" in shown
    assert f"{feature}: {loss:.4f}" in shown
    assert "by size" not in jaxfs.assess(selector, *table, cv=2, n_random=0, model=Ridge())._repr_html_()


def test_without_a_result_the_folds_notices_are_kept():
    notices = ["In 1 of 3 folds: Set aside as constant: 'a'."]
    assert Notices.of(None, notices).set_aside == notices
    assert Notices.of([], notices).set_aside == []
