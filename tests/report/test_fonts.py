from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font

from gpuforest.report.fonts import use_small_fonts


def test_every_text_keeps_its_glyphs_and_its_width(tmp_path):
    figure = Figure()
    names = "AVATAR −0.5", "TNF-α in Zürich…", "Ген 7"
    texts = [figure.text(0, 0, name, weight=own) for own in ("normal", "bold") for name in names]
    widths = [text.get_window_extent().width for text in texts]
    use_small_fonts(figure, tmp_path)
    assert [text.get_window_extent().width for text in texts] == widths
    for text in texts:
        font = get_font(findfont(text.get_fontproperties()))
        assert set(map(ord, text.get_text())) <= font.get_charmap().keys()
        assert (font.num_glyphs < 500) == ("Ген" not in text.get_text())
