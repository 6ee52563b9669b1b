"""What nested cross-validation found."""

import math
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Bool

from jaxfs._utils.text import html_facts, score_text, with_error
from jaxfs.analysis.stability import stability

SCORES = {
    "score": "selected features",
    "baseline_score": "all features",
    "random_score": "random subsets of that size",
    "majority_score": "the majority class",
}


def replace_failures(folds: pd.DataFrame, model: str) -> tuple[pd.DataFrame, list[str]]:
    """The folds without minus infinity where the model failed, and notices if it did.

    A subset gets the majority class's score, since leaving its fold out would flatter it. All features get
    no score in any fold, since any stand-in would be reported as a gain from selecting.
    """
    failed = folds[list(SCORES)] == -np.inf
    if failed["majority_score"].any():
        raise ValueError(
            "The scorer must also work on a DummyClassifier, which predicts the commonest class."
        )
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
    notice = f"{model} failed on {counts} of {len(folds)} folds, and counts there as predicting the commonest class."
    return folds.assign(**replaced), [*notices, notice]


@dataclass(frozen=True, eq=False, repr=False)
class Assessment:
    """How a way of selecting does on rows that it never saw. Scores are means over the outer folds.

    Attributes:
        folds: A row for each outer fold: its four scores, the subset's size, and its numbers of rows.
        masks: Each fold's subset.
        seconds: The mean time of a selection, compiling included.
        least_errors: The binomial error of ``score`` and ``baseline_score``, since a few folds can agree by luck.
        model: The final model's name.
        seed: The ``random_state`` that repeats this assessment.
        notices: What was unusual about the rows or the folds, in plain sentences.
        feature_labels: The table's column labels, unless they are all text and so equal ``feature_names``.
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

    @property
    def score(self) -> float:
        """The held-out score of the selected features."""
        return float(self.folds["score"].mean())

    @property
    def standard_error(self) -> float:
        """That score's."""
        return self._error_of("score")

    @property
    def baseline_score(self) -> float:
        """The held-out score of all features, less excluded columns and row ids. NaN if the model failed."""
        return float(self.folds["baseline_score"].mean())

    @property
    def random_score(self) -> float:
        """The held-out score of random subsets of the selection's size."""
        return float(self.folds["random_score"].mean())

    @property
    def majority_score(self) -> float:
        """The held-out score of always predicting the commonest class."""
        return float(self.folds["majority_score"].mean())

    @property
    def gain(self) -> float:
        """What selecting adds to the score of all features."""
        return self.score - self.baseline_score

    @property
    def gain_standard_error(self) -> float:
        """The gain's, from the differences within folds."""
        return self._standard_error(self.folds["score"] - self.folds["baseline_score"])

    @property
    def helped(self) -> bool:
        """Whether the selection beats both all features and the majority class by over a standard error."""
        return bool(self._beats_guessing and self.gain > np.nan_to_num(self.gain_standard_error))

    @property
    def verdict(self) -> str:
        """Whether selection helped, in a sentence."""
        if not self._beats_guessing:
            return "Selection did not help: it does not clearly beat always predicting the commonest class."
        if math.isnan(self.gain):
            return f"Whether selection helped is unknown: {self.model} failed on all features."
        if self.helped:
            return f"Selection helped: it scores {score_text(self.gain)} above all features."
        if -self.gain > np.nan_to_num(self.gain_standard_error):
            return f"Selection did not help: it scores {score_text(-self.gain)} below all features."
        return "Selection did not help the score, nor clearly harm it: it is level with all features."

    @property
    def size(self) -> float:
        """The mean number of features kept."""
        return float(self.folds["size"].mean())

    @property
    def stability(self) -> float:
        """Nogueira's index of the folds' subsets: 1 if they are the same, about 0 if they agree by chance."""
        return stability(self.masks)

    @property
    def frequencies(self) -> pd.Series:
        """The share of the folds that chose each feature, the most often chosen first."""
        labels = pd.Index(self.feature_labels or self.feature_names, name="feature", tupleize_cols=False)
        shares = pd.Series(self.masks.mean(axis=0), labels)
        return shares.sort_values(ascending=False, kind="stable").rename("frequency")

    @property
    def summary(self) -> pd.DataFrame:
        """Each score's mean, its standard error, and its standard deviation between the folds."""
        rows = {
            label: (scores.mean(), self._error_of(column), scores.std())
            for column, label in SCORES.items()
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
            f"{score_text(self.standard_error)} with {self.size:.3g} of {len(self.feature_names)} features, "
            f"{score_text(self.baseline_score)} with all, stability {self.stability:.2f})"
        )

    @property
    def _beats_guessing(self) -> bool:
        return bool(self.score - self.majority_score > np.nan_to_num(self.standard_error))

    def _error_of(self, column: str) -> float:
        return float(np.fmax(self._standard_error(self.folds[column]), self.least_errors.get(column, np.nan)))

    def _standard_error(self, scores: pd.Series) -> float:
        """With Nadeau and Bengio's (2003) allowance for folds that share their training rows."""
        overlap = self.folds["query_rows"].sum() / self.folds["train_rows"].sum()
        return float(scores.std() * math.sqrt(1 / len(scores) + overlap))
