from io import BytesIO

import numpy as np
import pytest
from matplotlib.text import Text
from PIL import Image

from blink.errors import BlinkError
from blink.report.figures.pair import draw_pair
from blink.report.figures.sheet import theme
from tests.traces import as_stored, fresh_trace, tiled, without_geometry


def words(figure):
    return " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())


def test_a_plot_draws_the_traces_own_numbers():
    reliance = np.linspace(2, -1, 60)
    shown = {"question": r"Is it $\frac{$?", "picture_order": [1, 0], "reliance": reliance}
    trace = fresh_trace(60, [tiled(1, 2), tiled(2, 2)], **shown)
    figure = trace.plot([9, -1])
    axes = {ax.get_ylabel(): ax for ax in figure.axes}
    np.testing.assert_allclose(axes["attention"].lines[0].get_xydata().T, [range(60), trace.v])
    np.testing.assert_allclose(axes["reliance,\nnats"].lines[0].get_ydata(), reliance, atol=1e-6)
    tint = axes["image 1"].images[1].get_array()[..., 3]
    assert np.corrcoef(tint.ravel(), trace.heat_map(9, picture=1).ravel())[0, 1] > 0.95
    for expected in (r"Is it $\frac{$?", "token 59", "not by itself a fault"):
        assert expected in words(figure)
    assert Image.open(BytesIO(figure._repr_png_())).width > 900


def test_a_stored_trace_says_which_tokens_a_map_is_the_mean_of():
    assert "token 9 (mean of 8–11)" in words(as_stored(fresh_trace(128)).plot(9))
    with pytest.raises(BlinkError, match="no token at 128"):
        fresh_trace(128).plot(128)


def test_without_geometry_the_figures_say_so_and_draw_the_curves():
    trace = without_geometry(fresh_trace(40))
    grade = {"correct": True, "extracted": "7", "answer": "7"}
    with theme():
        pair = draw_pair("Title", "", [(trace, grade)])
    for figure in (trace.plot(), pair):
        assert "There is no heat map" in words(figure) and "Reliance" not in words(figure)
        assert [len(ax.images) for ax in figure.axes if ax.images] == [1]
        assert "attention" in [ax.get_ylabel() for ax in figure.axes]
