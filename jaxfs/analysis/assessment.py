"""What nested cross-validation found."""

from collections.abc import Hashable
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from jaxtyping import Bool

from jaxfs._utils.text import html_facts, score_text, with_error
from jaxfs.analysis.refits import Refits, Refitted
from jaxfs.analysis.stability import stability
from jaxfs.analysis.uncertainty import Uncertainty
from jaxfs.analysis.verdict import BETTER, GUESSES, Evidence, on_chance, verdict
from jaxfs.data.targets import CLASSIFICATION, REGRESSION

SCORES = {
    "score": "selected features",
    "baseline_score": "all features",
    "random_score": "random subsets of that size",
    "majority_score": "the majority class",
}
_TIE = 1e-9  # Scores that differ by less than this share are equal but for rounding.
_LABELS = {CLASSIFICATION: SCORES, REGRESSION: SCORES | {"majority_score": "the mean"}}
_MAX_LOSSES_SHOWN = 5
# These are the scikit-learn models that use no features.
_DUMMIES = {CLASSIFICATION: "DummyClassifier", REGRESSION: "DummyRegressor"}


def replace_failures(folds: pd.DataFrame, model: str, task: str) -> tuple[pd.DataFrame, list[str]]:
    """Replace the scores of minus infinity that mark where the model failed, and write notices about them.

    A failed subset gets the score of no features, since leaving its fold out would flatter it. If the model
    ever failed on all features, they get no score in any fold, since a made-up one would look like a gain from
    selecting.
    """
    failed = folds[list(SCORES)] == -np.inf
    if failed["majority_score"].any():
        raise ValueError(f"The scorer must also work on a {_DUMMIES[task]}, which predicts {GUESSES[task]}.")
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
        f"{model} failed on {counts} of {len(folds)} folds, and counts there as predicting {GUESSES[task]}."
    )
    return folds.assign(**replaced), [*notices, notice]


@dataclass(frozen=True, eq=False, repr=False)
class Assessment:
    """How well a way of selecting features does on rows that it never saw. ``assess`` returns one.

    Each score is a mean over the outer folds. In each fold the selector chooses a subset from the training rows,
    and a model, called the final model, is trained on that subset and scored on the held-out rows. Start
    with ``verdict``, ``summary`` and ``by_model``.

    If there are several final models, the figures are those of the headline model, which did best within the
    first fold's training rows. ``by_model`` shows them all.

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
        model: The name of the final model, or of the headline one.
        seed: The ``random_state`` that repeats this assessment.
        notices: What was unusual about the rows or the folds, in plain sentences.
        feature_labels: The table's column labels, or ``None`` if they are all text and so equal
            ``feature_names``.
        task: Whether the target was taken for ``"classification"`` or ``"regression"``.
        uncertainty: What the held-out rows show about the precision of the scores. The errors are made from it.
        margin: The largest loss that the verdict calls no worse. It is 0.02, or for a score that has units of its
            own, such as RMSE, 2% of the score of no features.
        keeps_all: Whether every fold kept all the features.
        fingerprints: Hashes of the table, by which ``write_report`` tells whether a result comes from the same one.
        on_test: Whether the held-out rows were a second table. They then count as one fold.
        others: The assessments of the same subsets by the other final models. They have no random subsets.
        target: The target's name, or ``None`` if ``y`` had none.
        n_rows: How many rows the table has, not counting a test table's.
        permuted_scores: The ``score`` of each permuted target, or NaN for one that could not be assessed.
        permuted: What was permuted and how, such as ``"the target shuffled"``, or ``None`` if nothing was.
        refits: What ``curve`` and ``drop_losses`` are read from. It holds a copy of the table, which is never
            pickled: pickling computes both, and stores them instead.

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
    _: KW_ONLY
    uncertainty: Uncertainty
    margin: float
    keeps_all: bool
    fingerprints: tuple[str, ...]
    on_test: bool = False
    others: tuple["Assessment", ...] = ()
    target: str | None = None
    n_rows: int = 0
    permuted_scores: tuple[float, ...] = ()
    permuted: str | None = None
    refits: Refits | Refitted = field(default_factory=Refitted)

    @property
    def score(self) -> float:
        """The held-out score of the selected features."""
        return float(self.folds["score"].mean())

    @property
    def standard_error(self) -> float:
        """The standard error of ``score``.

        It comes from the spread between the folds, widened by Nadeau and Bengio's correction because the folds
        share training rows. One split takes it from the held-out rows instead. It is never below the bound in
        ``least_errors``, and it is rough if the folds are few.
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
        """The standard error of ``gain``, which is never zero.

        It comes from the paired losses of the held-out rows, and from any further spread of the gain between the
        folds. It is widened because the folds share training rows.
        """
        return self._evidence.gain.error

    @property
    def gain_interval(self) -> tuple[float, float]:
        """A 95% interval for the gain that this way of selecting gives on tables of the folds' training size.

        With a test table, it is for the gain of this very subset on rows like the test table's.
        """
        return self._evidence.gain[2:]

    @property
    def p_value(self) -> float | None:
        """The chance of so high a ``score`` if the features said nothing about the target.

        It is (1 + count) / (1 + N), where count is how many of the N ``permuted_scores`` are as high. It is
        ``None`` unless ``assess`` was given ``permutations``.
        """
        if not self.permuted_scores:
            return None
        n_lower = np.sum(np.less(self.permuted_scores, self.score - _TIE * abs(self.score)))
        return float(1 + len(self.permuted_scores) - n_lower) / (1 + len(self.permuted_scores))

    @property
    def outcome(self) -> str:
        """The verdict on the headline model in a word or two. It is the first of these that holds:

        - ``"no signal"``: the subset does not clearly beat a model with no features.
        - ``"better"``: ``gain_interval`` is above zero.
        - ``"no worse"``: it is above ``-margin``.
        - ``"worse"``: it is below zero.
        - ``"unclear"``: there are too few rows to tell.
        """
        return self._evidence.outcome

    @property
    def losses(self) -> tuple[str, ...]:
        """A sentence for each other final model that lost by the selection, clearly or by over half the ``margin``."""
        return tuple(
            f"{each._evidence.change_with_interval}." for each in self.others if each._evidence.has_lost
        )

    @property
    def helped(self) -> bool:
        """Whether the ``outcome`` is ``"better"``, and no other final model lost.

        Even if not, an equal score from fewer features can be worth having.
        """
        return self.outcome == BETTER and not self.losses

    @property
    def verdict(self) -> str:
        """Whether selection helped, in a sentence that names any model that lost.

        A second sentence follows if the folds chose very different subsets, and another gives any ``p_value``.
        """
        others = [each._evidence for each in self.others]
        words = verdict(self._evidence, others, self.task, self.keeps_all, self.stability)
        if self.p_value is None:
            return words
        return f"{words} {on_chance(self.outcome, self.p_value, len(self.permuted_scores))}"

    @property
    def by_model(self) -> pd.DataFrame:
        """A row for each final model, by its name, with the headline model first.

        The columns are ``score`` (with the subset), ``baseline_score`` (with all features), ``gain``,
        ``gain_standard_error``, and ``gain_low`` and ``gain_high``, which are the ends of ``gain_interval``.
        """
        rows = {
            each.model: (each.score, each.baseline_score, *each._evidence.gain)
            for each in (self, *self.others)
        }
        columns = ["score", "baseline_score", "gain", "gain_standard_error", "gain_low", "gain_high"]
        return pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("model")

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
        shares = pd.Series(self.masks.mean(axis=0), self._labels)
        return shares.sort_values(ascending=False, kind="stable").rename("frequency")

    @property
    def curve(self) -> pd.DataFrame:
        """The held-out ``score`` and its ``standard_error`` at up to ten subset sizes, indexed by ``size``.

        Each fold is scored on its own best subset of that size, from its ``trade_off``, so only sizes that every
        fold reached are shown. It is empty unless the selector is a ``FeatureSelector``. The model is refitted
        for it when it is first read.
        """
        points = self.refits.curve or {}
        sizes = pd.Index(list(points), dtype=int, name="size")
        return pd.DataFrame(list(points.values()), sizes, ["score", "standard_error"], float)

    @property
    def drop_losses(self) -> pd.Series:
        """The held-out score that the model loses when refitted without a feature, by label, from highest to lowest.

        Each loss is a mean over the folds whose subset holds the feature. It is small if other chosen features
        can stand in. If the folds chose over 30 features between them, only the 30 that they chose most often are
        listed. The model is refitted for it when it is first read.
        """
        by_index = self.refits.drop_losses or {}
        losses = pd.Series(list(by_index.values()), self._labels[list(by_index)], float, "drop_loss")
        return losses.sort_values(ascending=False, kind="stable")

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

    @property
    def protocol(self) -> str:
        """How the rows were held out, in a few words."""
        if len(self.folds) > 1:
            return f"selecting anew in each of {len(self.folds)} folds"
        n_train, n_queries = self.folds[["train_rows", "query_rows"]].iloc[0]
        where = "of a test table" if self.on_test else "others"
        return f"selecting on {n_train:,} rows and scoring on {n_queries:,} {where}"

    def _repr_html_(self) -> str:
        facts = {
            "Target": f"{'y' if self.target is None else self.target}, in {self.n_rows:,} rows",
            "Verdict": self.verdict,
            f"Held-out {self.scoring}": f"of {self.model}, {self.protocol}, seed {self.seed}",
            **{row.Index: with_error(row.score, row.standard_error) for row in self.summary.itertuples()},
            **{
                each.model: f"{score_text(each.score)} with the subset, {score_text(each.baseline_score)} with all "
                f"features, gain {with_error(each.gain, each.gain_standard_error, each.score)}"
                for each in (self, *self.others)
                if self.others
            },
            "Features kept": f"{self.size:.1f} of {len(self.feature_names):,}",
            **({"Stability": f"{self.stability:.2f}"} if len(self.folds) > 1 else {}),
        }
        # These take more fits. Those of the built-in families are quick, but the user's own model may not be.
        if self.others:
            for label, scores in (
                ("Score by size", self.curve["score"]),
                ("Largest losses if dropped", self.drop_losses.head(_MAX_LOSSES_SHOWN)),
            ):
                if len(scores):
                    facts[label] = "; ".join(
                        f"{at}: {score_text(each, self.score)}" for at, each in scores.items()
                    )
        return html_facts([*facts.items(), *(("Notice", notice) for notice in self.notices)])

    def __repr__(self) -> str:
        others = "".join(
            f"; {each.model} {score_text(each.score)}, {score_text(each.baseline_score)} with all"
            for each in self.others
        )
        stable = f", stability {self.stability:.2f}" * (len(self.folds) > 1)
        chance = "" if self.p_value is None else f", p = {self.p_value:.3g}"
        return (
            f"Assessment(held-out {self.scoring} of {self.model} {score_text(self.score)} +/- "
            f"{score_text(self.standard_error, self.score)} with {self.size:.3g} of {len(self.feature_names)} "
            f"features, {score_text(self.baseline_score)} with all{stable}{chance}{others})"
        )

    @property
    def _labels(self) -> pd.Index:
        return pd.Index(self.feature_labels or self.feature_names, name="feature", tupleize_cols=False)

    @cached_property
    def _evidence(self) -> Evidence:
        return Evidence(
            self.model,
            self.score,
            gain=self.uncertainty.gain(self.folds),
            signal=self.uncertainty.signal(self.folds, "score"),
            baseline_signal=self.uncertainty.signal(self.folds, "baseline_score"),
            margin=self.margin,
            is_error=self.task == REGRESSION and self.scoring.startswith("neg_"),
        )

    def _error_of(self, column: str) -> float:
        least = self.least_errors.get(column, np.nan)
        return self.uncertainty.score_error(self.folds[column], self.uncertainty.row_variance(column), least)
