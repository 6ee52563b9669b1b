"""``select`` treats each resample as a table of its own, whatever the recipe and however they are batched."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxfs
from jaxfs.data.dataset import Dataset
from jaxfs.engine.checkpoint import open_checkpoint
from jaxfs.engine.provenance import fingerprint
from jaxfs.selection.job import Resample
from jaxfs.selection.options import make_config
from jaxfs.selection.select import select
from jaxfs.selection.stage import Stage

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(90, 6))).add_prefix("x")
y = X.x0 + X.x3 + 0.5 * rng.normal(size=90) > 0
THIRDS = [np.flatnonzero(np.arange(90) % 3 != third) for third in range(3)]


@given(st.lists(st.integers(0, 89), min_size=20, max_size=60, unique=True))
def test_a_resample_is_encoded_as_its_rows_alone_would_be(rows):
    words = np.random.default_rng(0).choice(list("abcdefghijklmnop"), 90)
    table = X.assign(text=np.where(X.x1 > 1, None, words), declared=pd.Categorical(words), flag=X.x2 > 2)
    classes, groups = pd.Series(pd.Categorical(np.arange(90) % 9)), np.arange(90) // 2
    alone = Dataset.of(table.iloc[rows], classes.iloc[rows], groups[rows])
    assert fingerprint(Dataset.of(table, classes, groups).resample(np.array(rows))) == fingerprint(alone)


@pytest.mark.parametrize(
    "parts",
    [(), ("forward", "knn"), (jaxfs.CHC(population=8, trials=40), jaxfs.EDT(backend="xla"))],
    ids=["default", "stepwise", "batched"],
)
@pytest.mark.slow
def test_each_resample_gets_what_a_fit_on_its_rows_gets(parts):
    selector = jaxfs.FeatureSelector(*parts, n_runs=2, random_state=0)
    results = select(make_config(selector, X.columns), Dataset.of(X, y), list(map(Resample, THIRDS)))
    for result, rows in zip(results, THIRDS, strict=True):
        alone = selector.fit(X.iloc[rows], y.iloc[rows]).result_
        assert (result.selected, result.provenance) == (alone.selected, alone.provenance)
        pd.testing.assert_frame_equal(result.history, alone.history)


def shortlist_then_prune(config, dataset, screening, seed):
    task = config.task(dataset, seed)
    first = yield Stage(jaxfs.Forward(size=4), config.evaluator, config.space, task)
    shortlist = config.constraints.space(set_aside=np.flatnonzero(~first.support))
    return (yield Stage(jaxfs.Backward(), config.evaluator, shortlist, task))


def test_a_recipe_of_two_stages_resumes_within_the_second(tmp_path):
    def run(path, callbacks):
        selector = jaxfs.FeatureSelector("forward", "naive_bayes", callbacks=callbacks, random_state=0)
        config = replace(make_config(selector, X.columns), recipe=shortlist_then_prune)
        with open_checkpoint(path, "selection") as checkpoint:
            (result,) = select(config, Dataset.of(X, y), [Resample(checkpoint=checkpoint)])
        return result

    def ctrl_c_at_the_sixth_step(progress):
        steps.append(progress)
        if len(steps) == 6:
            raise KeyboardInterrupt

    steps, first = [], jaxfs.FeatureSelector(jaxfs.Forward(size=4), "naive_bayes").fit(X, y)
    second = jaxfs.FeatureSelector("backward", "naive_bayes").fit(X.loc[:, first.support_], y)
    assert run(tmp_path / "checkpoint", ctrl_c_at_the_sixth_step).interrupted
    resumed = run(tmp_path / "checkpoint", None)
    assert (resumed.selected, resumed.score) == (second.result_.selected, second.result_.score)


def test_a_subclass_with_its_own_fit_is_assessed_through_it():
    class FirstColumn(jaxfs.FeatureSelector):
        def fit(self, X, y, groups=None, sample_weight=None):
            super().fit(X, y, groups, sample_weight).support_ = np.arange(6) == 0
            return self

    assert jaxfs.assess(FirstColumn("forward"), X, y, 3, n_random=0).masks.nonzero()[1].tolist() == [0] * 3
