"""Finds the class column, the classes that are spelt like a gap, and the columns that repeat it."""

import re
from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from jaxfs._utils.text import listed
from jaxfs.data.readers.columns import Doubtful
from jaxfs.data.readers.names import TARGET_NAMES, find_column, fold
from jaxfs.data.readers.options import Column

_REGIONS = {"EU", "AS", "SA", "AF", "OC", "EMEA", "APAC", "LATAM"}  # beside which NA may be North America
_FEW_GAPS = 0.05  # of the rows
_GAP_CODES = -9, -99, -999, -9999
# How pandas, R and joins tell a repeated name from the first.
_REPEAT_MARK = re.compile(r"(\.+|_)\d+$|[._][xy]$")


def target_among_labels(labels: pd.DataFrame, target: Column | None) -> str:
    if target is not None:
        return find_column(list(labels.columns), target, "target")
    return labels.columns[0] if labels.shape[1] == 1 else plain_target(labels, is_arff=False)


def plain_target(frame: pd.DataFrame, is_arff: bool) -> str:
    named = [name for name in frame.columns if fold(name) in TARGET_NAMES]
    if is_arff and len(named) != 1 and frame.dtypes.iloc[-1] == "category":
        return frame.columns[-1]
    if len(named) == 1:
        return named[0]
    # Classes tend to stand at either end, and to have few values.
    ends_first = dict.fromkeys([frame.columns[-1], *frame.columns])
    few = [name for name in ends_first if 1 < frame[name].nunique() <= min(30, len(frame) // 2 + 1)]
    few.sort(key=lambda name: frame[name].hasnans)
    raise ValueError(
        "Pass target= with the name or position of the class column. "
        f"Likely columns: {listed(named or few or list(ends_first))}."
    )


def settle_classes(
    y: pd.Series, doubtful: Doubtful, not_missing: Sequence[str], notices: list[str]
) -> pd.Series:
    """The target, once it is known whether NA, null or None in it is a class or the lack of one."""
    words, sizes = doubtful.spelt[y.isna()].value_counts(), y.value_counts()
    word, count = words.index[0], words.iloc[0]
    if not count or sizes.empty:
        return y
    if word in not_missing:
        return doubtful.spelt
    marks_gaps, is_small = word in doubtful.gap_words, 2 * count < sizes.min()
    if word == "NA" and len(_REGIONS.intersection(sizes.index)) > 1:
        if not (marks_gaps or is_small) and count == words.sum():
            notices.append(f"Read 'NA' in {y.name!r} as a class. If it marks a gap, pass missing=['NA'].")
            return doubtful.spelt
    elif marks_gaps or count == 1 or (is_small and count <= _FEW_GAPS * len(y)):
        notices.append(
            f"Read {word!r} in {y.name!r} as a gap. If it is a class, pass not_missing=[{word!r}]."
        )
        return y
    raise ValueError(
        f"The target {y.name!r} is {word!r} in {count:,} of {len(y):,} rows, which may be a class or a missing "
        f"value. Pass not_missing=[{word!r}] to keep those rows, or missing=[{word!r}] to drop them."
    )


def without_gap_codes(
    y: pd.Series, columns: Sequence[str], not_missing: Sequence[str], notices: list[str]
) -> pd.Series:
    """Read PLINK's codes for an unknown phenotype as gaps, and point out such a code in any other target."""
    if y.dtype.kind not in "iuf":
        return y
    values = set(y.dropna().unique().tolist())
    if values.isdisjoint(_GAP_CODES) and not {0, 2} <= values:
        return y
    has_plink_ids = any(fold(name) == "iid" for name in columns)
    codes = [-9] if has_plink_ids or re.fullmatch(r"pheno(type)?\d*", fold(y.name)) else []
    if has_plink_ids and 2 in values and values <= {-9, 0, 1, 2}:  # controls are 1 and cases 2
        codes.append(0)
    for code in (code for code in codes if code in values and str(code) not in not_missing):
        notices.append(
            f"Read {code} in {y.name!r} as a gap, as PLINK does. If it is a class, pass not_missing=['{code}']."
        )
        y = y.mask(y == code)
    negative = [value for value in values.difference(codes) if value < 0]
    if len(negative) == 1 and negative[0] in _GAP_CODES and (text := f"{negative[0]:.0f}") not in not_missing:
        notices.append(f"Read {text} in {y.name!r} as a class. If it marks a gap, pass missing=['{text}'].")
    return y


def repeats_of(
    frame: pd.DataFrame, headings: Mapping[str, str], name: str, given: Column | None, role: str
) -> Iterator[str]:
    """The other columns under this one's heading, and its copies under a name such as ``class.1``.

    Args:
        given: How the user chose the column, in the option that ``role`` names.
    """
    heading, stem = headings.get(name), _stem(name)
    for other in frame.columns.drop(name).tolist():
        if heading and headings.get(other) == heading:
            chosen_by_heading = given is None or fold(str(given)) == fold(heading)
            if chosen_by_heading and not _is_copy(frame[name], frame[other]):
                raise ValueError(
                    f"Two columns are called {heading!r}, and their values differ. Rename one, or pass {role}= "
                    "with the position of the one that you mean."
                )
            yield other
        elif _stem(other) == stem and _is_copy(frame[name], frame[other]):
            yield other


def _stem(name: str) -> str:
    return fold(_REPEAT_MARK.sub("", name))


def _is_copy(first: pd.Series, second: pd.Series) -> bool:
    """Whether the rows that have both hold the same values, or the same classes under other codes."""
    known = first.notna() & second.notna()
    (codes, values), (other_codes, other_values) = pd.factorize(first[known]), pd.factorize(second[known])
    if not known.any() or (codes != other_codes).any():
        return False
    return 2 * len(values) <= len(codes) or values.tolist() == other_values.tolist()
