"""Tables, Weka's answers and a way to score, for the tests of the wrappers."""

import json

import numpy as np
import pandas as pd

from jaxfs.data.dataset import Dataset
from jaxfs.data.datasets import load_dataset
from jaxfs.data.splits import make_validation
from jaxfs.evaluators.base import Task

WEKA_SETS = [
    "anneal", "contact-lenses", "glass", "iris", "landsat-train", "letter", "lymph", "segment-challenge",
    "soybean", "splice", "vehicle", "vowel", "waveform-5000", "weather.nominal", "weather.numeric", "zoo",
]  # fmt: skip
# These two hold values within 1e-5 of each other, which Weka's J48 does not tell apart.
CLOSE_VALUES = {"glass", "segment-challenge"}


def weka_answers(beside_data, name):
    return json.loads((beside_data("reference") / "weka" / f"{name}.json").read_text())


def compare_with_weka(wrapper, model, beside_data, name):
    """On Weka's folds: the share of rows predicted alike, and both sides' probabilities of the first rows."""
    answers, dataset = weka_answers(beside_data, name)["cv"], Dataset.of(*load_dataset(name))
    folds, everything = np.array(list(answers["folds"]), int), np.ones((1, dataset.n_features), bool)
    predictions, probabilities = np.empty(dataset.n_rows), np.empty((dataset.n_rows, dataset.n_classes))
    for fold in np.unique(folds):
        tested = folds == fold
        predictor = wrapper.predictor(dataset.take(np.flatnonzero(~tested)), dataset.values[tested], 1)
        predictions[tested] = predictor.predict(everything)[0]
        probabilities[tested] = predictor.probabilities(everything)[0]
    expected = [int(digit, 36) for digit in answers[model]["predictions"]]
    return np.mean(predictions == expected), probabilities[:5], answers[model]["proba_first_rows"]


def mixed_table(seed, n_rows=120, missing=0.15):
    """Three classes that depend noisily on continuous, whole and nominal columns."""
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=n_rows)

    def levels(count):
        codes = np.where(rng.random(n_rows) < 0.4, y % count, rng.integers(count, size=n_rows))
        return pd.Categorical.from_codes(codes, [f"level {code}" for code in range(count + 1)])

    X = pd.DataFrame(
        {
            "real": rng.normal(y, 1.0),
            "few": levels(2),
            "whole": rng.poisson(2 + 2 * (y == 1)).astype(float),
            "several": levels(4),
            "noise": rng.normal(size=n_rows),
            "many": levels(40),
        }
    )
    return X.mask(rng.random(X.shape) < missing), y


def random_masks(seed, n_masks, n_features):
    """The empty mask, the full one, and random ones."""
    masks = np.random.default_rng(seed).random((n_masks, n_features)) < 0.5
    masks[0], masks[1] = False, True
    return masks


def bind(evaluator, X, y, cv=3, scoring="accuracy", n_threads=1, **row_arguments):
    dataset = Dataset.of(X, y, **row_arguments)
    return evaluator.bind(Task(dataset, [make_validation(cv, dataset)], scoring, n_threads))
