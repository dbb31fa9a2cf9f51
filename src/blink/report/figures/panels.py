"""The panels that draw a trace. Figure 1 and `Trace.plot` are made of them."""

from math import ceil
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from numpy.typing import NDArray

from blink.report.figures.facets import curve
from blink.report.figures.sheet import BLUE, GREEN, INK, ORANGE, RED, SHADE, drawable, shade
from blink.signals.dilution import dilution_line
from blink.signals.maps import picture_grids
from blink.signals.paper import evidence_mass
from blink.signals.ratio import Floats, sampled_mean_of
from blink.trace import Trace

ENTROPY = {"color": ORANGE}
_V = {"color": BLUE, "linewidth": 1.6}
_EVIDENCE = {"color": GREEN, "linestyle": "-."}
_DILUTION = {"color": INK, "linestyle": "--", "linewidth": 0.9}
_FORCED: dict[str, Any] = SHADE | {"color": "#fbeccd"}
_MOST_POINTS = 150
_NO_FONT = "the viewer shows this text, as no font here has its script"

DILUTION_NOTE = "The dashed line is what a growing text alone would do to V."


def legible(text: str) -> str:
    return text if drawable(text) else _NO_FONT


def legend(*traces: Trace) -> dict[str, dict[str, Any]]:
    entries: dict[str, dict[str, Any]] = {"on the image (V)": _V, "dilution alone": _DILUTION}
    if any(trace.evidence.any() for trace in traces):
        entries["on the boxed evidence"] = _EVIDENCE
    entries["the answer"] = SHADE
    if any(np.isnan(trace.entropy).any() for trace in traces):
        entries["forced words"] = _FORCED
    return entries


def pictures_by_attention(trace: Trace) -> list[int]:
    """The trace's pictures, from the one that it looked at most."""
    mass = np.bincount(trace.attention.rect_picture, trace.visual_mass(slice(None)))
    return [int(picture) for picture in np.argsort(-mass) if picture < len(trace.sources)]


def picture_name(trace: Trace, picture: int) -> str:
    """As the question names it."""
    return f"image {1 + (picture if trace.picture_order is None else trace.picture_order[picture])}"


def tints(trace: Trace, moments: list[int] | list[slice]) -> list[list[Floats]]:
    """For each moment and picture, attention per unit area on one scale from 0 to 1."""
    grids = picture_grids(trace.attention)
    maps = [[grid.density(trace.visual_mass(moment)) for grid in grids] for moment in moments]
    every_cell = np.concatenate([density.ravel() for row in maps for density in row])
    # A few tokens often soak up far more than the rest, and would leave the map blank.
    peak = np.quantile(every_cell, 0.98) or every_cell.max() or 1
    return [[(density / peak).clip(0, 1) for density in row] for row in maps]


def draw_picture(ax: Axes, trace: Trace, picture: int, tint: Floats | None, title: str) -> None:
    small = trace.pictures[picture].convert("RGB")
    small.thumbnail((600, 600))
    frame: dict[str, Any] = {"extent": (0, 1, 1, 0), "aspect": small.height / small.width}
    ax.imshow(small, **frame)
    if tint is not None:
        glow = np.dstack([np.full((*tint.shape, 3), RED), 0.7 * tint])
        ax.imshow(glow, interpolation="nearest", **frame)
    for box in trace.boxes or ():
        if box["picture"] == picture:
            size = box["x1"] - box["x0"], box["y1"] - box["y0"]
            ax.add_patch(Rectangle((box["x0"], box["y0"]), *size, fill=False, color=GREEN, lw=0.8))
    ax.set(xticks=[], yticks=[], anchor="N")
    ax.set_title(title, pad=3)
    ax.spines[:].set(visible=True, color="0.7")


def attention_top(*traces: Trace) -> float:
    """A height of the axis that fits the attention of all of them."""
    return 1.05 * max(_smooth(v).max() for trace in traces for v in (trace.v, _diluted(trace)))


def draw_attention(ax: Axes, trace: Trace, top: float) -> None:
    read = trace.attention
    draw_curve(ax, trace, trace.v, _V)
    curve(ax, _middles(_edges(len(trace.v))), _smooth(_diluted(trace)), _DILUTION)
    if trace.evidence.any():
        curve(ax, _middles(read.bin_edges), evidence_mass(read.bin_maps, trace.evidence), _EVIDENCE)
    ax.set(ylabel="attention", ylim=(0, top))


def draw_curve(ax: Axes, trace: Trace, values: NDArray, style: dict[str, Any]) -> None:
    """One value for each token, with the answer and the forced words shaded behind it."""
    tokens = len(values)
    curve(ax, _middles(_edges(tokens)), _smooth(values), style | {"marker": "o" * (tokens == 1)})
    if (answer := trace.answer_span).stop:
        shade(ax, answer.start - 0.5, answer.stop - 0.5)
    forced = np.diff(np.isnan(trace.entropy), prepend=False, append=False).nonzero()[0]
    for start, stop in forced.reshape(-1, 2) - 0.5:
        ax.axvspan(start, stop, color=_FORCED["color"], linewidth=0, zorder=0)
    ax.set_xlim(-0.5, tokens - 0.5)
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)


def _diluted(trace: Trace) -> Floats:
    """The dilution line, scaled to meet V over the first twentieth of the response."""
    line, start = dilution_line(trace.attention), slice(len(trace.v) // 20 + 1)
    return line * trace.v[start].sum() / line[start].sum()


def tokens_per_point(tokens: int) -> int:
    return ceil(tokens / _MOST_POINTS)


def _edges(tokens: int) -> NDArray:
    return np.append(np.arange(0, tokens, tokens_per_point(tokens)), tokens)


def _middles(edges: NDArray) -> Floats:
    """Token t is drawn at t, so it reaches from t − ½ to t + ½."""
    return (edges[:-1] + edges[1:] - 1) / 2


def _smooth(values: NDArray) -> Floats:
    """Means over a few tokens each, leaving out forced tokens."""
    return sampled_mean_of(values).over(_edges(len(values)))
