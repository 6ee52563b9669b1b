"""Finds the target, decides which of its values are missing, and finds the columns that repeat it."""

import re
from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from jaxfs._utils.text import listed
from jaxfs.data.readers.columns import AmbiguousColumn
from jaxfs.data.readers.names import TARGET_NAMES, find_column, name_key
from jaxfs.data.readers.options import Column
from jaxfs.data.targets import REGRESSION
from jaxfs.data.whole_numbers import MAX_FEW_VALUES, are_mostly_distinct

# Beside these regions, NA may be North America.
_REGIONS = {"EU", "AS", "SA", "AF", "OC", "EMEA", "APAC", "LATAM"}
_FEW_MISSING = 0.05  # This is a share of the rows.
_MISSING_CODES = -9, -99, -999, -9999
# pandas, R and table joins add these suffixes to a repeated name.
_REPEAT_MARK = re.compile(r"(\.+|_)\d+$|[._][xy]$")


def target_among_labels(labels: pd.DataFrame, target: Column | None) -> str:
    """The target in a separate file of labels."""
    if target is not None:
        return find_column(list(labels.columns), target, "target")
    return labels.columns[0] if labels.shape[1] == 1 else default_target(labels, is_arff=False)


def default_target(frame: pd.DataFrame, is_arff: bool) -> str:
    """The target if the user names none. If it is unclear, the error lists the likely columns."""
    named = [name for name in frame.columns if name_key(name) in TARGET_NAMES]
    if is_arff and len(named) != 1 and frame.dtypes.iloc[-1] == "category":
        return frame.columns[-1]
    if len(named) == 1:
        return named[0]
    # The class column tends to be the first or the last, and to have few values.
    ends_first = dict.fromkeys([frame.columns[-1], *frame.columns])
    few = [name for name in ends_first if 1 < frame[name].nunique() <= min(30, len(frame) // 2 + 1)]
    few.sort(key=lambda name: frame[name].hasnans)
    if is_arff:  # Its last attribute is the target by convention, but a numeric one may as well be a feature.
        few = list(dict.fromkeys([frame.columns[-1], *few]))
    raise ValueError(
        "Pass target= with the name or position of the column to predict. "
        f"Likely columns: {listed(named or few or list(ends_first))}."
    )


def holds_numbers(y: pd.Series, task: str) -> bool:
    """Whether the target plainly holds quantities. Where whole numbers may be codes, the selector decides."""
    if y.dtype.kind not in "iuf":
        return False
    if task != "auto":
        return task == REGRESSION
    return bool((y.dropna() % 1).any()) or are_mostly_distinct(y.nunique(), y.count())


def resolve_classes(
    y: pd.Series, ambiguous: AmbiguousColumn, not_missing: Sequence[str], notices: list[str]
) -> pd.Series:
    """Decide whether NA, null or None in the target is a class or a missing value, and return the target."""
    words, sizes = ambiguous.spelt[y.isna()].value_counts(), y.value_counts()
    word, count = words.index[0], words.iloc[0]
    if not count or sizes.empty:
        return y
    if word in not_missing:
        return ambiguous.spelt
    marks_missing, is_small = word in ambiguous.missing_words, 2 * count < sizes.min()
    if word == "NA" and len(_REGIONS.intersection(sizes.index)) > 1:
        if not (marks_missing or is_small) and count == words.sum():
            notices.append(f"Read 'NA' in {y.name!r} as a class. If it marks a gap, pass missing=['NA'].")
            return ambiguous.spelt
    elif marks_missing or count == 1 or (is_small and count <= _FEW_MISSING * len(y)):
        notices.append(
            f"Read {word!r} in {y.name!r} as a gap. If it is a class, pass not_missing=[{word!r}]."
        )
        return y
    raise ValueError(
        f"The target {y.name!r} is {word!r} in {count:,} of {len(y):,} rows, which may be a class or a missing "
        f"value. Pass not_missing=[{word!r}] to keep those rows, or missing=[{word!r}] to drop them."
    )


def without_missing_codes(
    y: pd.Series, columns: Sequence[str], not_missing: Sequence[str], task: str, notices: list[str]
) -> pd.Series:
    """Read PLINK's codes for an unknown phenotype as missing. In other targets, add a notice of such a code."""
    if y.dtype.kind not in "iuf":
        return y
    values = set(y.dropna().unique().tolist())
    if values.isdisjoint(_MISSING_CODES) and not {0, 2} <= values:
        return y
    kind = "number" if holds_numbers(y, task) or len(values) > MAX_FEW_VALUES else "class"
    has_plink_ids = any(name_key(name) == "iid" for name in columns)
    codes = [-9] if has_plink_ids or re.fullmatch(r"pheno(type)?\d*", name_key(y.name)) else []
    # Controls are 1 and cases are 2, so 0 means unknown.
    if has_plink_ids and kind == "class" and 2 in values and values <= {-9, 0, 1, 2}:
        codes.append(0)
    for code in (code for code in codes if code in values and str(code) not in not_missing):
        notices.append(
            f"Read {code} in {y.name!r} as a gap, as PLINK does. If it is a {kind}, pass not_missing=['{code}']."
        )
        y = y.mask(y == code)
    lowest, *others = sorted(value for value in values.difference(codes) if value < 0) or [0]
    # Quantities may be negative too, but a code lies far below them.
    stands_out = not others or (kind == "number" and lowest < 2 * others[0])
    if lowest in _MISSING_CODES and stands_out and (text := f"{lowest:.0f}") not in not_missing:
        notices.append(f"Read {text} in {y.name!r} as a {kind}. If it marks a gap, pass missing=['{text}'].")
    return y


def repeats_of(
    frame: pd.DataFrame, headings: Mapping[str, str], name: str, given: Column | None, role: str
) -> Iterator[str]:
    """Yield the other columns with this column's heading, and its copies with names such as ``class.1``.

    Args:
        given: The name or position by which the user chose the column.
        role: The option in which the user gave it.
    """
    heading, stem = headings.get(name), _stem(name)
    for other in frame.columns.drop(name).tolist():
        if heading and headings.get(other) == heading:
            chosen_by_heading = given is None or name_key(str(given)) == name_key(heading)
            if chosen_by_heading and not _is_copy(frame[name], frame[other]):
                raise ValueError(
                    f"Two columns are called {heading!r}, and their values differ. Rename one, or pass {role}= "
                    "with the position of the one that you mean."
                )
            yield other
        elif _stem(other) == stem and _is_copy(frame[name], frame[other]):
            yield other


def _stem(name: str) -> str:
    return name_key(_REPEAT_MARK.sub("", name))


def _is_copy(first: pd.Series, second: pd.Series) -> bool:
    """Whether the columns hold the same values, or the same classes under other codes, where both are known."""
    known = first.notna() & second.notna()
    (codes, values), (other_codes, other_values) = pd.factorize(first[known]), pd.factorize(second[known])
    if not known.any() or (codes != other_codes).any():
        return False
    return 2 * len(values) <= len(codes) or values.tolist() == other_values.tolist()
