"""What nested cross-validation found."""

import math
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Bool

from jaxfs._utils.text import html_facts, score_text, with_error
from jaxfs.analysis.stability import stability
from jaxfs.data.targets import CLASSIFICATION, REGRESSION

SCORES = {
    "score": "selected features",
    "baseline_score": "all features",
    "random_score": "random subsets of that size",
    "majority_score": "the majority class",
}
_LABELS = {CLASSIFICATION: SCORES, REGRESSION: SCORES | {"majority_score": "the mean"}}
# What a model with no features predicts, and the scikit-learn model that does so.
_GUESSES = {CLASSIFICATION: "the commonest class", REGRESSION: "the mean"}
_DUMMIES = {CLASSIFICATION: "DummyClassifier", REGRESSION: "DummyRegressor"}


def replace_failures(folds: pd.DataFrame, model: str, task: str) -> tuple[pd.DataFrame, list[str]]:
    """Replace the scores of minus infinity that mark where the model failed, and write notices about them.

    A failed subset gets the score of no features, since leaving its fold out would flatter it. If the model
    ever failed on all features, they get no score in any fold, since a made-up one would look like a gain from
    selecting.
    """
    failed = folds[list(SCORES)] == -np.inf
    if failed["majority_score"].any():
        raise ValueError(f"The scorer must also work on a {_DUMMIES[task]}, which predicts {_GUESSES[task]}.")
    notices = []
    if n_failed := failed.pop("baseline_score").sum():
        folds = folds.assign(baseline_score=np.nan)
        notices.append(
            f"{model} failed on all features in {n_failed} of {len(folds)} folds, so they have no score, "
            "and the gain is unknown."
        )
    if not failed.any(axis=None):
        return folds, notices
    counts = ", and ".join(f"{SCORES[name]} in {count}" for name, count in failed.sum().items() if count)
    replaced = {name: folds[name].mask(failed[name], folds["majority_score"]) for name in failed}
    notice = (
        f"{model} failed on {counts} of {len(folds)} folds, and counts there as predicting {_GUESSES[task]}."
    )
    return folds.assign(**replaced), [*notices, notice]


@dataclass(frozen=True, eq=False, repr=False)
class Assessment:
    """How well a way of selecting features does on rows that it never saw. ``assess`` returns one.

    Each score is a mean over the outer folds. In each fold the selector chooses a subset from the training rows,
    and a model, called the final model, is trained on that subset and scored on the held-out rows. Start
    with ``verdict`` and ``summary``.

    Attributes:
        folds: A row for each outer fold, with its ``score``, ``baseline_score``, ``random_score`` and
            ``majority_score``, the subset's ``size``, and the numbers of ``train_rows`` and of held-out
            ``query_rows``.
        masks: Each fold's subset, as a row with a boolean for each feature.
        seconds: The mean time that one selection took, including any compilation.
        least_errors: Lower bounds on the standard errors of ``score`` and ``baseline_score``. They come from the
            metric and the number of rows, and are needed because a few folds can agree by luck.
        feature_names: The names of all the features, as text.
        scoring: The name of the metric.
        model: The name of the final model.
        seed: The ``random_state`` that repeats this assessment.
        notices: What was unusual about the rows or the folds, in plain sentences.
        feature_labels: The table's column labels, or ``None`` if they are all text and so equal
            ``feature_names``.
        task: Whether the target was taken for ``"classification"`` or ``"regression"``.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> assessment = jaxfs.assess(jaxfs.FeatureSelector("forward", "knn", max_features=1), X, y, cv=3)
        >>> assessment.size
        1.0
        >>> assessment.summary.index.tolist()
        ['selected features', 'all features', 'random subsets of that size', 'the majority class']

    References:
        Claude Nadeau and Yoshua Bengio, "Inference for the Generalization Error", Machine Learning 52, 2003.
    """

    folds: pd.DataFrame
    masks: Bool[np.ndarray, "folds features"]
    seconds: float
    least_errors: dict[str, float]
    feature_names: tuple[str, ...]
    scoring: str
    model: str
    seed: int
    notices: tuple[str, ...]
    feature_labels: tuple[Hashable, ...] | None = None
    task: str = CLASSIFICATION

    @property
    def score(self) -> float:
        """The held-out score of the selected features."""
        return float(self.folds["score"].mean())

    @property
    def standard_error(self) -> float:
        """The standard error of ``score``.

        It comes from the spread between the folds, widened by Nadeau and Bengio's correction because the folds
        share training rows. It is never below the bound in ``least_errors``, and it is rough if the folds are few.
        """
        return self._error_of("score")

    @property
    def baseline_score(self) -> float:
        """The held-out score with all features, or NaN if the final model failed on them.

        "All" leaves out the columns that the selector excludes, and those that screening set aside.
        """
        return float(self.folds["baseline_score"].mean())

    @property
    def random_score(self) -> float:
        """The held-out score of random subsets as large as the selected one, or NaN if ``n_random`` was 0."""
        return float(self.folds["random_score"].mean())

    @property
    def majority_score(self) -> float:
        """The held-out score of always predicting the commonest class, or the mean of a numeric target."""
        return float(self.folds["majority_score"].mean())

    @property
    def gain(self) -> float:
        """``score`` minus ``baseline_score``. It is positive if selecting did better than using all features."""
        return self.score - self.baseline_score

    @property
    def gain_standard_error(self) -> float:
        """The standard error of ``gain``, from the difference between the two scores in each fold."""
        return self._standard_error(self.folds["score"] - self.folds["baseline_score"])

    @property
    def helped(self) -> bool:
        """Whether the selection beats both all features and ``majority_score`` by over a standard error.

        Even if it does not, an equal score from fewer features can be worth having.
        """
        return bool(self._beats_guessing and self.gain > np.nan_to_num(self.gain_standard_error))

    @property
    def verdict(self) -> str:
        """Whether selection helped, in a sentence."""
        if not self._beats_guessing:
            return (
                f"Selection did not help: it does not clearly beat always predicting {_GUESSES[self.task]}."
            )
        if math.isnan(self.gain):
            return f"Whether selection helped is unknown: {self.model} failed on all features."
        if self.helped:
            return f"Selection helped: {self._gain_in_words}."
        if -self.gain > np.nan_to_num(self.gain_standard_error):
            return f"Selection did not help: {self._gain_in_words}."
        return (
            "Selection did not help the score, nor clearly harm it: it scores about the same as all features."
        )

    @property
    def size(self) -> float:
        """The mean number of features that a fold selected."""
        return float(self.folds["size"].mean())

    @property
    def stability(self) -> float:
        """How far the folds' subsets agree: 1 if they are the same, and about 0 if they agree only by chance.

        The function ``jaxfs.stability`` computes it.
        """
        return stability(self.masks)

    @property
    def frequencies(self) -> pd.Series:
        """The share of the folds that selected each feature, by its label, from highest to lowest."""
        labels = pd.Index(self.feature_labels or self.feature_names, name="feature", tupleize_cols=False)
        shares = pd.Series(self.masks.mean(axis=0), labels)
        return shares.sort_values(ascending=False, kind="stable").rename("frequency")

    @property
    def summary(self) -> pd.DataFrame:
        """A table that compares the selected features with all features, random subsets and the majority class.

        For a numeric target the last row is the score of predicting the mean. The columns are the mean ``score``,
        its ``standard_error``, and the ``spread``, which is the standard deviation between the folds. A row that
        has no score is left out.
        """
        rows = {
            label: (scores.mean(), self._error_of(column), scores.std())
            for column, label in _LABELS[self.task].items()
            if (scores := self.folds[column]).notna().any()
        }
        return pd.DataFrame.from_dict(rows, "index", columns=["score", "standard_error", "spread"])

    def _repr_html_(self) -> str:
        facts = {
            f"Held-out {self.scoring}": f"of {self.model}, over {len(self.folds)} folds, seed {self.seed}",
            **{row.Index: with_error(row.score, row.standard_error) for row in self.summary.itertuples()},
            "Features kept": f"{self.size:.1f} of {len(self.feature_names):,}",
            "Stability": f"{self.stability:.2f}",
            "Verdict": self.verdict,
        }
        return html_facts([*facts.items(), *(("Notice", notice) for notice in self.notices)])

    def __repr__(self) -> str:
        return (
            f"Assessment(held-out {self.scoring} {score_text(self.score)} +/- "
            f"{score_text(self.standard_error, self.score)} with {self.size:.3g} of {len(self.feature_names)} "
            f"features, {score_text(self.baseline_score)} with all, stability {self.stability:.2f})"
        )

    @property
    def _gain_in_words(self) -> str:
        gap = score_text(abs(self.gain), self.score)
        gap = gap if gap.strip("0.") else score_text(abs(self.gain))  # A clear gain must not read as zero.
        if self.task == REGRESSION and self.scoring.startswith("neg_"):
            return f"its error is {gap} {'lower' if self.gain > 0 else 'higher'} than with all features"
        return f"it scores {gap} {'above' if self.gain > 0 else 'below'} all features"

    @property
    def _beats_guessing(self) -> bool:
        return bool(self.score - self.majority_score > np.nan_to_num(self.standard_error))

    def _error_of(self, column: str) -> float:
        return float(np.fmax(self._standard_error(self.folds[column]), self.least_errors.get(column, np.nan)))

    def _standard_error(self, scores: pd.Series) -> float:
        """The standard error of the mean, with Nadeau and Bengio's correction for shared training rows."""
        overlap = self.folds["query_rows"].sum() / self.folds["train_rows"].sum()
        return float(scores.std() * math.sqrt(1 / len(scores) + overlap))
