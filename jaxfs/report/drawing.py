"""The colours, axes and labels that all the matplotlib plots share."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, cast

from jaxfs._utils.text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BLUE, ORANGE, GREY = "#1f66a8", "#d95f02", "#8c939b"
NARROW = 5.0  # A plot of this many inches can still be read on a phone.
_WIDTH, _HEIGHT, _ROW_HEIGHT, _MARGINS = 7.0, 3.6, 0.2, 1.1  # These are in inches.
_AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
_MAX_LETTERS = 36


def axes(ax: "Axes | None", n_rows: int | None = None, width: float = _WIDTH) -> "Axes":
    """The user's axes, or else new ones, which are tall enough for ``n_rows`` labelled rows."""
    if ax is not None:
        return ax
    from jaxfs.report.picture import Picture

    height = _HEIGHT if n_rows is None else _MARGINS + _ROW_HEIGHT * max(n_rows, 4)
    ax = Picture(figsize=(width, height), layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def shortened(name: object, max_letters: int) -> str:
    """A long name loses its middle, since names often differ at the end."""
    text, half = printable(str(name)), max_letters // 2
    return text if len(text) <= max_letters else f"{text[:half]}…{text[-half:]}"


def name_rows(ax: "Axes", names: Iterable[Any]) -> None:
    """Label the rows from the top down."""
    labels = [shortened(name, _MAX_LETTERS) for name in names]
    ax.set_yticks(range(len(labels)), labels, fontsize="small", **_AS_TEXT)
    ax.set_ylim(max(len(labels), 1) - 0.5, -0.5)


def labelled(ax: "Axes", x_label: str, y_label: str = "") -> "Figure":
    ax.set_xlabel(x_label, **_AS_TEXT)
    ax.set_ylabel(y_label, **_AS_TEXT)
    return cast("Figure", ax.figure)
