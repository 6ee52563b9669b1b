"""Finds stray classes: labels that are probably typing errors rather than real classes."""

import difflib
import re

import numpy as np
from jaxtyping import Bool

from jaxfs.data.dataset import Dataset

_MAX_STRAY_SHARE = 0.05  # If they hold a larger share of the rows, the table really has many small classes.
_MIN_COUNT_RATIO = 10  # A class must have this many times as many rows as its misspelling.
_MAX_MISSPELT_SHARE = 0.02
# Roman numerals, as in the stages of a disease, differ by one letter on purpose.
_NUMERAL = re.compile("[ivx]+[a-d]?")
_MAX_COMPARED = 100  # With more classes than this, their spellings are not compared.


def stray_rows(dataset: Dataset) -> Bool[np.ndarray, " rows"]:
    """The rows of stray classes. A numeric target has none, since a rare number is no sign of an error."""
    return (
        np.zeros(dataset.n_rows, bool) if dataset.is_regression else _stray_classes(dataset)[dataset.labels]
    )


def _stray_classes(dataset: Dataset) -> Bool[np.ndarray, " classes"]:
    """Find the classes of one row, and the rare classes that are spelt nearly like a common one.

    No fold could both learn and test a class of one row.

    A score that weighs the classes equally would count each of these as much as a real class.
    """
    counts = np.bincount(dataset.labels, dataset.weights > 0, dataset.n_classes)
    found = counts == 1
    rare = np.flatnonzero((counts > 1) & (counts <= max(2, _MAX_MISSPELT_SHARE * counts.sum())))
    if dataset.n_classes <= _MAX_COMPARED:
        for label in rare:
            common = dataset.classes[counts >= _MIN_COUNT_RATIO * counts[label]]
            found[label] = any(_is_misspelling(dataset.classes[label], each) for each in common)
    few = counts[found].sum() <= _MAX_STRAY_SHARE * counts.sum()
    return found & few & (np.count_nonzero(counts[~found]) >= 2)


def _is_misspelling(label: object, common: object) -> bool:
    """Whether two labels differ only in case, in spacing, or by one letter within a word.

    A different prefix, digit or short word means a different class, as in "atypical", "grade3" and "Hepatitis C".
    """
    if not (isinstance(label, str) and isinstance(common, str)):
        return False
    words, common_words = (re.findall(r"[^\W\d_]+|\S", each.casefold()) for each in (label, common))
    if len(words) != len(common_words):
        return False
    differing = [pair for pair in zip(words, common_words, strict=True) if pair[0] != pair[1]]
    if len(differing) != 1:
        return not differing
    word, usual = differing[0]
    n_shared = sum(each.size for each in difflib.SequenceMatcher(None, word, usual).get_matching_blocks())
    is_word = len(usual) > 3 and not _NUMERAL.fullmatch(usual)
    return is_word and word[0] == usual[0] and max(len(word), len(usual)) - n_shared == 1
