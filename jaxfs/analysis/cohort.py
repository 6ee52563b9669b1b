"""A second table, on which a selection is scored once. It has no say in reading, screening or selecting."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from scipy import sparse

from jaxfs._utils.text import listed
from jaxfs.analysis.outer_folds import find_blocks
from jaxfs.data.dataset import Dataset
from jaxfs.data.limits import check_table
from jaxfs.data.per_row import check_weights, one_per_row
from jaxfs.data.schema import as_frame, check_finite
from jaxfs.data.sparse_columns import are_sparse, to_matrix
from jaxfs.data.sparse_dataset import SparseDataset
from jaxfs.data.target_encoding import encode_target
from jaxfs.data.targets import REGRESSION, Classes, Numbers, Target


@dataclass(frozen=True)
class Cohort:
    """The test table, as the user gave it.

    Attributes:
        has_names: Whether its columns have names. If not, they are matched by position.
        groups: A code for each row's group, or for the row if there are no groups.
        notices: What is doubtful about its groups.
    """

    table: pd.DataFrame | sparse.csc_array
    has_names: bool
    y: Any
    groups: Int[np.ndarray, " rows"]
    weights: Float[np.ndarray, " rows"]
    notices: tuple[str, ...]

    @classmethod
    def of(cls, test: Any, training_groups: Any) -> Self:
        """Check the ``test`` option of ``assess``."""
        if not (isinstance(test, tuple | list) and 2 <= len(test) <= 4):
            raise ValueError("test must be a tuple: (X, y), (X, y, groups) or (X, y, groups, sample_weight).")
        X, y, groups, sample_weight = list(test) + [None] * (4 - len(test))
        table = sparse.csc_array(X) if sparse.issparse(X) else as_frame(X, keep_sparse=True)
        n_rows, notices = table.shape[0], []
        if groups is not None:
            groups = pd.Index(one_per_row("The test table's groups", groups, n_rows))
        if training_groups is not None and groups is None:
            notices.append("The test table has no groups, so its rows count as independent in the errors.")
        elif training_groups is not None and len(shared := groups[groups.isin(training_groups)].unique()):
            notices.append(
                f"Groups in both the training and the test table: {listed(shared.tolist())}. If they are the same "
                "ones, the test score is optimistic."
            )
        codes = np.arange(n_rows) if groups is None else pd.factorize(groups)[0]
        return cls(
            table, hasattr(X, "columns"), y, codes, check_weights(sample_weight, n_rows), tuple(notices)
        )

    def after(self, dataset: Dataset, columns: Bool[np.ndarray, " features"]) -> tuple[Dataset, list[str]]:
        """The training table followed by these rows, which are encoded as it was. Also return any notices.

        Args:
            dataset: The training table, with a block for each row.
            columns: The features that may be scored. The test table need not have the others.
        """
        assert dataset.blocks is not None
        is_dense = ~dataset.is_sparse if isinstance(dataset, SparseDataset) else np.ones_like(columns)
        dense = np.flatnonzero(columns & is_dense)
        used, frame, notices = self._encode(dataset, dense)
        # Positions stand in for the labels, which may repeat.
        frames = dataset.frame.set_axis(np.flatnonzero(is_dense), axis=1), frame
        joined = replace(
            dataset,
            values=self._values_after(dataset, dense, used, np.flatnonzero(columns & ~is_dense)),
            target=self._target_after(dataset, used),
            weights=np.concatenate([dataset.weights, self.weights]),
            groups=None,
            frame=pd.concat(frames, ignore_index=True).set_axis(dataset.frame.columns, axis=1),
            related=np.concatenate([dataset.blocks, self.groups + dataset.blocks.max() + 1]),
        )
        blocks = find_blocks(joined, columns)[0]
        if n_copies := np.isin(blocks[dataset.n_rows :], blocks[: dataset.n_rows]).sum():
            notices.append(
                f"{n_copies:,} of {len(frame):,} test rows equal a training row, or share a group with one that "
                "does. So the test score is optimistic."
            )
        return replace(joined, related=blocks), [*self.notices, *notices]

    def _take(self, labels: pd.Index, features: Int[np.ndarray, " used"]) -> pd.DataFrame | sparse.csc_array:
        """The columns that match these features of a training table with these labels."""
        if self.has_names and not self.table.columns.equals(labels):
            features = find_columns(self.table.columns, labels[features])
        elif (width := self.table.shape[1]) != len(labels):
            raise ValueError(
                f"The test table has {width:,} columns, but the training table has {len(labels):,}."
            )
        return self.table[:, features] if sparse.issparse(self.table) else self.table.iloc[:, features]

    def _encode(
        self, dataset: Dataset, features: Int[np.ndarray, " used"]
    ) -> tuple[Float[np.ndarray, "rows used"], pd.DataFrame, list[str]]:
        """These dense features encoded, a frame of them under their positions, and any notice of new levels."""
        if not len(features):
            return np.empty((len(self.weights), 0)), pd.DataFrame(index=range(len(self.weights))), []
        labels, schema = dataset.columns[features], dataset.schema.take(features)
        check_table(taken := self._take(dataset.columns, features))
        frame = as_frame(taken).set_axis(labels, axis=1)
        try:
            frame = schema.retype(frame)
            used = schema.encode(frame)
        except ValueError as error:
            raise ValueError(f"In the test table: {error}") from error
        is_new = (used >= schema.n_levels) & (schema.n_levels > 0)
        used = np.where(is_new, np.nan, used)
        frame = frame.set_axis(features, axis=1)
        for position, dtype in enumerate(dataset.take(np.arange(0)).take_columns(features).frame.dtypes):
            if isinstance(dtype, pd.CategoricalDtype):
                codes = np.nan_to_num(used[:, position], nan=-1).astype(int)
                frame.isetitem(position, pd.Categorical.from_codes(codes, dtype=dtype))
        new = labels[is_new.any(axis=0)].tolist()
        notice = f"Categories that only the test table has count as missing, in {listed(new)}."
        return used, frame, [notice] * bool(new)

    def _values_after(
        self,
        dataset: Dataset,
        dense: Int[np.ndarray, " used"],
        used: Float[np.ndarray, "rows used"],
        others: Int[np.ndarray, " sparse"],
    ) -> Any:
        """Both tables' values, given those of the dense features. A column that is not scored is left blank."""
        if not isinstance(dataset, SparseDataset):
            values = np.full((len(used), dataset.n_features), np.nan)
            values[:, dense] = used
            return np.vstack([dataset.values, values])
        taken = self._take(dataset.columns, others)
        if isinstance(taken, pd.DataFrame):
            is_sparse = are_sparse(taken)
            others = np.concatenate([others[is_sparse], others[~is_sparse]])
            parts = [to_matrix(taken, is_sparse)] if is_sparse.any() else []
            taken = sparse.hstack([*parts, sparse.csc_array(taken.iloc[:, ~is_sparse].to_numpy(float))])
        cells = sparse.hstack([sparse.csc_array(used), taken], format="coo", dtype=float)
        places = cells.row, np.concatenate([dense, others])[cells.col]
        own = sparse.csc_array((cells.data, places), (len(used), dataset.n_features))
        check_finite(own, dataset.schema.names)
        own.eliminate_zeros()
        return sparse.vstack([dataset.values, own], format="csc").sorted_indices()

    def _target_after(self, dataset: Dataset, values: Float[np.ndarray, "rows features"]) -> Target:
        y = one_per_row("The test table's target", self.y, len(values))
        if dataset.is_regression:
            own = encode_target(y, values, REGRESSION, None).numbers()
        else:
            present = np.unique(dataset.labels)
            own = present[find_classes(y, dataset.classes[present])]
        if not np.ptp(own[self.weights > 0]):
            raise ValueError("The test table's target is the same in every row, so no score can be trusted.")
        both = np.concatenate([dataset.target.numbers(), own])
        return Numbers(both) if dataset.is_regression else Classes(both, dataset.classes)


def find_columns(test: pd.Index, needed: pd.Index) -> Int[np.ndarray, " needed"]:
    """Where the test table has each of these columns."""
    if missing := needed[~needed.isin(test)].tolist():
        raise ValueError(
            f"The test table lacks {len(missing):,} of the {len(needed):,} features: {listed(missing)}. The subset is "
            "compared with all of them, so exclude any that it cannot have."
        )
    positions = np.flatnonzero(test.isin(needed))
    if len(positions) != len(needed) or needed.has_duplicates:
        raise ValueError(
            "Columns that share a name cannot be matched, unless both tables have the same order."
        )
    return positions[test[positions].get_indexer(needed)]


def find_classes(y: Any, classes: Any) -> Int[np.ndarray, " rows"]:
    """Each test row's index into the training table's classes."""
    y, classes = pd.Index(y).astype(object), pd.Index(classes).astype(object)
    if ((labels := classes.get_indexer(y)) < 0).any():
        raise ValueError(
            f"The test table has classes that the training table lacks: {listed(y[labels < 0].unique().tolist())}. "
            f"Drop those rows, or rename them as one of {listed(classes.tolist())}."
        )
    return labels
