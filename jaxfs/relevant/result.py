"""The answer of ``AllRelevantSelector``, as arrays, as a table and in words."""

import textwrap
from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from jaxfs import __version__
from jaxfs._utils.text import html_facts, listed, printable
from jaxfs.relevant.clusters import MIN_CORRELATION
from jaxfs.relevant.rounds import HALVES_PER_ROUND

_MAX_LINES, _LINE_WIDTH = 20, 100


@dataclass(frozen=True, eq=False, repr=False)
class RelevantFeatures:
    """Every feature's q-value, which a fitted ``AllRelevantSelector`` holds in ``result_``.

    Printing it gives the answer and the best features. Strongly correlated features form a cluster, which is tested
    as one, so its members have the same figures.

    Attributes:
        feature_names: The name of each column.
        q_values: For each feature, the lowest false discovery rate at which it would be listed.
        scores: How far each feature stands out from the decoys. They order features of equal q-value.
        clusters: A number for each feature's cluster, or -1 if the feature was not tested.
        frequencies: The share of the half samples in which boosted trees gained more from the feature than from any
            decoy. It is low for a feature whose signal the trees take from others.
        shows_alone: Whether a listed feature would also be listed for its own association with the target. If not,
            it was found only with the help of other features.
        fdr: The false discovery rate that was asked for.
        task: ``"classification"`` or ``"regression"``.
        n_rows: How many rows were used.
        n_groups: How many groups of related rows they form, or ``None`` if they are independent.
        n_rounds: How many decoys each feature had.
        seed: The ``random_state`` that repeats this result.
        notices: Sentences that say what was set aside, sampled or found suspicious.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> result = jaxfs.AllRelevantSelector(random_state=0).fit(X, y).result_
        >>> result.headline
        'Found 4 of 4 features at a false discovery rate of 0.1'
        >>> result.table.columns.tolist()
        ['q_value', 'relevant', 'cluster', 'shows_alone', 'frequency']
    """

    feature_names: tuple[str, ...]
    q_values: Float[np.ndarray, " features"]
    scores: Float[np.ndarray, " features"]
    clusters: Int[np.ndarray, " features"]
    frequencies: Float[np.ndarray, " features"]
    shows_alone: Bool[np.ndarray, " features"]
    fdr: float
    task: str
    n_rows: int
    n_groups: int | None
    n_rounds: int
    seed: int
    notices: tuple[str, ...]

    @property
    def support(self) -> Bool[np.ndarray, " features"]:
        """Which features have a q-value of at most ``fdr``."""
        return self.q_values <= self.fdr

    @property
    def ranked_clusters(self) -> list[Int[np.ndarray, " members"]]:
        """The positions of each tested cluster's features, with the best cluster first."""
        order = self._order[: np.count_nonzero(self.clusters >= 0)]
        return np.split(order, np.flatnonzero(np.diff(self.clusters[order])) + 1) if len(order) else []

    @property
    def found(self) -> list[Int[np.ndarray, " members"]]:
        """Those of ``ranked_clusters`` that are listed."""
        return self.ranked_clusters[: len(np.unique(self.clusters[self.support]))]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each feature, with the best first. Clusters are numbered from 1 in that order."""
        order, support = self._order, self.support
        ranks = pd.Series(pd.factorize(self.clusters[order])[0] + 1, dtype="Int64").mask(
            self.clusters[order] < 0
        )
        columns = {
            "q_value": self.q_values[order],
            "relevant": support[order],
            "cluster": ranks.array,
            "shows_alone": self.shows_alone[order],
            "frequency": self.frequencies[order],
        }
        return pd.DataFrame(columns, pd.Index([self.feature_names[each] for each in order], name="feature"))

    @property
    def headline(self) -> str:
        """The answer in one line."""
        count = f"{self.support.sum():,}" if self.support.any() else "none"
        return f"Found {count} of {len(self.q_values):,} features at a false discovery rate of {self.fdr:g}"

    @property
    def explanation(self) -> str:
        """What the list means, or why it is empty."""
        if self.support.any():
            n_found = len(np.unique(self.clusters[self.support]))
            clustered = (
                f" Strongly correlated features were tested as one, so the list makes {n_found:,} "
                f"separate finding{'s' * (n_found > 1)}."
            )
            return (
                f"On average, at most {100 * self.fdr:g}% of such a list is unrelated to the target. "
                "A listed feature may be a proxy for another, and need not be a cause."
            ) + clustered * bool(n_found < self.support.sum())
        best = self._order[0]
        closest = (
            f" The closest is {self.feature_names[best]!r}, with a q-value of {self.q_values[best]:.2g}."
        )
        return (
            "No feature stood out clearly from shuffled copies of the columns."
            f"{closest * bool(self.q_values[best] < 1)} That does not show that none matters: "
            f"an effect may be too weak to see in {self.sample}."
        )

    @property
    def sample(self) -> str:
        """The number of rows, and of groups if there are any, in words."""
        return f"{self.n_rows:,} rows" + ("" if self.n_groups is None else f" in {self.n_groups:,} groups")

    @property
    def methods(self) -> str:
        """A paragraph for the methods section of a paper."""
        grouped = " Half samples and shuffles kept groups whole." * (self.n_groups is not None)
        return (
            f"We tested {np.count_nonzero(self.clusters >= 0):,} features on {self.sample} with AllRelevantSelector "
            f"in jaxfs {__version__} (seed {self.seed}). Features were first clustered, without the target, where "
            f"their rank correlation with a central feature was at least about {MIN_CORRELATION}. Each cluster was "
            f"scored by its gain in boosted trees on {HALVES_PER_ROUND * self.n_rounds} complementary half samples, "
            "and by its association with the target: alone, adjusted for an additive model of the other features, and "
            f"in a product with another feature. Its q-value was estimated from {self.n_rounds} row-shuffled copies of "
            f"the table's columns, which were scored in the same fits.{grouped} Features with a q-value of at most "
            f"{self.fdr:g} were declared relevant, and there were {self.support.sum():,}."
        )

    def lines(self, limit: int | None = None) -> list[str]:
        """The answer as lines of text.

        Args:
            limit: The most clusters to show. By default all the listed ones are shown.
        """
        rows = [f"{q:>7}  {shows:<11}  {names}" for q, shows, names in self._rows(limit)]
        return [
            f"{self.headline}.",
            *textwrap.wrap(self.explanation, _LINE_WIDTH),
            *["", "q-value  shows        features"] * bool(rows),
            *rows,
        ]

    def __repr__(self) -> str:
        return "\n".join(map(printable, [*self.lines(_MAX_LINES), *self.notices]))

    def _repr_html_(self) -> str:
        rows = [(f"q = {q}, {shows}" if q else "", names) for q, shows, names in self._rows(_MAX_LINES)]
        notices = [("notice", notice) for notice in self.notices]
        return html_facts([("answer", f"{self.headline}. {self.explanation}"), *rows, *notices])

    @property
    def _order(self) -> Int[np.ndarray, " features"]:
        return np.lexsort((self.clusters, -self.scores, self.clusters < 0))

    def _rows(self, limit: int | None) -> list[tuple[str, str, str]]:
        found = self.found
        rows = [
            (
                f"{self.q_values[members[0]]:#.2g}",
                "alone" if self.shows_alone[members[0]] else "with others",
                listed([self.feature_names[each] for each in members]),
            )
            for members in found[:limit]
        ]
        return rows + [("", "", f"and {len(found) - len(rows):,} more clusters")] * (len(rows) < len(found))
