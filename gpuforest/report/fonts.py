"""A small copy of each font, from which matplotlib takes a PDF's glyphs quickly.

For every PDF, matplotlib cuts the font down to the glyphs in use. From the whole of DejaVu Sans
that takes three times as long as drawing the figure.
"""

import io
import string
from functools import cache
from pathlib import Path

from fontTools import subset
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont
from matplotlib.text import Text

_LATIN_1_AND_GREEK = [*range(0xA0, 0x100), *range(0x391, 0x3CA)]
_COMMON = frozenset([*string.printable, *"−–—…’≤≥", *map(chr, _LATIN_1_AND_GREEK)])


def use_small_fonts(figure: Figure, folder: Path) -> None:
    """Set each text of common characters in a small copy of its font, which is put in `folder`."""
    for text in figure.findobj(Text):
        if _COMMON.issuperset(text.get_text()):
            whole = Path(findfont(text.get_fontproperties()))
            if not (small := folder / whole.name).exists():
                small.write_bytes(_small_copy(whole))
            font = text.get_fontproperties().copy()  # which is a key in matplotlib's caches
            font.set_file(small)
            text.set_fontproperties(font)


@cache
def _small_copy(path: Path) -> bytes:
    """It keeps the table of kerning, and loses the rules for ligatures and for other scripts."""
    options = subset.Options(legacy_kern=True, glyph_names=True, notdef_outline=True)
    options.drop_tables += ["GSUB", "GPOS", "GDEF", "MATH", "FFTM"]
    subsetter, file = subset.Subsetter(options), io.BytesIO()
    subsetter.populate(text="".join(_COMMON))
    with subset.load_font(path, options) as font:
        subsetter.subset(font)
        font.save(file)
    return file.getvalue()
