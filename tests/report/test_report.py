import base64
import json
import shutil
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import jaxfs
from jaxfs.cli import main as cli

NAMES = ["<b>x</b>", "[red]", r"$\nosuch$", "=1+1", "\x1b[2J細胞"]
QUICK = ["--search=forward", "--evaluator=naive_bayes", "--seed=0", "--folds=2", "--model=naive_bayes"]
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.texts, self.links = set(), [], []
        self.feed(markup)
        self.text = " ".join(self.texts)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text)


@pytest.fixture(scope="module")
def table():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 5)), columns=NAMES)
    return X, X.iloc[:, :4].sum(axis=1) > 0


@pytest.fixture(scope="module")
def found(table):
    selector, log = jaxfs.FeatureSelector("forward", "naive_bayes", min_features=5), jaxfs.PopulationLog()
    return {
        "assessment": jaxfs.assess(selector, *table, cv=2),
        "comparison": jaxfs.compare(dict.fromkeys(NAMES[:4], selector), *table, cv=2, model="naive_bayes"),
        "result": selector.set_params(callbacks=log).fit(*table).result_,
        "population": log,
    }


@pytest.fixture(scope="module")
def folder(found, table, tmp_path_factory):
    settings = mpl.rcParams.copy()
    X, y = table[0], table[1].map({True: NAMES[0], False: NAMES[4]}).rename(NAMES[0])
    pairs = pd.DataFrame({"feature": NAMES[:1], "substitute": NAMES[:1]})
    new = tmp_path_factory.mktemp("report") / "new"
    page = jaxfs.write_report(new, **found, X=X, y=y, substitutes=pairs, title="<b>title</b>")
    assert mpl.rcParams.copy() == settings
    return page.parent


def row_names(figure):
    return [label.get_text() for label in figure.axes[0].get_yticklabels()]


def test_the_page_leads_with_the_answer_and_needs_no_other_file(found, folder):
    page, assessment = Page((folder / "report.html").read_text("utf-8")), found["assessment"]
    leads = (
        *("Selected 5 of 5", "80 rows", assessment.verdict, f"{assessment.score:.4f}", "Methods compared"),
        *("Loss if dropped", "We selected", "optimistic", "Convergence"),
    )
    places = [page.text.index(each) for each in leads]
    assert places == sorted(places)
    kinds = [base64.b64decode(link.removeprefix("data:image/png;base64,"))[1:4] for link in page.links]
    assert set(kinds) == {b"PNG"}


def test_names_stay_text_in_pages(found, folder):
    markups = [(folder / "report.html").read_text("utf-8"), found["result"]._repr_html_()]
    markups.append(replace(found["assessment"], notices=tuple(NAMES))._repr_html_())
    for page in map(Page, markups):
        assert "b" not in page.tags
        assert all(name.replace("\x1b", r"\x1b") in page.text for name in NAMES)


def test_names_stay_text_in_tables(found, folder):
    assert {path.stem for path in folder.glob("*.csv")} == {
        "selected",
        "models",
        "trade-off",
        "runs",
        "history",
        "held-out",
        "folds",
        "curve",
        "frequencies",
        "comparison",
    }
    guarded = {name.replace("=", "'=") for name in NAMES}
    assert set(pd.read_csv(folder / "selected.csv")["feature"]) == guarded
    assert "'=1+1" in set(pd.read_csv(folder / "comparison.csv")["method"])
    assert json.loads(pd.read_csv(folder / "trade-off.csv")["features"].iloc[-1]) == NAMES
    assert jaxfs.load_result(folder / "result.json").selected == NAMES


def test_the_plots_show_their_data_on_the_axes_given(found):
    result, comparison = found["result"], found["comparison"]
    figure = Figure()
    assert jaxfs.plot_convergence(result, figure.add_subplot()) is figure
    np.testing.assert_array_equal(figure.axes[0].lines[0].get_xydata(), result.history[["trials", "score"]])
    marked = jaxfs.plot_trade_off(result).axes[0].collections[-2]
    assert marked.get_offsets().tolist() == [[5, result.score]]
    assert row_names(jaxfs.plot_comparison(comparison)) == [*NAMES[:4], "all features"]


def test_a_wide_tables_frequencies_show_the_most_chosen(found):
    masks = np.arange(2000) >= np.array([[1000], [1990]])
    wide = replace(found["assessment"], masks=masks, feature_names=tuple(map(str, range(2000))))
    figure = jaxfs.plot_frequencies(wide)
    assert row_names(figure)[9:11] == ["1999", "1000"]
    assert [bar.get_width() for bar in figure.axes[0].patches] == [1] * 10 + [0.5] * 30


def test_the_log_follows_a_genetic_population_without_changing_it(table):
    constraints = {"include": NAMES[:1], "exclude": NAMES[1:2], "random_state": 0}
    selector = jaxfs.FeatureSelector(jaxfs.CHC(population=8, trials=60), "naive_bayes", **constraints)
    plain, log = selector.fit(*table).result_, jaxfs.PopulationLog()
    result = selector.set_params(callbacks=log).fit(*table).result_
    pd.testing.assert_frame_equal(result.history, plain.history)
    assert log.shares.index.tolist() == result.history["generation"].tolist()
    assert (log.shares[[0, 1]] == [1, 0]).all(axis=None)
    assert 0 < log.shares.loc[1, 4] < 1
    shown = row_names(jaxfs.plot_population(log, result))
    assert shown[0] == NAMES[0]
    assert NAMES[1] not in shown


def test_the_log_is_bounded_and_holds_the_latest_fit(found):
    log = jaxfs.PopulationLog()
    with pytest.raises(ValueError, match="callbacks=log"):
        jaxfs.plot_population(log, found["result"])
    for n_generations, expected in (3000, [*range(1, 3000, 32), 3000]), (3, [1, 2, 3]):
        for generation in range(1, n_generations + 1):
            log(jaxfs.Progress(generation, 0, 0.0, np.ones(2, bool), np.ones(2)))
        assert log.shares.index.tolist() == expected


def test_a_report_needs_something_to_show(found, tmp_path):
    with pytest.raises(ValueError, match="needs a result"):
        jaxfs.write_report(tmp_path)
    with pytest.raises(ValueError, match="must be of type Result, not Assessment"):
        jaxfs.write_report(tmp_path, found["assessment"])


@pytest.mark.slow
def test_matplotlib_loads_only_to_draw_and_pyplot_never(folder):
    code = f"""
import sys, jaxfs
jaxfs.write_report, jaxfs.PopulationLog
plot, result = jaxfs.plot_trade_off, jaxfs.load_result({str(folder / "result.json")!r})
assert "matplotlib" not in sys.modules
assert plot(result)._repr_png_()[1:4] == b"PNG"
assert "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.fixture
def run(table, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(command, *options, file="table.csv"):
        table[0].assign(label=table[1]).to_csv(file, index=False)
        return cli.main([command, file, *QUICK, *options]), *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("command", "file", "words"),
    [
        (["select"], "result.json", "The population over time"),
        (["select", "--no-assess"], "history.csv", "no held-out estimate"),
        (["assess"], "frequencies.csv", "Selection keeps about"),
        (["compare"], "comparison.csv", "among the methods: forward"),
    ],
)
def test_out_writes_the_json_the_tables_and_the_page(run, tmp_path, command, file, words):
    status, out, _ = run(*command, "--json", "--out=a/b")
    assert status == 0
    assert (tmp_path / "a/b/summary.json").read_text() == out
    assert (tmp_path / "a/b" / file).is_file()
    assert words in Page((tmp_path / "a/b/report.html").read_text("utf-8")).text


@pytest.mark.parametrize("command", ["select", "assess", "compare"])
def test_a_bad_folder_is_refused_before_the_search(run, tmp_path, monkeypatch, command):
    monkeypatch.setattr(jaxfs.FeatureSelector, "fit", lambda *_, **__: pytest.fail("searched"))
    (tmp_path / "blocked/report.html").mkdir(parents=True)
    (tmp_path / "linked").mkdir()
    (tmp_path / "linked/folds.csv").symlink_to(tmp_path / "runs.csv")
    for out, words in (
        ("runs.csv/under", "Cannot make the folder"),
        ("blocked", "Cannot write"),
        (".", "could overwrite"),
        ("linked", "could overwrite"),
    ):
        status, _, err = run(command, f"--out={out}", file="runs.csv")
        assert status == 2
        assert words in err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["blocked", "linked", "runs.csv"]


def test_a_reused_folder_loses_its_stale_tables_and_nothing_else(found, folder, tmp_path):
    reused = Path(shutil.copytree(folder, tmp_path / "reused"))
    own = {"notes.csv": b"mine", "runs.csv": (reused / "runs.csv").read_bytes() + b"edited\r\n"}
    for name, content in own.items():
        (reused / name).write_bytes(content)
    for _ in range(2):
        jaxfs.write_report(reused, comparison=found["comparison"])
        assert {path.name for path in reused.iterdir()} == {
            "report.html",
            "comparison.csv",
            "result.json",
            *own,
        }
    assert {name: (reused / name).read_bytes() for name in own} == own


def test_a_result_and_an_assessment_must_be_of_one_table(found, table, tmp_path):
    (X, y), selector = table, jaxfs.FeatureSelector("forward", "naive_bayes")
    for other, difference in ((X.iloc[:, 1:], y), "columns"), ((X[1:], y[1:]), "rows"), ((X, ~y), "target"):
        with pytest.raises(ValueError, match=f"tables that differ in their.* {difference}"):
            jaxfs.write_report(tmp_path, selector.fit(*other).result_, found["assessment"])
    assert not list(tmp_path.iterdir())
    # The groups only make the folds stricter, so the fit need not have had them.
    grouped = jaxfs.assess(selector, X, y, 2, np.arange(80) // 2, n_random=0)
    assert jaxfs.write_report(tmp_path, found["result"], grouped).exists()
