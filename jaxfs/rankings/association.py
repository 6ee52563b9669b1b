"""Rankings by the association between a discretised feature and the class, in their contingency table."""

from functools import cached_property

import numpy as np
from jaxtyping import Float, Int

from jaxfs.data.dataset import Dataset
from jaxfs.data.discretisation import discretise, with_binned_target
from jaxfs.data.grouping import CodedColumns
from jaxfs.rankings.bit_tables import BitColumns
from jaxfs.rankings.contingency import TableStatistics, table_statistics


class Associations:
    """Discretises a dataset once, and cross-tabulates its features with the class or with each other.

    A numeric target is first cut into classes by its quantiles.

    Args:
        missing_is_value: Whether missing counts as a value of its own. Otherwise a row with a missing value
            is shared among the known values.
    """

    def __init__(self, dataset: Dataset, n_threads: int, missing_is_value: bool = False) -> None:
        dataset = with_binned_target(dataset.counted())
        codes, n_codes = discretise(dataset, n_threads)
        # The class is the last column. A column's highest code means missing, so adding a code that no row has
        # turns missing into an ordinary value.
        self._columns = CodedColumns(
            np.vstack([codes, dataset.labels]), np.append(n_codes + missing_is_value, dataset.n_classes + 1)
        )
        self._weights, self._n_features, self._n_threads = dataset.weights, dataset.n_features, n_threads

    def with_class(self) -> TableStatistics:
        """The statistics of each feature's table with the class. The feature is the first of the pair."""
        return self._statistics(np.arange(self._n_features), np.full(self._n_features, self._n_features))

    def between(
        self, firsts: Int[np.ndarray, " pairs"], seconds: Int[np.ndarray, " pairs"]
    ) -> Float[np.ndarray, " pairs"]:
        """The symmetrical uncertainty of the given pairs of features."""
        uncertainties = self._bit_columns.uncertainties(firsts, seconds, self._n_threads)
        if len(rest := np.flatnonzero(np.isnan(uncertainties))):
            uncertainties[rest] = self._statistics(firsts[rest], seconds[rest]).symmetrical_uncertainty
        return uncertainties

    @cached_property
    def _bit_columns(self) -> BitColumns:
        return BitColumns.of(self._columns, self._weights)

    def _statistics(
        self, firsts: Int[np.ndarray, " pairs"], seconds: Int[np.ndarray, " pairs"]
    ) -> TableStatistics:
        return table_statistics(self._columns, self._weights, firsts, seconds, self._n_threads)


def info_gain(dataset: Dataset, n_threads: int) -> Float[np.ndarray, " features"]:
    """The information gain, H(class) - H(class | feature), in bits."""
    return Associations(dataset, n_threads).with_class().information.copy()


def gain_ratio(dataset: Dataset, n_threads: int) -> Float[np.ndarray, " features"]:
    """The information gain divided by H(feature)."""
    return Associations(dataset, n_threads).with_class().gain_ratio


def symmetrical_uncertainty(dataset: Dataset, n_threads: int) -> Float[np.ndarray, " features"]:
    """The information gain divided by the mean of H(feature) and H(class)."""
    return Associations(dataset, n_threads).with_class().symmetrical_uncertainty


def chi_squared(dataset: Dataset, n_threads: int) -> Float[np.ndarray, " features"]:
    """Pearson's chi-squared statistic, without a continuity correction."""
    return Associations(dataset, n_threads).with_class().chi_squared.copy()
