"""Figures in which colour carries the value."""

import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from scipy.special import expit

from blink.report.figures.facets import facets, name_ticks
from blink.report.figures.sheet import DPI, RED, text_width, wrap
from blink.report.run import Run, having
from blink.tables import Row

_REACH = 2  # standard deviations


def figure6_regime_map(run: Run) -> Figure:
    corner = {"color": RED, "linewidth": 1.8}

    def draw(ax: Axes, own: list[Row]) -> None:
        fit = own[0]
        e, v = np.meshgrid(*2 * [np.linspace(-_REACH, _REACH, 41)])
        right = expit(
            fit["beta_0"] + fit["beta_e"] * e + fit["beta_v"] * v + fit["beta_ev"] * e * v
        )
        colours = sns.color_palette("mako", as_cmap=True)
        surface = ax.contourf(e, v, 100 * right, np.arange(0, 101, 5), cmap=colours)
        surface.set_edgecolor("face")  # or a PDF shows seams between the bands
        size = fit["e_cut"] + _REACH, fit["v_cut"] + _REACH
        ax.add_patch(Rectangle((-_REACH, -_REACH), *size, fill=False, zorder=3, **corner))
        ax.set(xlabel="entropy (z)", ylabel="visual attention (z)", xticks=[-2, 0, 2])
        ax.set(yticks=[-2, 0, 2])
        bar = ax.inset_axes((1.04, 0, 0.07 * DPI / ax.bbox.width, 1))
        ax.figure.colorbar(
            surface, cax=bar, ticks=[0, 50, 100], format="{x:g}%"
        ).outline.set_visible(False)

    return facets(
        run,
        "figure6_regime_map",
        run.rows("interaction"),
        "beta_ev",
        draw,
        left=0.5,
        after=0.55,
        size=(1.35, 1.3),
        legend={"confident and blind": corner},
    )


def transfer(run: Run) -> Figure:
    rows = run.rows("transfer", probe="entropy_vision")
    reach = max([0.05, *(abs(row["delta_auc"]) for row in having(rows, "delta_auc"))])
    names = [wrap(name, 1.5, lines=2) for name in run.datasets]
    margin, count = max(map(text_width, names)), len(names)

    def draw(ax: Axes, own: list[Row]) -> None:
        change = np.full((count, count), np.nan)
        for row in having(own, "delta_auc"):
            y, x = (run.datasets.index(row[name]) for name in ("train", "test"))
            change[y, x] = row["delta_auc"]
            star = "*" if row["q"] is not None and row["q"] < run.settings.alpha else ""
            text = f"{change[y, x]:+.3f}{star}".replace("-", "−")
            colour = "white" if abs(change[y, x]) > 0.75 * reach else "black"
            ax.text(x, y, text, ha="center", va="center", size=7, color=colour)
        edges, colours = np.arange(count + 1) - 0.5, sns.color_palette("vlag_r", as_cmap=True)
        ax.pcolormesh(
            edges, edges, change, cmap=colours, vmin=-reach, vmax=reach, edgecolor="white"
        )
        name_ticks(ax, names)
        ax.set_yticks(range(count), names)
        ax.set(xlabel="tested on", ylabel="fitted on", ylim=(count - 0.5, -0.5), facecolor="0.9")
        ax.spines[:].set_visible(False)

    return facets(
        run,
        "transfer",
        rows,
        "delta_auc",
        draw,
        by_model=True,
        left=margin + 0.45,
        below=0.7 * margin + 0.55,
        size=(max(0.5 * count, 1.5), 0.3 * count),
        stretch=0.8 * count,
        widest=3 if count < 4 else 2,
    )
