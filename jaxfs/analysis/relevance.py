"""Strong and weak relevance (John, Kohavi and Pfleger, 1994), as estimated with an evaluator."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from scipy import stats

from jaxfs._utils.options import check_count, check_number
from jaxfs.data.dataset import Dataset
from jaxfs.data.schema import Schema
from jaxfs.selection.registry import make_evaluator
from jaxfs.selection.tasks import make_task

Masks = Bool[np.ndarray, "masks features"]
Scorer = Callable[[Masks], Float[np.ndarray, " masks"]]

_LABELS = pd.CategoricalDtype(["irrelevant", "weak", "strong"], ordered=True)
_ROUNDING = 1e-9


def relevance(
    X: Any,
    y: Any,
    evaluator: Any = "auto",
    cv: Any = "auto",
    scoring: Any = "auto",
    *,
    n_subsets: int = 32,
    n_shuffles: int = 16,
    alpha: float = 0.01,
    min_gain: float = 0.0,
    groups: Any = None,
    sample_weight: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Label each feature ``"strong"``, ``"weak"`` or ``"irrelevant"``.

    A feature is strongly relevant if it raises the score of all the others together. It is weakly relevant
    if it does not, but raises that of some smaller subset: the empty one, or one of ``n_subsets`` random
    ones. A gain counts only if it stands clear of what the same subset gains from shuffled copies of the
    feature, which have its values and none of its meaning. With ``groups``, whole groups trade values.

    Args:
        evaluator: ``"auto"`` is k-NN, but consistency on a nominal table without groups: that is the Bayes
            classifier's accuracy on these rows, and the shuffles measure its optimism.
        n_subsets: How many random subsets, of all sizes, each feature is added to.
        n_shuffles: How many shuffled copies measure the noise.
        alpha: About the chance that a feature of pure noise is called relevant.
        min_gain: Smaller gains never count.
        random_state: Seeds the subsets and the shuffles.

    The other arguments are those of ``FeatureSelector`` and its ``fit``.

    Returns:
        A row for each feature: ``relevance``; ``gain``, what it adds to all the others, and the
        ``threshold`` that this had to pass; ``best_gain`` and ``best_threshold``, the same for the subset
        where it passed by most. Subsets that a model fails on are passed over, and a feature that it always
        fails on gets missing values.
    """
    check_count("n_subsets", n_subsets, 0)
    check_count("n_shuffles", n_shuffles, 3)
    check_number("alpha", alpha, 1e-12, 0.5)
    check_number("min_gain", min_gain, 0)
    dataset = Dataset.of(X, y, groups, sample_weight)
    if isinstance(evaluator, str) and evaluator == "auto":
        evaluator = "consistency" if np.all(dataset.schema.n_levels) and groups is None else "knn"
    evaluator = make_evaluator(evaluator)
    task, rng = make_task(dataset, evaluator, cv, scoring, n_jobs), np.random.default_rng(random_state)

    rows: list[tuple[Any, ...]] = []
    for feature in range(dataset.n_features):
        contexts = _contexts(feature, dataset.n_features, n_subsets, rng)
        objective = evaluator.bind(replace(task, dataset=_with_shuffles(dataset, feature, n_shuffles, rng)))
        scores = _scores(objective.score, contexts, feature, n_shuffles)
        works = np.isfinite(scores).all(axis=1)
        if not works.any():
            rows.append((None, *[np.nan] * 4))
            continue
        gains = np.full((len(contexts), 1 + n_shuffles), np.nan)
        gains[works] = scores[works, 1:] - scores[works, :1]
        rounding = _ROUNDING * abs(scores[works]).max()
        # Any context can make a feature relevant: the first gets half of alpha, and the rest share the other.
        alphas = alpha / 2 / np.where(np.arange(len(contexts)) == 0, 1, len(contexts) - 1)
        thresholds = np.maximum(_noise_ceilings(gains[:, 1:], alphas), min_gain)
        margins = gains[:, 0] - thresholds
        best = np.nanargmax(margins)
        label = "strong" if margins[0] > rounding else "weak" if margins[best] > rounding else "irrelevant"
        rows.append((label, gains[0, 0], thresholds[0], gains[best, 0], thresholds[best]))
    columns = ["relevance", "gain", "threshold", "best_gain", "best_threshold"]
    table = pd.DataFrame(
        rows, pd.Index(dataset.frame.columns.tolist(), name="feature", tupleize_cols=False), columns
    )
    return table.astype({"relevance": _LABELS})


def _contexts(feature: int, n_features: int, n_random: int, rng: np.random.Generator) -> Masks:
    """Distinct subsets without the feature: all the others first, then none, then random ones."""
    others = np.arange(n_features) != feature
    drawn = others & (rng.random((n_random, n_features)) < rng.random((n_random, 1)))
    contexts = np.vstack([others, np.zeros_like(others), drawn])
    return contexts[np.sort(np.unique(contexts, axis=0, return_index=True)[1])]


def _with_shuffles(dataset: Dataset, feature: int, count: int, rng: np.random.Generator) -> Dataset:
    """The data set with shuffled copies of one feature as further columns.

    They keep its label, so that a model that lists its columns treats them alike. No subset holds two of them.
    """
    column = dataset.frame.iloc[:, feature]
    copies = [column.iloc[_shuffle(dataset, rng)].reset_index(drop=True) for _ in range(count)]
    frame = pd.concat([dataset.frame.reset_index(drop=True), *copies], axis=1)
    schema = Schema.of(frame)
    return replace(dataset, schema=schema, values=schema.encode(frame), frame=frame)


def _shuffle(dataset: Dataset, rng: np.random.Generator) -> Int[np.ndarray, " rows"]:
    """The row that each row takes its value from. A group takes those of a random group, in random order.

    Noise that a group's rows share has far fewer draws than rows, and so far more luck than a shuffle of
    single rows would show.
    """
    rows, sources = np.flatnonzero(dataset.weights), np.arange(dataset.n_rows)
    shuffled = rng.permutation(rows)
    if dataset.groups is None:
        sources[rows] = shuffled
        return sources
    takers, givers = (each[np.argsort(dataset.groups[each], kind="stable")] for each in (rows, shuffled))
    sizes = np.unique(dataset.groups[rows], return_counts=True)[1]
    starts, donors = np.cumsum(sizes) - sizes, np.repeat(rng.permutation(len(sizes)), sizes)
    sources[takers] = givers[starts[donors] + np.arange(len(rows)) % sizes[donors]]
    return sources


def _scores(
    score: Scorer, contexts: Masks, feature: int, n_shuffles: int
) -> Float[np.ndarray, "contexts versions"]:
    """Each context's score alone, with the feature itself, and then with each of its shuffles."""
    n_contexts, n_features = contexts.shape
    masks = np.zeros((n_contexts, 2 + n_shuffles, n_features + n_shuffles), bool)
    masks[:, :, :n_features] = contexts[:, None]
    masks[:, 1, feature] = True
    masks[:, 2:, n_features:] = np.eye(n_shuffles, dtype=bool)
    return score(masks.reshape(-1, masks.shape[2])).reshape(n_contexts, -1)


def _noise_ceilings(
    noise: Float[np.ndarray, "contexts shuffles"], alpha: Float[np.ndarray, " contexts"]
) -> Float[np.ndarray, " contexts"]:
    """What one more shuffle would gain with probability ``alpha``: a one-sided prediction bound.

    Scores move in steps, and a few shuffles can agree by luck, so no spread counts as below the median one.
    A shuffle usually does harm, but a feature is not relevant for doing less: the bound is at least zero.
    """
    n_shuffles = noise.shape[1]
    variances = noise.var(axis=1, ddof=1)
    spreads = np.sqrt(np.maximum(variances, np.nanmedian(variances)) * (1 + 1 / n_shuffles))
    return np.maximum(noise.mean(axis=1) + stats.t.isf(alpha, n_shuffles - 1) * spreads, 0)
