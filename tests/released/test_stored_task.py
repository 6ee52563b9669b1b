"""The release at c393480 took ages as classes. A run that it began keeps that task.

That release wrote ``c393480_ages.unfinished`` by running ``fit``, with Ctrl-C at the second step.
"""

import shutil
from pathlib import Path

import numpy as np

import jaxfs

rng = np.random.RandomState(0)
X = rng.normal(size=(400, 5)).round(3)
AGES = (45 + 5 * X[:, 1] + 2 * X[:, 3] + rng.normal(size=400)).round().clip(33, 57).astype(int)


def fit(**options):
    return jaxfs.FeatureSelector("forward", "knn", random_state=0, **options).fit(X, AGES).result_


def test_a_stored_run_keeps_its_task(tmp_path):
    checkpoint = shutil.copy(Path(__file__).with_name("c393480_ages.unfinished"), tmp_path)
    resumed, as_classes = fit(checkpoint=checkpoint), fit(task="classification")
    assert (fit().task, resumed.task) == ("regression", "classification")
    assert (resumed.selected, resumed.score) == (as_classes.selected, as_classes.score)
    assert [path.name for path in tmp_path.iterdir()] == ["c393480_ages.unfinished"]
