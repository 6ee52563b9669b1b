"""A small plot of one feature against the target.

The plots are written directly as SVG. Hundreds then take less time than one matplotlib figure, and they rearrange
themselves to suit a phone.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float

from jaxfs._utils.text import escaped
from jaxfs.report.columns import Variable, number_text
from jaxfs.report.drawing import BLUE, GREY, ORANGE, shortened

Numbers = Float[np.ndarray, " rows"]

# These are in the SVG's own units. Labels stand to the left of the plot and below it.
_WIDTH, _HEIGHT, _RIGHT, _TOP, _BOTTOM = 170, 100, 166, 4, 84
_LETTER_WIDTH, _MAX_LETTERS, _MAX_BAR_HEIGHT = 6, 11, 16
_MAX_DOTS, _MAX_BINS, _ROWS_PER_BIN = 200, 8, 15
_FEW_ROWS = 10  # A share of fewer rows than this says little, so its bar is thin.
_BOX = 0.05, 0.25, 0.5, 0.75, 0.95
_CLASS_COLOURS = BLUE, ORANGE, "#1b9e77", "#e6ab02", "#7570b3", GREY


class _Axis(NamedTuple):
    """Maps the numbers from ``low`` to ``high`` to the positions from ``start`` to ``end``."""

    low: float
    high: float
    start: float
    end: float

    @classmethod
    def around(cls, values: Numbers, start: float, end: float) -> Self:
        """An axis that a few extreme values do not stretch."""
        low, high = np.quantile(values, [0.01, 0.99])
        return cls(low, high, start, end)

    def place(self, values: Numbers) -> Numbers:
        shares = (values - self.low) / (self.high - self.low) if self.high > self.low else 0 * values + 0.5
        return self.start + shares.clip(0, 1) * (self.end - self.start)

    def labels(self, is_date: bool = False) -> list[str]:
        """The two ends as text, with enough digits to tell them apart."""
        if is_date:
            return [str(np.datetime64(int(each), "s").astype("datetime64[D]")) for each in self[:2]]
        options = [[number_text(each, digits) for each in self[:2]] for digits in range(3, 9)]
        return next((pair for pair in options if pair[0] != pair[1]), options[0])


def thumbnail(feature: Variable, target: Variable, name: str) -> str:
    if feature.levels is not None:
        shapes = _boxes(feature, target) if target.levels is None else _bars(feature, target)
    else:
        shapes = _scatter(feature, target) if target.levels is None else _boxes(target, feature)
    label = escaped(f"{name} against the target")
    return f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{label}">{"".join(shapes)}</svg>'


def legend(features: list[Variable], target: Variable) -> str:
    """A paragraph of markup that explains those kinds of plot that these features get."""
    box = "A box spans the middle half of {}, with a mark at the median and whiskers from 5% to 95%."
    sentences = ["Each plot shows one feature alone, so one that matters only with others can look flat."]
    if any(each.levels is None for each in features):
        sentences.append(
            "Dots are rows, with the feature across and the target upwards, and the line follows the target's median."
            if target.levels is None
            else box.format("the feature's values in one class")
        )
    if any(each.levels is not None for each in features):
        if target.levels is None:
            sentences.append(box.format("the target at one value of the feature"))
        elif len(target.levels) == 2:
            rarer = escaped(target.levels[_rarer(target)])
            sentences.append(f"A bar is the share of {rarer} among the rows with that value.")
        else:
            sentences.append("A bar divides the rows with that value among the classes.")
        sentences += [f"A thin bar rests on fewer than {_FEW_ROWS} rows."] * (target.levels is not None)
    return f'<p class="note">{" ".join(sentences)}</p>'


def colour_key(features: list[Variable], target: Variable) -> str:
    """A paragraph of markup with each class's colour, if any of these features' plots use them."""
    if len(target.levels or ()) <= 2 or all(each.levels is None for each in features):
        return ""
    keys = (
        f'<span style="color: {colour}">■</span>&nbsp;{escaped(level)}'
        for colour, level in zip(_CLASS_COLOURS, target.levels or (), strict=False)
    )
    return f'<p class="note">{" &nbsp; ".join(keys)}</p>'


def _scatter(feature: Variable, target: Variable) -> Iterator[str]:
    known = np.flatnonzero(~np.isnan(feature.values))
    known = known[np.argsort(feature.values[known], kind="stable")]
    x, y = feature.values[known], target.values[known]
    up = _Axis.around(target.values, _BOTTOM - 2, _TOP)
    left = _margin(up.labels())
    across = _Axis.around(x, left + 2, _RIGHT)
    for label, height in zip(up.labels(), (_BOTTOM - 5, _TOP + 2), strict=True):
        yield _text(left - 4, height, label, "end")
    yield from _across(across, feature.is_date)
    rows = np.random.default_rng(0).choice(len(x), min(len(x), _MAX_DOTS), replace=False)
    dots = zip(across.place(x[rows]), up.place(y[rows]), strict=True)
    yield f'<path class="dots" d="{"".join(f"M{a:.1f} {b:.1f}h0" for a, b in dots)}"/>'
    # Rows with equal values share a bin, so that their order in the table makes no trend.
    n_bins = np.clip(len(x) // _ROWS_PER_BIN, 1, _MAX_BINS)
    bins = np.searchsorted(x, x) * n_bins // len(x)
    medians = np.array([(np.median(x[bins == each]), np.median(y[bins == each])) for each in np.unique(bins)])
    points = zip(across.place(medians[:, 0]), up.place(medians[:, 1]), strict=True)
    yield f'<polyline class="trend" points="{" ".join(f"{a:.1f},{b:.1f}" for a, b in points)}"/>'


def _boxes(levels: Variable, numbers: Variable) -> Iterator[str]:
    """A box plot of the numbers at each level."""
    left, heights, size, labels = _rows(levels)
    yield from labels
    is_known = ~np.isnan(numbers.values)
    groups = (numbers.values[is_known & (levels.values == level)] for level in range(len(heights)))
    boxes = {y: np.quantile(each, _BOX) for y, each in zip(heights, groups, strict=True) if len(each)}
    ends = np.array(list(boxes.values()))
    across = _Axis(ends.min(), ends.max(), left, _RIGHT)
    yield from _across(across, numbers.is_date)
    for y, quantiles in boxes.items():
        low, first, median, third, high = across.place(quantiles)
        yield f'<path class="axis" d="M{low:.1f} {y:.1f}H{high:.1f}"/>'
        yield _bar(first, third, y, size, "#a9c8e6")
        yield f'<path class="median" d="M{median:.1f} {y - size / 2:.1f}v{size:.1f}"/>'


def _bars(feature: Variable, target: Variable) -> Iterator[str]:
    """The classes' shares at each level. Of two classes only the rarer is drawn, since it may be very rare."""
    left, heights, size, labels = _rows(feature)
    yield from labels
    counts = np.zeros((len(heights), len(target.counts)))
    np.add.at(counts, (feature.values.astype(int), target.values.astype(int)), 1)
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    are_few = counts.sum(axis=1) < _FEW_ROWS
    if shares.shape[1] == 2:
        shares = shares[:, _rarer(target)]
        ends = _Axis(0, shares.max(), left, _RIGHT - 5 * _LETTER_WIDTH - 4).place(shares)
        for y, share, end, is_few in zip(heights, shares, ends, are_few, strict=True):
            yield _bar(left, end, y, size / 4 if is_few else size, BLUE)
            yield _text(end + 3, y, f"{share:.{1 if 0 < share < 0.1 else 0}%}", "start")
        yield _text(
            _RIGHT, _HEIGHT - 7, f"share of {shortened((target.levels or ())[_rarer(target)], 18)}", "end"
        )
        return
    stacked = _Axis(0, 1, left, _RIGHT).place(shares.cumsum(axis=1))
    for y, ends, is_few in zip(heights, stacked, are_few, strict=True):
        for start, end, colour in zip([left, *ends], ends, _CLASS_COLOURS, strict=False):
            yield _bar(start, end, y, size / 4 if is_few else size, colour)


def _rarer(target: Variable) -> int:
    """The rarer of two classes, or the second if they are equally common."""
    return int(target.counts[1] <= target.counts[0])


def _rows(variable: Variable) -> tuple[float, Float[np.ndarray, " levels"], float, list[str]]:
    """Lay out a row for each level. Return where the rows begin, their heights, their thickness and their labels."""
    names = [shortened(level, _MAX_LETTERS) for level in variable.levels or ()]
    left, step = _margin(names), (_BOTTOM - _TOP) / len(names)
    heights = _TOP + step * (np.arange(len(names)) + 0.5)
    labels = [_text(left - 4, y, name, "end") for y, name in zip(heights, names, strict=True)]
    return left, heights, min(0.7 * step, _MAX_BAR_HEIGHT), labels


def _margin(labels: list[str]) -> float:
    return 6 + _LETTER_WIDTH * max(map(len, labels))


def _across(axis: _Axis, is_date: bool) -> Iterator[str]:
    low, high = axis.labels(is_date)
    # Long labels move into the margin, so that the two do not overlap.
    start = max(0, min(axis.start, axis.end - _LETTER_WIDTH * (len(low + high) + 1)))
    yield f'<path class="axis" d="M{axis.start:.1f} {_BOTTOM + 3}v-3H{axis.end:.1f}v3"/>'
    yield _text(start, _HEIGHT - 7, low, "start") + _text(axis.end, _HEIGHT - 7, high, "end")


def _bar(start: float, end: float, y: float, size: float, colour: str) -> str:
    corner = f'x="{start:.1f}" y="{y - size / 2:.1f}"'
    return f'<rect {corner} width="{end - start:.1f}" height="{size:.1f}" fill="{colour}"/>'


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x:.1f}" y="{y + 3.5:.1f}" text-anchor="{anchor}">{escaped(text)}</text>'
