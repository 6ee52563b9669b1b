"""A figure that needs no pyplot. Import this only to draw, since it loads matplotlib."""

import io
import warnings

from matplotlib.figure import Figure


class Picture(Figure):
    """A figure that displays itself in a notebook. A plain ``Figure`` does so only once pyplot is in use."""

    def _repr_png_(self) -> bytes:
        return as_png(self, dpi=100)


def as_png(figure: Figure, dpi: int) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        # A letter that the font lacks is drawn as a box, and needs no warning of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(buffer, format="png", dpi=dpi)
    return buffer.getvalue()
