"""``AllRelevantSelector``: every feature that is related to the target, as a scikit-learn transformer."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import validate_data

from jaxfs._utils.options import check_flag, check_number
from jaxfs._utils.threads import count_threads
from jaxfs.data.screening import Screening, screen
from jaxfs.engine.labels import labels_of
from jaxfs.engine.progress import counting
from jaxfs.estimators.transforming import ColumnSelector
from jaxfs.relevant.procedure import count_rounds, find_relevant
from jaxfs.selection.columns import excluded_by_all, kept_columns
from jaxfs.selection.encoding import encode_table
from jaxfs.selection.seeds import draw_seed


class AllRelevantSelector(ColumnSelector):
    """Find every feature that is related to the target, at a stated false discovery rate.

    ``FeatureSelector`` finds a small subset that is enough for a model. This finds all the features that carry a
    signal, including those that repeat each other's, and those that matter only together. It may find none.

    Strongly correlated features are first joined into clusters. Boosted trees are then fitted to many half samples of
    the rows, as in stability selection. The fits also hold *decoys*, which are copies of the features with their rows
    shuffled. The decoys that score as well as a list of features show how many of that list to expect by chance. The
    estimate assumes that the rows, or their ``groups``, are independent.

    The table may mix numbers, categories and missing values, or be sparse. It is screened as by ``FeatureSelector``.

    Args:
        fdr: The false discovery rate, from 0.001 to 0.5: the share of the selected features that may on average be
            unrelated to the target. Below 0.05 the time grows as ``1 / fdr``.
        random_state: The seed, which makes the result repeatable. The seed that was used is in ``result_.seed``.
        n_jobs: How many threads to use. ``None`` uses every core. The result does not depend on it.
        progress: Whether to show a progress bar. ``None`` shows one in terminals and notebooks.
        exclude: Features not to test, by label or position.
        keep: Columns that screening must not set aside or treat as ids, by label or position, or ``True`` for all.
        screen: Whether to screen the table. ``False`` tests every column, and takes every row as independent unless
            there are ``groups``.
        task: ``"classification"``, ``"regression"`` or ``"auto"``, as in ``FeatureSelector``.

    Attributes:
        support_: A boolean for each feature, which is true if its q-value is at most ``fdr``.
        q_values_: For each feature, the lowest false discovery rate at which it would be selected. It is 1 for a
            feature that was not tested.
        result_: The ``RelevantFeatures``, with the clusters, a table and the notices.
        n_features_in_: The number of columns seen in ``fit``.
        feature_names_in_: Their names, if they were all text.

    Example:
        Neither of the first two columns says anything about the class without the other.

        >>> import numpy as np
        >>> X = np.random.default_rng(0).normal(size=(300, 20))
        >>> selector = jaxfs.AllRelevantSelector(fdr=0.05, random_state=0).fit(X, X[:, 0] * X[:, 1] > 0)
        >>> selector.get_support(indices=True).tolist()
        [0, 1]

    References:
        Shah and Samworth, "Variable Selection with Error Control: Another Look at Stability Selection", Journal of
        the Royal Statistical Society B, 2013.

        Melikechi, Dunson and Miller, "Nonparametric IPSS: Fast, Flexible Feature Selection with False Discovery
        Control", Bioinformatics, 2025.

        Tusher, Tibshirani and Chu, "Significance Analysis of Microarrays Applied to the Ionizing Radiation
        Response", PNAS, 2001.
    """

    def __init__(
        self,
        fdr: float = 0.1,
        *,
        random_state: Any = None,
        n_jobs: int | None = None,
        progress: bool | None = None,
        exclude: Sequence[Hashable] | None = None,
        keep: Sequence[Hashable] | bool | None = None,
        screen: bool = True,
        task: str = "auto",
    ) -> None:
        self.fdr = fdr
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress
        self.exclude = exclude
        self.keep = keep
        self.screen = screen
        self.task = task

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Give each feature a q-value, and select those at or under ``fdr``.

        Args:
            X: A DataFrame, an array or a sparse matrix, with a column for each feature.
            y: Each row's class or number.
            groups: Each row's group, such as its patient. Half samples and shuffles keep each group whole.
            sample_weight: Each row's weight. A heavy row counts for more, but is still one observation.

        Returns:
            The selector itself.
        """
        check_number("fdr", self.fdr, 0.001, 0.5)
        check_flag("screen", self.screen)
        fdr, seed, n_threads = float(self.fdr), draw_seed(self.random_state), count_threads(self.n_jobs)
        excluded = partial(excluded_by_all, [self.exclude])
        dataset = encode_table(X, y, groups, sample_weight, self.task, (), None, excluded, allow_sparse=True)
        # A spare instance checks the column names, so that this one stays unfitted if they are invalid.
        validate_data(AllRelevantSelector(), X, skip_check_array=True)
        allowed = ~np.isin(np.arange(dataset.n_features), list(excluded(dataset.columns)))
        kept = kept_columns(self.keep, dataset.columns)
        screening = screen(dataset, allowed, kept) if self.screen else Screening.blank(dataset)
        with counting(self.progress, count_rounds(fdr), "rounds") as on_round:
            result = find_relevant(dataset, allowed, screening, fdr, seed, n_threads, on_round)
        validate_data(self, dataset.frame if hasattr(X, "to_pandas") else X, skip_check_array=True)
        self.result_, self.support_, self.q_values_ = result, result.support, result.q_values.copy()
        self._labels = labels_of(dataset.columns)
        return self

    def _fitted_labels(self) -> tuple[Hashable, ...] | None:
        return self._labels
