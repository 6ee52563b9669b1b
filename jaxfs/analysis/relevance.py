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
from jaxfs.selection.encoding import encode_table, needs_of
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
    task: str = "auto",
    n_subsets: int = 32,
    n_shuffles: int = 16,
    alpha: float = 0.01,
    min_gain: float = 0.0,
    groups: Any = None,
    sample_weight: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Label each feature as strongly relevant, weakly relevant or irrelevant.

    A selector drops a feature both when it is useless and when others carry the same information. This tells
    the two cases apart:

    - A ``"strong"`` feature raises the score even when all the others are there, so nothing can replace it.
    - A ``"weak"`` feature does not, but it raises the score of the empty subset or of a random one.
    - An ``"irrelevant"`` feature raises none of those scores.

    A gain counts only if it is clearly larger than what the same subset gains from shuffled copies of the
    feature, which have the same values but say nothing about the target.

    Args:
        X: A DataFrame or an array, with a column for each feature.
        y: Each row's class or number.
        evaluator: How subsets are scored, as for ``FeatureSelector``. ``"auto"`` is ``"knn"``, or
            ``"consistency"`` if the target and every feature are categorical and there are no groups.
            Consistency is the best accuracy that any classifier could reach on these rows, and the shuffles
            correct for its optimism.
        cv: How rows are held out, as for ``FeatureSelector``.
        scoring: The metric, as for ``FeatureSelector``.
        task: ``"classification"``, ``"regression"`` or ``"auto"``, as for ``FeatureSelector``.
        n_subsets: How many random subsets, of all sizes, each feature is added to.
        n_shuffles: How many shuffled copies of each feature are used to measure chance gains.
        alpha: The approximate probability that a feature of pure noise is called relevant.
        min_gain: The smallest gain in score that can count.
        groups: Each row's group, such as its patient. A row is never predicted from its own group, and a shuffle
            moves values between whole groups.
        sample_weight: Each row's weight, in training and in the score.
        random_state: The seed of the subsets and the shuffles.
        n_jobs: How many threads to use on the CPU. ``None`` uses every core.

    Returns:
        A DataFrame with a row for each feature. ``relevance`` is the label. ``gain`` is what the feature adds to
        all the others, and ``threshold`` is what that had to exceed. ``best_gain`` and ``best_threshold`` are the
        same for the subset in which the gain was highest relative to its threshold. Subsets on which the model
        fails are skipped, and a feature with which it always fails gets missing values.

    Example:
        The class depends on ``a`` and ``b``, but ``b`` has a copy that can replace it:

        >>> import numpy as np
        >>> import pandas as pd
        >>> a, b, noise = np.random.default_rng(0).integers(2, size=(3, 200))
        >>> X = pd.DataFrame({"a": a, "b": b, "copy": b, "noise": noise}, dtype="category")
        >>> jaxfs.relevance(X, a ^ b)["relevance"].to_dict()
        {'a': 'strong', 'b': 'weak', 'copy': 'weak', 'noise': 'irrelevant'}

    References:
        George H. John, Ron Kohavi and Karl Pfleger, "Irrelevant Features and the Subset Selection Problem",
        International Conference on Machine Learning, 1994.
    """
    check_count("n_subsets", n_subsets, 0)
    check_count("n_shuffles", n_shuffles, 3)
    check_number("alpha", alpha, 1e-12, 0.5)
    check_number("min_gain", min_gain, 0)
    is_auto = isinstance(evaluator, str) and evaluator == "auto"
    evaluator = make_evaluator("knn" if is_auto else evaluator)
    dataset = encode_table(X, y, groups, sample_weight, task, needs_of(evaluator, scoring))
    if is_auto and np.all(dataset.schema.n_levels) and groups is None and not dataset.is_regression:
        evaluator = make_evaluator("consistency")
    plain, rng = make_task(dataset, evaluator, cv, scoring, n_jobs), np.random.default_rng(random_state)

    rows: list[tuple[Any, ...]] = []
    for feature in range(dataset.n_features):
        contexts = _contexts(feature, dataset.n_features, n_subsets, rng)
        objective = evaluator.bind(replace(plain, dataset=_with_shuffles(dataset, feature, n_shuffles, rng)))
        scores = _scores(objective.score, contexts, feature, n_shuffles)
        works = np.isfinite(scores).all(axis=1)
        if not works.any():
            rows.append((None, *[np.nan] * 4))
            continue
        gains = np.full((len(contexts), 1 + n_shuffles), np.nan)
        gains[works] = scores[works, 1:] - scores[works, :1]
        rounding = _ROUNDING * abs(scores[works]).max()
        # Each context is another chance of a false positive, so they share alpha. The first gets half of it.
        alphas = alpha / 2 / np.where(np.arange(len(contexts)) == 0, 1, len(contexts) - 1)
        thresholds = np.maximum(_chance_thresholds(gains[:, 1:], alphas), min_gain)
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
    """The distinct subsets to add the feature to: all the other features, then none, then random ones."""
    others = np.arange(n_features) != feature
    drawn = others & (rng.random((n_random, n_features)) < rng.random((n_random, 1)))
    contexts = np.vstack([others, np.zeros_like(others), drawn])
    return contexts[np.sort(np.unique(contexts, axis=0, return_index=True)[1])]


def _with_shuffles(dataset: Dataset, feature: int, count: int, rng: np.random.Generator) -> Dataset:
    """The data set with shuffled copies of one feature as extra columns.

    The copies keep the feature's label, so that a model that names its columns treats them as that feature. The
    labels cannot clash, since no subset holds more than one of them.
    """
    column = dataset.frame.iloc[:, feature]
    copies = [column.iloc[_shuffle(dataset, rng)].reset_index(drop=True) for _ in range(count)]
    frame = pd.concat([dataset.frame.reset_index(drop=True), *copies], axis=1)
    schema = Schema.of(frame)
    return replace(dataset, schema=schema, values=schema.encode(frame), frame=frame)


def _shuffle(dataset: Dataset, rng: np.random.Generator) -> Int[np.ndarray, " rows"]:
    """For each row, the row whose value it takes. A group takes the values of a random group, in random order.

    Noise that is constant within groups has few independent values, so it often matches the target by chance.
    Shuffling single rows would understate that chance.
    """
    rows, sources = np.flatnonzero(dataset.weights), np.arange(dataset.n_rows)
    shuffled = rng.permutation(rows)
    if dataset.groups is None:
        sources[rows] = shuffled
        return sources
    receiving_rows, giving_rows = (
        each[np.argsort(dataset.groups[each], kind="stable")] for each in (rows, shuffled)
    )
    sizes = np.unique(dataset.groups[rows], return_counts=True)[1]
    starts, donors = np.cumsum(sizes) - sizes, np.repeat(rng.permutation(len(sizes)), sizes)
    sources[receiving_rows] = giving_rows[starts[donors] + np.arange(len(rows)) % sizes[donors]]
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


def _chance_thresholds(
    noise: Float[np.ndarray, "contexts shuffles"], alpha: Float[np.ndarray, " contexts"]
) -> Float[np.ndarray, " contexts"]:
    """The gain that one more shuffle would exceed with probability ``alpha``: a one-sided prediction bound.

    Scores are discrete, and a few shuffles can agree by luck, so each variance is raised to at least the median.
    The bound is at least zero, because a feature is not relevant merely for doing less harm than its shuffles.
    """
    n_shuffles = noise.shape[1]
    variances = noise.var(axis=1, ddof=1)
    spreads = np.sqrt(np.maximum(variances, np.nanmedian(variances)) * (1 + 1 / n_shuffles))
    return np.maximum(noise.mean(axis=1) + stats.t.isf(alpha, n_shuffles - 1) * spreads, 0)
