"""The discretisation, measures and filters against Weka 3.6.14's answers."""

import json

import numpy as np
import pytest

from jaxfs.data.dataset import Dataset
from jaxfs.data.datasets import load_dataset
from jaxfs.data.discretisation import discretise
from jaxfs.evaluators.base import Task
from jaxfs.evaluators.cfs import CFS
from jaxfs.evaluators.consistency import Consistency
from jaxfs.rankings.registry import MEASURES
from tests.data.test_discretisation import cut_points

NAMES = [
    *("anneal", "contact-lenses", "glass", "iris", "landsat-train", "letter", "lymph", "segment-challenge"),
    *("soybean", "splice", "vehicle", "vowel", "waveform-5000", "weather.nominal", "weather.numeric", "zoo"),
]


@pytest.fixture(scope="module", params=NAMES)
def case(request, beside_data):
    weka = json.loads((beside_data("reference") / "weka" / f"{request.param}.json").read_text())
    return Dataset.of(*load_dataset(request.param)), weka


def masks_of(subsets, dataset):
    return np.array([np.isin(np.arange(dataset.n_features), subset["features"]) for subset in subsets])


def test_cut_points(case):
    dataset, weka = case
    codes = discretise(dataset, 2).codes
    for feature, cuts in enumerate(weka["cut_points_better_encoding"]):
        assert (cuts is None) == (dataset.schema.n_levels[feature] > 0)
        if cuts is not None:
            np.testing.assert_allclose(
                cut_points(dataset.values[:, feature], codes[feature]), cuts, rtol=1e-12
            )


def test_scores(case):
    dataset, weka = case
    for measure, scores in weka["scores"].items():
        np.testing.assert_allclose(MEASURES[measure](dataset, 2), scores, rtol=1e-11, atol=1e-11)


def test_cfs_merits(case):
    dataset, weka = case
    masks = masks_of(weka["subsets"], dataset)
    for missing, field in [("spread", "cfs_merit"), ("separate", "cfs_merit_missing_separate")]:
        objective = CFS(independent_is_redundant=True, missing=missing).bind(Task(dataset))
        merits = [subset.get(field, subset["cfs_merit"]) for subset in weka["subsets"]]
        np.testing.assert_allclose(objective.score(masks), merits, rtol=0, atol=1e-6)


def test_the_locally_predictive_step(case):
    dataset, weka = case
    plain, refined = weka["cfs_best_first"]["plain"], weka["cfs_best_first"]["locally_predictive"]
    objective, masks = (
        CFS(independent_is_redundant=True).bind(Task(dataset)),
        masks_of([plain, refined], dataset),
    )
    additions = objective.refine(masks[0], np.ones(dataset.n_features, bool))
    assert sorted(plain["features"] + additions) == refined["features"]
    np.testing.assert_allclose(objective.score(masks), [plain["cfs_merit"], refined["cfs_merit"]], atol=1e-6)


def test_consistency(case):
    dataset, weka = case
    scores = Consistency().bind(Task(dataset)).score(masks_of(weka["subsets"], dataset))
    np.testing.assert_allclose(scores, [subset["consistency"] for subset in weka["subsets"]], rtol=1e-12)
