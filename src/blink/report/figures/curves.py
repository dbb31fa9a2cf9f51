"""Figures that follow a value over layers, over the response, or over coverage."""

from itertools import cycle, groupby
from statistics import fmean

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from blink.attention.schema import CUTS
from blink.generation.schema import POSITIONS
from blink.report.figures.facets import band, column, curve, facets, from_zero, name_ticks
from blink.report.figures.sheet import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PURPLE,
    RED,
    SHADE,
    Style,
    shade,
    wrap,
)
from blink.report.run import Run, having, where
from blink.report.wording import CONDITION_NAMES, POSITION_NAMES
from blink.tables import Row

_DASHES = ("--", ":", "-.")


def figure3_layers(run: Run) -> Figure:
    rows = run.rows("layers")
    calibration = {"color": INK, "marker": "o", "markersize": 3}
    others = dict.fromkeys(r["dataset"] for r in having(rows, "auroc") if not r["calibration"])
    kinds = zip(cycle((BLUE, ORANGE, GREEN, RED, PURPLE)), cycle(_DASHES))
    styles = {
        name: {"color": c, "linestyle": d} for name, (c, d) in zip(others, kinds, strict=False)
    }

    def draw(ax: Axes, own: list[Row]) -> None:
        measured = having(own, "auroc")
        for (held_out, name), group in groupby(
            measured, lambda r: (r["calibration"], r["dataset"])
        ):
            part = list(group)
            style, ends = (calibration, band(part, "ci")) if held_out else (styles[name], None)
            curve(ax, column(part, "layer"), column(part, "auroc"), style, ends)
        for layer in {row["layer"] for row in measured if row["in_force"]}:
            shade(ax, layer - 0.5, layer + 0.5)
        ax.axhline(0.5, color=GREY, linewidth=0.7, zorder=1)
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        ax.set(xlabel="layer", ylabel="AUROC")

    legend = {"calibration set": calibration, "layers in use": SHADE}
    return facets(
        run,
        "figure3_layers",
        rows,
        "auroc",
        draw,
        by_model=True,
        widest=3,
        legend=legend | {f"on {wrap(name, 2.5, lines=1)}": style for name, style in styles.items()},
    )


def figure4_trajectory(run: Run) -> Figure:
    styles = {
        "correct": {"color": BLUE, "marker": "o", "markersize": 4},
        "incorrect": {"color": RED, "marker": "s", "markersize": 4, "linestyle": "--"},
    }

    def draw(ax: Axes, own: list[Row]) -> None:
        x = [POSITIONS.index(row["position"]) for row in own]
        for name, style in styles.items():
            curve(ax, x, column(own, f"mean_{name}"), style, band(own, name))
        shade(ax, 4.5, 6.5)
        name_ticks(ax, list(POSITION_NAMES.values()))
        from_zero(ax, "attention on the image")

    return facets(
        run,
        "figure4_trajectory",
        [row for row in run.rows("trajectory") if row["position"] in POSITIONS],
        "n",
        draw,
        interval="ci_low",
        below=0.7,
        legend={"right": styles["correct"], "wrong": styles["incorrect"], "the answer": SHADE},
    )


_MEASURES: dict[str, tuple[str, Style]] = {
    "v": ("attention on the image (V)", {"color": BLUE}),
    "uniform": ("V if spread evenly", {"color": INK, "linestyle": "--"}),
    "share": ("image against the prompt's text", {"color": RED, "linewidth": 2.2}),
    "lift": ("image against all distant tokens", {"color": GREEN, "linestyle": "-."}),
    "enrichment": ("evidence against the image", {"color": PURPLE, "linestyle": ":"}),
}


def _draw_dilution(ax: Axes, own: list[Row]) -> None:
    recent = where(own, measure="prompt_recent")
    clear = min((row["progress"] for row in recent if row["mean"] < 0.1), default=None)
    for measure, (_, style) in _MEASURES.items():
        part = where(own, measure=measure)
        x, y = column(part, "progress"), column(part, "mean")
        with np.errstate(divide="ignore", invalid="ignore"):
            y = y / (1 - y) if measure == "share" else y  # its odds, which the verdict uses
            y = y / np.interp(clear or 0, x, y) if part else y
        curve(ax, 100 * x, np.where(np.isfinite(y) & (y > 0), y, np.nan), style)
    shade(ax, 0, 100 * (clear or 1))
    ax.axhline(1, color=GREY, linewidth=0.7, zorder=1)
    ax.set(xlabel="response so far (%)", ylabel="relative level", xlim=(0, 100), yscale="log")
    low, high = ax.dataLim.intervaly
    ax.set_ylim(min(low / 1.1, 0.48), max(high * 1.1, 2.1))
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)))
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.yaxis.set_minor_locator(NullLocator())


def dilution_curves(run: Run) -> Figure:
    rows = run.curves()
    rows += [
        {"model": m, "dataset": d, "reason": "no response ended normally"} for m, d in run.cells
    ]
    return facets(
        run,
        "dilution_curves",
        [{"measure": ""} | row for row in rows],
        "mean",
        _draw_dilution,
        legend=dict(_MEASURES.values()) | {"the prompt is still recent": SHADE},
    )


_PROBES: dict[str, tuple[str, Style]] = {
    "entropy": ("entropy of the response", {"color": BLUE, "linewidth": 2}),
    "answer_entropy": ("entropy of the answer", {"color": GREY, "linestyle": ":"}),
    "entropy_vision": ("entropy and attention", {"color": RED, "linestyle": "--"}),
    "full": ("every signal", {"color": GREEN, "linestyle": "-."}),
}


def risk_coverage(run: Run) -> Figure:
    transfer = len(run.datasets) > 1

    def draw(ax: Axes, own: list[Row]) -> None:
        for probe, (_, style) in _PROBES.items():
            risks: dict[float, list[float]] = {}
            for row in having(where(own, probe=probe), "risk"):
                risks.setdefault(100 * row["coverage"], []).append(100 * row["risk"])
            curve(ax, list(risks), np.array([fmean(each) for each in risks.values()]), style)
        ax.axvline(100 * run.settings.coverage, color=GREY, linewidth=0.7, zorder=1)
        ax.set_xlabel("answers accepted (%)")
        from_zero(ax, "wrong among them (%)")

    return facets(
        run,
        "risk_coverage",
        [
            row | {"dataset": row["test"]}
            for row in run.rows("risk_coverage")
            if row["train"] is None or (row["train"] != row["test"]) == transfer
        ],
        "risk",
        draw,
        legend=dict(_PROBES.values()),
    )


_CUT: Style = {"color": BLUE, "marker": "o", "markersize": 4}
_WHOLE: Style = {"color": RED, "marker": "s", "markersize": 4, "linestyle": ""}
_END: Style = {"color": INK, "linestyle": ":"}
_BLINDFOLDS = {"hidden from this point on (direct reads)": _CUT, "hidden throughout": _WHOLE}


def _draw_conditions(ax: Axes, own: list[Row], value: str, interval: str) -> None:
    at = {name: index + 0.6 * (name not in CUTS) for index, name in enumerate(CONDITION_NAMES)}
    cuts = [row for row in own if row["condition"] in CUTS]
    x = [at[row["condition"]] for row in cuts]
    curve(ax, x, column(cuts, value), _CUT, band(cuts, interval))
    whole = [row for row in own if row["condition"] in at and row not in cuts]
    x = [at[row["condition"]] for row in whole]
    ax.plot(x, column(whole, value), **_WHOLE)
    ax.vlines(x, *band(whole, interval), color=RED)
    ax.axhline(0, color=GREY, linewidth=0.7, zorder=1)
    name_ticks(ax, list(CONDITION_NAMES.values()), list(at.values()))


def blindfold(run: Run) -> Figure:
    ends = any(row["direct_reads_end"] in CUTS for row in run.rows("blindfold"))

    def draw(ax: Axes, own: list[Row]) -> None:
        _draw_conditions(ax, own, "drop", "ci")
        for end in {row["direct_reads_end"] for row in own} & set(CUTS):
            ax.axvline(CUTS.index(end), **_END)
        ax.set_ylabel("log-probability lost")

    return facets(
        run,
        "blindfold",
        run.rows("blindfold"),
        "drop",
        draw,
        interval="ci_low",
        below=0.8,
        size=(2.0, 1.3),
        legend=_BLINDFOLDS | ({"direct reads end": _END} if ends else {}),
    )


def blindfold_attention(run: Run) -> Figure:
    def draw(ax: Axes, own: list[Row]) -> None:
        _draw_conditions(ax, own, "rho", "rho_ci")
        ax.set(ylabel="rank correlation", ylim=(-1.05, 1.05), yticks=[-1, 0, 1])

    return facets(
        run,
        "blindfold_attention",
        run.rows("blindfold"),
        "rho",
        draw,
        interval="rho_ci_low",
        below=0.8,
        size=(2.0, 1.3),
        legend=_BLINDFOLDS,
    )
