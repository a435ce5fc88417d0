"""Drawing plots: into the page as SVG, whose text the browser sets in any script, and as PDF."""

import io
import re
import warnings
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpuforest.io.atomic import atomic_write
from gpuforest.report.blocks import Block, Confusion, Panel, Picture, Section
from gpuforest.report.fonts import use_small_fonts

_WIDTH, _HALF_WIDTH = 7.4, 4.2  # inches: of a figure alone, and of two abreast
_SETTINGS: Any = {
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "pdf.fonttype": 42,  # embedded TrueType, which journals ask for and editors can change
    "svg.fonttype": "none",
    "svg.hashsalt": "gpuforest",  # with no date, so that one analysis always gives the same bytes
}


def picture(
    name: str | Sequence[str],
    caption: str,
    *panels: Callable[[Axes], object],
    height: float = 3.6,
    width: float | None = None,
) -> Picture:
    """Each panel is a figure of this size in inches. They lie abreast as far as a screen has room.

    `name` may be one for each panel. It is the alternative text, and gives the name of the file.
    """
    names = [name] if isinstance(name, str) else list(name)
    if len(names) < len(panels):
        names = [f"{name} {number}" for number in range(1, len(panels) + 1)]
    width = width or (_WIDTH if len(panels) == 1 else _HALF_WIDTH)
    drawn = []
    with _own_style():
        for own, draw in zip(names, panels, strict=True):
            figure, svg = _drawn(draw, width, height), io.BytesIO()
            figure.savefig(svg, format="svg", dpi=130, metadata=dict.fromkeys(["Date", "Creator"]))
            drawn.append(Panel(own, b64encode(svg.getvalue()).decode(), figure))
    return Picture(drawn, caption)


def write_figures(sections: Iterable[Section], folder: Path) -> None:
    """Write each figure of a page as a PDF, which is named after it."""
    folder.mkdir(exist_ok=True)
    # Windows cannot delete a font that matplotlib still has open.
    with _own_style(), TemporaryDirectory(ignore_cleanup_errors=True) as fonts:
        for block in (block for section in sections for block in section.blocks):
            figures = _figures_of(block)
            for name, figure in figures.items():
                stem = "-".join(re.findall(r"[a-z0-9]+", name.lower()))
                use_small_fonts(figure, Path(fonts))
                with atomic_write(folder / f"{stem}.pdf", wait=False) as file:
                    figure.savefig(file, format="pdf", dpi=300, metadata={"CreationDate": None})


def _figures_of(block: Block) -> dict[str, Figure]:
    if isinstance(block, Confusion):
        size = 2.8 + 0.3 * min(len(block.classes), 20)
        return {"Confusion matrix": _drawn(lambda ax: block.draw(ax=ax), size + 0.8, size)}
    return {each.name: each.figure for each in block.panels} if isinstance(block, Picture) else {}


@contextmanager
def _own_style() -> Iterator[None]:
    """In which the user's own style has no effect."""
    with style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def _drawn(draw: Callable[[Axes], object], width: float, height: float) -> Figure:
    """Laid out once, and not again at each saving, which would take as long as the drawing."""
    figure = Figure((width, height), layout="constrained")
    draw(figure.add_subplot())
    figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
    figure.set_layout_engine(None)
    return figure
