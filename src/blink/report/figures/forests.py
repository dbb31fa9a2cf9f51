"""Figures with one estimate and its interval for each cell."""

from dataclasses import dataclass, replace

import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from blink.report.figures.sheet import (
    BLUE,
    GREY,
    INK,
    NARROWEST,
    ORANGE,
    RED,
    TYPE,
    Sheet,
    Style,
    nothing,
    text_height,
    text_width,
    wrap,
)
from blink.report.published import SUFFIX
from blink.report.run import Run, having, where, why_empty
from blink.tables import Row

_ROW, _GAP, _LONGEST_NAME = 0.25, 0.25, 2.0  # inches
_PAPER = {"color": "white", "pad": 0}
_CLEAR: Style = {"marker": "o", "color": BLUE, "linestyle": ""}
_OPEN = _CLEAR | {"markerfacecolor": "white"}
_BARE: Style = {"marker": "|", "color": INK, "linestyle": "", "markeredgewidth": 1.2}
_BAR: Style = {"color": RED, "linewidth": 1, "linestyle": ":"}
_PUBLISHED: Style = {"marker": "x", "color": ORANGE, "linestyle": "", "markeredgewidth": 1.2}


@dataclass(frozen=True)
class Panel:
    heading: str
    axis: str
    rows: list[Row]
    value: str
    interval: str = "ci"
    """The start of the names of the interval's two columns."""
    null: float | str = 0
    """Where there is no effect: a value, or the column that gives each row its own."""
    scale: float = 1
    bars: tuple[float | str, ...] = ()
    """What a rule compares the interval with, given as `null` is."""
    tag: str | None = None
    """A column whose words stand over each estimate."""


def forest(run: Run, figure: str, *panels: Panel, one_scale: bool = False) -> Figure:
    title, note = run.caption(figure)
    if not any(having(panel.rows, panel.value) for panel in panels):
        return nothing(title, why_empty(panels[0].rows))
    # Each model's name heads the rows of its data sets.
    lines = [(model, dataset) for model in run.models for dataset in (None, *run.datasets)]
    names = [wrap(dataset or model, _LONGEST_NAME, lines=2) for model, dataset in lines]
    left = max(text_width(name, TYPE + 1) for name in names) + 0.4
    width = max((NARROWEST - left) / len(panels) - _GAP, 1.7)
    headings = [wrap(panel.heading, width) for panel in panels]
    axes = [wrap(panel.axis, width + _GAP / 2) for panel in panels]
    above, below = max(map(text_height, headings)) + 0.08, max(map(text_height, axes)) + 0.35
    tall = len(lines) > 16  # the axis below is then out of sight
    above += 0.2 * tall
    roomy = "\n" in "".join(names) or any(panel.tag for panel in panels)
    row = _ROW * (1.25 if roomy else 1)
    legend = {
        f"{run.confidence} interval clear of the line": _CLEAR,
        "not clear of it": _OPEN,
    }
    if any(panel.bars for panel in panels):
        legend["the rule's bars"] = _BAR
    if any(having(panel.rows, panel.value + SUFFIX) for panel in panels):
        legend["published"] = _PUBLISHED
    if any(r[f"{p.interval}_low"] is None for p in panels for r in having(p.rows, p.value)):
        legend["no interval"] = _BARE
    height = row * len(lines)
    sheet = Sheet(title, note, left + len(panels) * (width + _GAP), above + height + below, legend)
    for place, (name, (_, dataset)) in enumerate(zip(names, lines, strict=True)):
        x, weight = (0.27, "normal") if dataset else (0.12, "bold")
        sheet.text(x, above + row * (place + 0.5), name, va="center", weight=weight)
    for index, panel in enumerate(panels):
        ax = sheet.axes(left + index * (width + _GAP), above, width, height)
        _draw(ax, panel, lines, width)
        ax.set_title(headings[index], loc="left", pad=4 + 14 * tall)
        ax.tick_params(top=tall, labeltop=tall)
        ax.set(xlabel=axes[index], ylabel="", yticks=[], ylim=(len(lines) - 0.5, -0.5))
    if one_scale:
        ends = [end for ax in sheet.figure.axes for end in ax.get_xlim()]
        for ax in sheet.figure.axes:
            ax.set_xlim(min(ends), max(ends))
    return sheet.figure


def _draw(ax: Axes, panel: Panel, lines: list[tuple[str, str | None]], width: float) -> None:
    points: dict[str, list] = {"x": [], "y": [], "clear": []}
    for y, (model, dataset) in enumerate(lines):
        if dataset is None:
            ax.axhspan(y - 0.3, y + 0.3, color="0.95", linewidth=0, zorder=0)
            continue
        ax.axhline(y, color="0.93", linewidth=0.5, zorder=0)
        rows = where(panel.rows, model=model, dataset=dataset)
        if not having(rows, panel.value):
            why = wrap(why_empty(rows), width - 0.05, 6, lines=2)
            style: Style = {"size": 6, "color": GREY, "bbox": _PAPER}
            ax.text(0.01, y, why, transform=ax.get_yaxis_transform(), va="center", **style)
            continue
        low, high = (rows[0][f"{panel.interval}_{end}"] for end in ("low", "high"))
        if (published := rows[0].get(panel.value + SUFFIX)) is not None:
            ax.plot(panel.scale * published, y, zorder=4, **_PUBLISHED)
        null = _mark(ax, panel, rows[0], y)
        if panel.tag and rows[0][panel.tag]:
            place: Style = {"transform": ax.get_yaxis_transform(), "ha": "right", "va": "bottom"}
            ax.text(1, y - 0.14, rows[0][panel.tag], size=6, bbox=_PAPER, zorder=5, **place)
        if low is None:
            ax.plot(panel.scale * rows[0][panel.value], y, **_BARE)
            continue
        ax.plot([panel.scale * low, panel.scale * high], [y, y], color=BLUE, zorder=2)
        points["x"].append(panel.scale * rows[0][panel.value])
        points["y"].append(y)
        points["clear"].append(not low <= null <= high)
    if points["x"]:
        fill = {True: BLUE, False: "white"}
        style = {"edgecolor": BLUE, "linewidth": 1, "s": 24, "zorder": 3}
        sns.scatterplot(
            points, x="x", y="y", hue="clear", palette=fill, legend=False, ax=ax, **style
        )
    if not isinstance(panel.null, str):
        ax.axvline(panel.null, color=GREY, linewidth=0.8, zorder=1)
    ax.xaxis.set_major_locator(MaxNLocator(round(2.6 * width), steps=[1, 2, 5, 10], min_n_ticks=3))
    ax.margins(x=0.08)
    ax.spines["left"].set_visible(False)


def _mark(ax: Axes, panel: Panel, row: Row, y: int) -> float:
    """Draw the row's own bars and null, and give the null."""
    null, *bars = (row[at] if isinstance(at, str) else at for at in (panel.null, *panel.bars))
    for bar in bars:
        if bar is not None:
            ax.plot([panel.scale * bar] * 2, [y - 0.45, y + 0.45], zorder=1, **_BAR)
    if isinstance(panel.null, str):
        ax.plot([panel.scale * null] * 2, [y - 0.45, y + 0.45], color=GREY, linewidth=0.8, zorder=1)
    return null


def figure2_entropy(run: Run) -> Figure:
    axis = "Cohen's d, right − wrong"
    return forest(
        run,
        "figure2_entropy",
        Panel("(a) Over the answer alone", axis, run.rows("entropy", span="answer"), "d"),
        Panel("(b) Over the whole response", axis, run.rows("entropy", span="full"), "d"),
        one_scale=True,
    )


def decay(run: Run) -> Figure:
    rows, reasoning = run.rows("decay"), "reasoning_percent"
    return forest(
        run,
        "decay",
        Panel("(a) By the end of the reasoning", "V lost (%)", rows, reasoning, reasoning),
        Panel("(b) By the end of the answer", "V lost (%)", rows, "percent", "percent"),
        one_scale=True,
    )


def evidence_decay(run: Run) -> Figure:
    rows = run.rows("evidence_decay")
    return forest(
        run,
        "evidence_decay",
        Panel("Attention on the evidence", "lost (%)", rows, "percent", "percent"),
        Panel(
            "Its part of the image's attention",
            "lost (percentage points)",
            rows,
            "delta_rvar",
            "delta_rvar",
            scale=100,
        ),
    )


def _late_over_early(run: Run, heading: str, name: str) -> Panel:
    # Without a bar, most traces were too short, and the few others do not speak for the cell.
    rows = [
        row | {f"{name}_ratio": None} if row["bar"] is None else row for row in run.rows("dilution")
    ]
    return Panel(heading, "late ÷ early", rows, f"{name}_ratio", f"{name}_ci", 1)


def share_panel(run: Run, heading: str) -> Panel:
    bars = (1 - run.settings.dilution_margin, "bar")
    return replace(_late_over_early(run, heading, "share"), bars=bars, tag="verdict")


def dilution(run: Run) -> Figure:
    return forest(
        run,
        "dilution",
        _late_over_early(run, "(a) V, the attention on the image", "v"),
        _late_over_early(run, "(b) V, if attention were spread evenly", "uniform"),
        share_panel(run, "(c) The image against the prompt's text"),
        one_scale=True,
    )


def _interaction(run: Run, heading: str) -> Panel:
    return Panel(heading, "β_EV (log-odds)", run.rows("interaction"), "beta_ev")


def figure5_interaction(run: Run) -> Figure:
    return forest(
        run,
        "figure5_interaction",
        _interaction(run, "(a) Interaction"),
        Panel(
            "(b) Effect of V on a confident answer",
            "log-odds per standard deviation",
            run.rows("interaction"),
            "v_effect_confident",
            "v_effect_confident",
        ),
    )


def veto(run: Run) -> Figure:
    return forest(
        run,
        "veto",
        Panel(
            "(a) Change in error rate",
            "percentage points",
            run.rows("veto"),
            "delta_risk",
            scale=100,
        ),
        _interaction(run, "(b) Interaction"),
        Panel(
            "(c) Effect of looking", "β_V (log-odds)", run.rows("interaction"), "beta_v", "beta_v"
        ),
    )
