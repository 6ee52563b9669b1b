import subprocess
import sys
from collections import defaultdict

import numpy as np
import pytest

import jaxfs
from experiments.benchmarks.breadth import loops, report
from experiments.benchmarks.breadth.calls import Fit, Measure, Subsets
from experiments.benchmarks.breadth.jobs import FAMILIES, JOBS, Job
from experiments.benchmarks.breadth.processes import Row
from experiments.benchmarks.breadth.tables import KINDS, Arrays, Kind, generate
from experiments.benchmarks.timing import Timing
from jaxfs.rankings.registry import MEASURES
from jaxfs.selection.registry import EVALUATORS, SEARCHES


@pytest.mark.parametrize(
    ("part", "names"),
    [("search", SEARCHES), ("evaluator", [*EVALUATORS, "LogisticRegression"]), ("measure", MEASURES)],
)
def test_every_method_is_timed_on_two_kinds_of_table(part, names):
    kinds = defaultdict(set)
    for job in JOBS.values():
        kinds[getattr(job.ours, part, None)].add(job.table)
    assert [name for name in names if len(kinds[name]) < 2] == []


def test_every_family_is_timed_on_every_kind_and_names_are_distinct():
    for jobs in FAMILIES.values():
        assert {job.table for job in jobs} == set(KINDS)
    assert len(JOBS) == sum(map(len, FAMILIES.values()))


def test_every_fit_names_real_options():
    for job in JOBS.values():
        fit = getattr(job.ours, "fit", job.ours)
        if isinstance(fit, Fit):
            options = fit.selector().get_params()
            assert all(
                options.get(f"search__{name}", options.get(name)) == value
                for name, value in fit.options.items()
            )


def test_a_seed_decides_the_table():
    first, again, other = (generate(KINDS["missing"], seed)[0] for seed in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other, equal_nan=True)
    assert np.isnan(first).mean() == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize(
    ("name", "evaluator", "nominal"),
    [
        ("edt", jaxfs.EDT(scale="none"), False),
        ("knn", jaxfs.KNN(5, scale="none"), False),
        ("distance", "distance", False),
        ("dtm", "dtm", True),
        ("consistency", "consistency", True),
        ("cfs", "cfs", True),
        ("naive_bayes", "naive_bayes", True),
    ],
)
def test_a_plain_loop_gives_our_scores(name, evaluator, nominal):
    X, y = generate(Kind(200, 14, 2, nominal), 0)
    arrays, masks = Arrays.of(X, y), Subsets(name, 4, 3).subsets(X, y)[name]
    ours = jaxfs.score_subsets(X if nominal else arrays.X, y, masks, evaluator, cv=5)
    np.testing.assert_allclose(list(map(loops.scorer(name, arrays), masks)), ours, atol=1e-5)


@pytest.mark.parametrize("measure", ["info_gain", "gain_ratio", "symmetrical_uncertainty", "distance"])
def test_plain_numpy_gives_our_measures(measure):
    X, y = generate(Kind(200, 14, 3, nominal=measure != "distance"), 0)
    np.testing.assert_allclose(loops.feature_scores(Arrays.of(X, y), 1, measure), Measure(measure)(X, y))


def test_a_loop_is_charged_for_the_distinct_subsets_of_each_evaluator():
    X, y = generate(Kind(200, 14, 2), 0)
    subsets = Fit("hybrid", "naive_bayes", {"size": 2}).subsets(X, y)
    assert {name: len(masks) for name, masks in subsets.items()} == {"naive_bayes": 1, "cfs": 14 + 13}


def test_findings_sort_the_jobs_by_the_aim():
    rows = [
        Row(Job(Fit("forward", "knn"), "tall"), Timing(20, 10), Timing(30, 30)),
        Row(Job(Fit("forward", "LogisticRegression"), "tall"), Timing(40, 20), Timing(30, 30)),
        Row(Job(Measure("t_test"), "wide"), Timing(0.4, 0.1), Timing(0.2, 0.15)),
        Row(Job(Measure("distance"), "wide"), Timing(0.4, 0.2), Timing(0.2, 0.1)),
    ]
    short, slower, slower_cold = "\n".join(report.findings(rows)).split("The peer takes")[1:]
    assert [line for line in short.splitlines() if line.startswith("-")] == [
        "- forward:LogisticRegression, tall, cold: 40 s against 30 s (0.75x)",
        "- forward:knn, tall, cold: 20 s against 30 s (1.5x)",
    ]
    assert slower.strip().splitlines()[2:] == ["- distance, wide, warm: 0.2 s against 0.1 s (0.5x)"]
    assert slower_cold.endswith("only cold: t_test, wide.")


@pytest.mark.slow
def test_the_command_prints_a_row_for_a_job():
    command = [sys.executable, "-m", "experiments.benchmarks.breadth", "t_test, missing"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    (row,) = [line for line in output.splitlines() if line.startswith("| `")]
    assert row.startswith("| `t_test` | missing |")
    assert "| f_classif |" in row
