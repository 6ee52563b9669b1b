"""A figure that needs no pyplot. Import this only to draw, since it loads matplotlib."""

import io
import warnings

from matplotlib.figure import Figure


class Picture(Figure):
    """Shows itself in a notebook, which a plain ``Figure`` does only once pyplot has set up a back end."""

    def _repr_png_(self) -> bytes:
        return as_png(self, dpi=100)


def as_png(figure: Figure, dpi: int) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        # A letter that the font lacks is drawn as a box, and needs no warning of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(buffer, format="png", dpi=dpi)
    return buffer.getvalue()
