"""Finds labels that are slips of the keyboard rather than classes."""

import difflib
import re

import numpy as np
from jaxtyping import Bool

from jaxfs.data.dataset import Dataset

_MOST_STRAY_SHARE = 0.05  # of the rows; with more, the table really has many small classes
_COMMONER = 10  # times as many rows as its misspelling has
_MOST_MISSPELT_SHARE = 0.02
_MOST_COMPARED = 100  # classes


def stray_classes(dataset: Dataset) -> Bool[np.ndarray, " classes"]:
    """Classes of one row, which no fold could learn and test, and rare ones spelt nearly like a common one.

    A score that weighs the classes equally would give each of these as much say as a real class.
    """
    counts = np.bincount(dataset.labels, dataset.weights > 0, dataset.n_classes)
    found = counts == 1
    rare = np.flatnonzero((counts > 1) & (counts <= max(2, _MOST_MISSPELT_SHARE * counts.sum())))
    if dataset.n_classes <= _MOST_COMPARED:
        for label in rare:
            common = dataset.classes[counts >= _COMMONER * counts[label]]
            found[label] = any(_is_misspelling(dataset.classes[label], each) for each in common)
    few = counts[found].sum() <= _MOST_STRAY_SHARE * counts.sum()
    return found & few & (np.count_nonzero(counts[~found]) >= 2)


def _is_misspelling(label: object, common: object) -> bool:
    """Codes that differ in a digit, in a sign or in one of very few letters are different classes."""
    if not (isinstance(label, str) and isinstance(common, str)):
        return False
    label, common = (each.strip().casefold() for each in (label, common))
    same_marks = re.findall(r"[\d+<>=-]", label) == re.findall(r"[\d+<>=-]", common)
    is_slip = len(common) > 3 and abs(len(label) - len(common)) < 2 and same_marks
    if not is_slip or label == common:
        return label == common
    matcher = difflib.SequenceMatcher(None, label, common)
    return max(len(label), len(common)) - sum(each.size for each in matcher.get_matching_blocks()) == 1
