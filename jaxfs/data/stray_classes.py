"""Finds labels that are slips of the keyboard rather than classes."""

import difflib
import re

import numpy as np
from jaxtyping import Bool

from jaxfs.data.dataset import Dataset

_MAX_STRAY_SHARE = 0.05  # of the rows; with more, the table really has many small classes
_COMMONER = 10  # times as many rows as its misspelling has
_MAX_MISSPELT_SHARE = 0.02
_NUMERAL = re.compile("[ivx]+[a-d]?")  # as in the stages of a disease
_MAX_COMPARED = 100  # classes


def stray_classes(dataset: Dataset) -> Bool[np.ndarray, " classes"]:
    """Classes of one row, which no fold could learn and test, and rare ones spelt nearly like a common one.

    A score that weighs the classes equally would give each of these as much say as a real class.
    """
    counts = np.bincount(dataset.labels, dataset.weights > 0, dataset.n_classes)
    found = counts == 1
    rare = np.flatnonzero((counts > 1) & (counts <= max(2, _MAX_MISSPELT_SHARE * counts.sum())))
    if dataset.n_classes <= _MAX_COMPARED:
        for label in rare:
            common = dataset.classes[counts >= _COMMONER * counts[label]]
            found[label] = any(_is_misspelling(dataset.classes[label], each) for each in common)
    few = counts[found].sum() <= _MAX_STRAY_SHARE * counts.sum()
    return found & few & (np.count_nonzero(counts[~found]) >= 2)


def _is_misspelling(label: object, common: object) -> bool:
    """Whether they differ only in case, in padding or by one letter within a word.

    A prefix, a digit or a short word makes another class, as in "atypical", "grade3" and "Hepatitis C".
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
