"""The outer folds of an assessment. A selection sees neither its held-out rows nor any copy or relative of them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress, starmap
from numbers import Integral
from typing import Any

import numpy as np
from jaxtyping import Bool, Int
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from jaxfs._utils.options import check_count
from jaxfs.data.chronology import forward_folds
from jaxfs.data.copies import equal_by_chance, first_copy_of, first_rows, join
from jaxfs.data.dataset import Dataset
from jaxfs.data.splits import Fold, make_validation, quiet_splits, separate, split_by_block
from jaxfs.data.targets import REGRESSION, Target

Blocks = Int[np.ndarray, " rows"]

# StratifiedGroupKFold is slow on more blocks than this, and a plain split of so many is balanced enough.
_MAX_BALANCED_BLOCKS = 2_000
_MAX_NAMED = 10
_INNER_FOLDS, _ENOUGH_QUERIES = 3, 1_000  # One inner fold serves if it holds out this many rows.


class OuterFolds:
    """Folds whose training rows are computed on demand, since leave-one-out would store rows x rows indices."""

    def __init__(self, folds: Iterable[Fold], rows: Int[np.ndarray, " weighted"]) -> None:
        self.trains = _Complements(rows)
        self.queries: list[Int[np.ndarray, " queries"]] = []
        for train, query in folds:
            self.trains.append(train)
            self.queries.append(query)

    def __len__(self) -> int:
        return len(self.queries)

    def __iter__(self) -> Iterator[Fold]:
        return map(Fold, self.trains, self.queries)


class _Complements(Sequence[np.ndarray]):
    """A list of subsets of ``rows``. To save memory, each is stored as the rows that it leaves out.

    A subset that is out of order or has repeats is stored as it is.
    """

    def __init__(self, rows: Int[np.ndarray, " rows"]) -> None:
        self._rows = rows
        self._stored: list[tuple[Int[np.ndarray, " stored"], bool]] = []

    def append(self, subset: Int[np.ndarray, " subset"]) -> None:
        ascends = bool((np.diff(subset) > 0).all())
        self._stored.append((self._without(subset) if ascends else subset, ascends))

    def __len__(self) -> int:
        return len(self._stored)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        stored, is_complement = self._stored[index]
        return self._without(stored) if is_complement else stored

    def _without(self, subset: Int[np.ndarray, " subset"]) -> Int[np.ndarray, " rest"]:
        return self._rows[np.isin(self._rows, subset, invert=True)]


def outer_folds(
    cv: Any,
    dataset: Dataset,
    blocks: Blocks,
    times: Int[np.ndarray, " rows"] | None,
    seed: int,
) -> tuple[OuterFolds, list[str]]:
    """Make the folds, and any notices about them. No block is on both sides of a fold."""
    rows = np.flatnonzero(dataset.weights)
    if isinstance(cv, Integral):
        check_count("cv", cv, 2)
        if times is None:
            made = _stratified(dataset.target.take(rows), blocks[rows], int(cv), seed)
        else:
            forward = forward_folds(times[rows], int(cv), blocks[rows])
            # The training rows must span two times, so that the inner folds can also follow the time order.
            made = iter([fold for fold in forward if np.ptp(times[rows[fold.train]])] or forward)
        splits, n_asked = (Fold(rows[train], rows[query]) for train, query in made), int(cv)
    elif times is not None:
        raise ValueError("With time, cv must be a fold count, so that each fold can follow the time order.")
    else:
        validation = make_validation(cv, dataset)
        given = (fit for fold in validation.folds for fit, _ in validation.fits(fold))
        splits = (separate(fold, blocks) for fold in given)
        n_asked = len(validation.folds if validation.blocks is None else np.unique(validation.blocks[rows]))

    targets = dataset.target.numbers()
    usable = (fold for fold in splits if len(fold.query) and len(np.unique(targets[fold.train])) > 1)
    if not (folds := OuterFolds(usable, rows)):
        kind = "values of the target" if dataset.is_regression else "classes"
        raise ValueError(f"There are too few rows to hold any out and still train on two {kind}.")
    notices = [f"The rows allow only {len(folds)} outer folds, not {n_asked}."] * (len(folds) < n_asked)
    return folds, notices if dataset.is_regression else [*notices, *_rare_class_notices(dataset, folds)]


def inner_folds(
    dataset: Dataset, rows: Int[np.ndarray, " train"], times: Int[np.ndarray, " rows"] | None, seed: int
) -> list[Fold]:
    """A few folds within these training rows, made as the outer folds are. There are none if the rows are too few."""
    weights = np.zeros(dataset.n_rows)
    weights[rows] = dataset.weights[rows]
    assert dataset.blocks is not None
    try:
        folds = list(
            outer_folds(_INNER_FOLDS, replace(dataset, weights=weights), dataset.blocks, times, seed)[0]
        )
    except ValueError:
        return []
    # A metric such as ROC AUC or R2 needs a target that varies.
    folds = [fold for fold in folds if np.ptp(dataset.target.numbers()[fold.query])]
    return folds[-1:] if len(rows) >= _INNER_FOLDS * _ENOUGH_QUERIES else folds


def scorable_folds(dataset: Dataset, folds: OuterFolds, scoring: Any) -> tuple[OuterFolds, list[str]]:
    """Leave out, with a notice, the folds that hold out only one class, if the metric ranks one against another."""
    name = str(scoring)
    is_ranking = name.startswith("roc_auc") or (
        name == "average_precision" and np.count_nonzero(dataset.class_weights) > 2
    )
    if not is_ranking or all(varies := [np.ptp(dataset.labels[query]) > 0 for query in folds.queries]):
        return folds, []
    fault = f"In {len(folds) - sum(varies)} of {len(folds)} outer folds the held-out rows all have one class"
    if not any(varies):
        raise ValueError(f"{fault}, so {name} is undefined. Use fewer folds, or another scoring.")
    kept = OuterFolds(compress(folds, varies), np.flatnonzero(dataset.weights))
    return kept, [f"{fault}, so {name} is undefined there, and those folds are left out."]


def check_r2(dataset: Dataset, folds: OuterFolds) -> list[str]:
    """R2 is relative to the variance within a fold. Refuse it if no fold has any, and warn if some have none."""
    n_constant = sum(not np.ptp(dataset.target.numbers()[query]) for query in folds.queries)
    fault = f"In {n_constant} of {len(folds)} outer folds the held-out rows all have the same target"
    remedy = "Use fewer folds, or scoring='rmse' or 'mae'."
    if n_constant == len(folds):
        raise ValueError(f"{fault}, so R2 is undefined. {remedy}")
    return [f"{fault}, so R2 there is 0 unless the predictions are exact. {remedy}"] * (n_constant > 0)


def find_blocks(dataset: Dataset, columns: Bool[np.ndarray, " features"]) -> tuple[Blocks, list[str]]:
    """Give each row the number of its block, with copies of a row in one block. Also return any notices."""
    rows, first_copy = np.arange(dataset.n_rows), first_copy_of(dataset, columns)
    blocks = rows if dataset.blocks is None else dataset.blocks
    if len(distinct := np.flatnonzero(first_copy == rows)) == len(rows):
        return blocks, []
    copies = f"{len(rows) - len(distinct):,} of {len(rows):,} rows equal an earlier row"
    if equal_by_chance(dataset, distinct, columns):
        return blocks, [f"{copies}, as they must with so few values: they count as separate cases."]
    return join(blocks, rows, first_copy), [f"{copies}: no outer fold has such rows on both sides."]


def _stratified(target: Target, blocks: Blocks, n_folds: int, seed: int) -> Iterator[Fold]:
    """Up to ``n_folds`` stratified folds. There are fewer if some would otherwise hold only one class or row."""
    strata, firsts = target.strata(), first_rows(blocks)
    balances_blocks = len(firsts) < min(len(strata), _MAX_BALANCED_BLOCKS)
    if target.task == REGRESSION:
        if (n_folds := min(n_folds, len(firsts), len(strata) // 2)) < 2:
            raise ValueError("Holding rows out needs four rows, and two distinct rows or groups.")
        # scikit-learn refuses strata that are all smaller than the number of folds.
        if np.bincount(strata if balances_blocks else strata[firsts]).max() < n_folds:
            strata = np.zeros_like(strata)
    else:
        n_classes = strata.max() + 1
        blocks_by_class = np.bincount(np.unique(strata + n_classes * blocks.astype(int)) % n_classes)
        if (n_folds := min(n_folds, int(np.sort(blocks_by_class)[-2]))) < 2:
            raise ValueError("Holding rows out needs two classes that each have two distinct rows or groups.")
    if balances_blocks:
        splitter = StratifiedGroupKFold(n_folds, shuffle=True, random_state=seed)
        return starmap(Fold, quiet_splits(splitter, strata, strata, blocks))
    return split_by_block(StratifiedKFold(n_folds, shuffle=True, random_state=seed), strata, blocks)


def _rare_class_notices(dataset: Dataset, folds: OuterFolds) -> Iterator[str]:
    counts = np.bincount(dataset.labels[dataset.weights > 0], minlength=dataset.n_classes)
    rare = np.flatnonzero((counts > 0) & (counts < len(folds)))
    if len(rare) and max(map(len, folds.queries)) > 1:
        named = ", ".join(
            f"{dataset.classes.tolist()[label]!r} ({counts[label]})" for label in rare[:_MAX_NAMED]
        )
        yield (
            f"Classes with fewer rows than the {len(folds)} folds: {named}{', ...' * (len(rare) > _MAX_NAMED)}. "
            "Each counts only in the folds that hold it, so the score says little about them."
        )
