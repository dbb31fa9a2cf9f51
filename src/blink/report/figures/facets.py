"""Figures with one panel for each cell."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from blink.report.figures.sheet import Style, explain, grid, nothing, remark
from blink.report.run import Run, having, where, why_empty
from blink.tables import Row

_OUTLINED: Style = {"markeredgecolor": "white", "markeredgewidth": 0.75}


def facets(
    run: Run,
    name: str,
    rows: list[Row],
    needs: str,
    draw: Callable[[Axes, list[Row]], None],
    interval: str | None = None,
    by_model: bool = False,
    **layout: Any,
) -> Figure:
    """Call `draw` with each cell's rows, or each model's, if one of them has the column `needs`.

    A panel in which no row has the column `interval` says why.
    """
    title, note = run.caption(name)
    if not having(rows, needs):
        return nothing(title, why_empty(rows))
    places = [(model,) for model in run.models] if by_model else run.cells
    sheet, panels = grid(title, note, places, run=1 if by_model else len(run.datasets), **layout)
    for ax, place in zip(panels, places, strict=True):
        own = where(rows, **dict(zip(("model", "dataset"), place, strict=False)))
        if having(own, needs):
            draw(ax, own)
            if interval and not having(own, interval):
                remark(ax, why_empty(own))
        else:
            explain(ax, why_empty(own))
    return sheet.figure


def column(rows: Sequence[Row], name: str) -> np.ndarray:
    """An empty value is NaN."""
    return np.array([row.get(name) for row in rows], dtype=float)


def band(rows: Sequence[Row], name: str) -> tuple[np.ndarray, np.ndarray]:
    return column(rows, f"{name}_low"), column(rows, f"{name}_high")


def curve(
    ax: Axes,
    x: Sequence[float] | np.ndarray,
    y: np.ndarray,
    style: Style,
    ends: tuple[np.ndarray, np.ndarray] | None = None,
) -> None:
    if np.isfinite(y).any():
        ax.plot(x, y, **_OUTLINED | style)
    if ends:
        ax.fill_between(x, *ends, color=style["color"], alpha=0.18, linewidth=0)


def from_zero(ax: Axes, label: str) -> None:
    ax.set(ylabel=label, ylim=(0, 1.08 * ax.dataLim.y1 if ax.dataLim.y1 > 0 else 1))


def name_ticks(ax: Axes, names: Sequence[str], at: Sequence[float] | None = None) -> None:
    at = at or range(len(names))
    ax.set_xticks(at, names, rotation=40, ha="right", rotation_mode="anchor")
    ax.set_xlim(at[0] - 0.5, at[-1] + 0.5)
