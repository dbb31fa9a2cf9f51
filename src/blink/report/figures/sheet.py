"""The page that every figure is drawn on.

Panels are placed in inches, not by a layout engine. Type then has one size in every grid, and a
figure is drawn once per file instead of three times.
"""

import logging
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import ceil
from pathlib import Path
from typing import Any
from unicodedata import east_asian_width

import matplotlib as mpl
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, fontManager, get_font
from matplotlib.lines import Line2D

from blink.files import atomic
from blink.report.names import FORMATS

BLUE, ORANGE, GREEN, RED, PURPLE, *_ = sns.color_palette("colorblind")
GREY, INK = "0.42", "0.12"
TYPE = 8  # points
LINE = 0.145  # inches
DPI = 200
NARROWEST = 6.5  # inches: the text width of a paper
_EDGE = 0.12
_CJK = ("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei")

Style = dict[str, Any]
"""Keywords for a matplotlib artist."""
Legend = Mapping[str, Style]
SHADE: Style = {"color": "0.9", "linewidth": 8, "solid_capstyle": "butt"}
"""The legend's entry for a `shade`."""


@contextmanager
def theme() -> Iterator[None]:
    installed = {font.name for font in fontManager.ttflist}
    sizes = ("font.size", "axes.titlesize", "axes.labelsize", "legend.fontsize")
    style = {
        **sns.plotting_context("paper"),
        **sns.axes_style("ticks"),
        **dict.fromkeys(sizes, TYPE),
        **dict.fromkeys(("xtick.labelsize", "ytick.labelsize"), TYPE - 0.5),
        **dict.fromkeys(("xtick.major.size", "ytick.major.size"), 2.5),
        **dict.fromkeys(("axes.spines.top", "axes.spines.right"), False),
        "axes.titley": 1.0,  # left to itself, matplotlib measures every tick to place a title
        "axes.linewidth": 0.7,
        "font.family": ["DejaVu Sans", *(name for name in _CJK if name in installed)],
        "text.parse_math": False,  # names and responses are text, whatever dollars they hold
        "text.usetex": False,
        "axes.formatter.use_mathtext": False,
        "figure.autolayout": False,
        "figure.constrained_layout.use": False,
        "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    }
    logging.getLogger("fontTools").setLevel(logging.ERROR)
    with mpl.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def drawable(text: str) -> bool:
    """Whether the theme's fonts have every letter. Others would be drawn as boxes."""
    fonts = [get_font(findfont(family)) for family in mpl.rcParams["font.family"]]
    letters = {ord(letter) for letter in text if letter.isalpha()}
    return all(any(font.get_char_index(letter) for font in fonts) for letter in letters)


def text_width(text: str, size: float = TYPE) -> float:
    """In inches, roughly."""
    return max(map(len, text.split("\n"))) * size * 0.58 / 72


def wrap(text: str, inches: float, size: float = TYPE, lines: int | None = None) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    wide = sum(east_asian_width(letter) in "WF" for letter in text) / max(len(text), 1)
    width = max(4, int(inches / text_width("x", size) / (1 + 1.5 * wide)))
    return textwrap.fill(" ".join(printable.split()), width, max_lines=lines, placeholder=" …")


def text_height(text: str) -> float:
    return LINE * (text.count("\n") + 1) if text else 0


class Sheet:
    """A title, a note on how to read the figure and a legend, over `height` inches of panels."""

    def __init__(
        self, title: str, note: str, width: float, height: float, legend: Legend | None = None
    ) -> None:
        self.width = max(width, NARROWEST)
        room = self.width - 2 * _EDGE
        title, note, legend = (
            wrap(title, room, TYPE + 3),
            wrap(note, room, TYPE - 0.5),
            legend or {},
        )
        entries = [text_width(label) + 0.45 for label in legend] or [room]
        across = len(entries) if sum(entries) <= room else max(1, int(room / max(entries)))
        note_top = _EDGE + 1.5 * text_height(title)
        legend_top = note_top + text_height(note) + 0.09
        self.top = legend_top + 0.17 * ceil(len(legend) / across) + 0.1
        self.height = self.top + height
        self.figure = Figure((self.width, self.height), DPI)
        self.text(_EDGE, _EDGE - self.top, title, size=TYPE + 2, weight="bold")
        self.text(_EDGE, note_top - self.top, note, color="0.3", linespacing=1.3)
        if legend:
            self.figure.legend(
                [Line2D([], [], **style) for style in legend.values()],
                list(legend),
                loc="upper left",
                bbox_to_anchor=(_EDGE / self.width, 1 - legend_top / self.height),
                ncols=across,
                frameon=False,
                borderpad=0,
                borderaxespad=0,
                columnspacing=1.2,
                handlelength=2.4,
            )

    def text(self, x: float, y: float, text: str, **style: Any) -> None:
        """`x` and `y` are inches from the top left corner of the panels' area."""
        place = x / self.width, 1 - (self.top + y) / self.height
        self.figure.text(*place, text, **{"va": "top", "color": INK, **style})

    def axes(self, x: float, y: float, width: float, height: float) -> Axes:
        bottom = 1 - (self.top + y + height) / self.height
        box = x / self.width, bottom, width / self.width, height / self.height
        return self.figure.add_axes(box)


def nothing(title: str, why: str) -> Figure:
    """What stands in for a figure that has no data."""
    return Sheet(title, f"Nothing to draw: {why}.", NARROWEST, 0).figure


def explain(ax: Axes, why: str) -> None:
    """Turn a panel into the reason that it is empty."""
    inches = ax.bbox.width / DPI
    text = wrap(f"Nothing to draw: {why}.", inches - 0.1, TYPE - 1, lines=9)
    ax.text(0.5, 0.5, text, transform=ax.transAxes, ha="center", va="center", size=7, color=GREY)
    ax.set(xticks=[], yticks=[], facecolor="0.96")
    ax.spines[:].set_visible(False)


def shade(ax: Axes, start: float, stop: float) -> None:
    ax.axvspan(start, stop, color=SHADE["color"], linewidth=0, zorder=0)


def remark(ax: Axes, text: str) -> None:
    """Say in a panel's corner what it lacks."""
    lines = wrap(text, ax.bbox.width / DPI - 0.1, 6, lines=3)
    paper = {"color": "white", "alpha": 0.8, "pad": 1}
    ax.text(0.97, 0.97, lines, transform=ax.transAxes, ha="right", va="top", size=6, bbox=paper)


def grid(
    title: str,
    note: str,
    headings: Sequence[Sequence[str]],
    *,
    run: int,
    legend: Legend | None = None,
    left: float = 0.7,
    below: float = 0.5,
    after: float = 0,
    size: tuple[float, float] = (1.75, 1.3),
    widest: int = 4,
    stretch: float = 4.4,
) -> tuple[Sheet, list[Axes]]:
    """One panel under each heading. Each `run` of panels starts a row, and long runs wrap.

    `left`, `below` and `after` are the inches kept free around a panel, and `size` is its least.
    It grows to fill the sheet, up to a width of `stretch`.
    """
    run = run if run > 1 else len(headings)
    rows_per_run = ceil(run / widest)
    columns = ceil(run / rows_per_run)
    width = max(size[0], min((NARROWEST - _EDGE - 0.1) / columns - left - after, stretch))
    height = max(size[1], 0.55 * width * (width > size[0]))
    titles = ["\n".join(wrap(line, width + 0.2, lines=3) for line in lines) for lines in headings]
    above = max(map(text_height, titles)) + 0.1
    step = above + height + below
    total = rows_per_run * ceil(len(titles) / run) * step
    pitch = left + width + after
    sheet = Sheet(title, note, columns * pitch + 0.1 + _EDGE, total, legend)
    panels = []
    for index, heading in enumerate(titles):
        row, column = divmod(index % run, columns)
        y = (index // run * rows_per_run + row) * step + above
        panels.append(sheet.axes(left + column * pitch, y, width, height))
        panels[-1].set_title(heading, loc="left", pad=4)
    return sheet, panels


def save(figure: Figure, stem: Path) -> None:
    """Write every format, without a date, so that the same tables give the same bytes."""
    for suffix in FORMATS:
        undated = {"CreationDate": None} if suffix == "pdf" else {}
        with atomic(stem.with_name(f"{stem.name}.{suffix}")) as scratch:
            figure.savefig(scratch, format=suffix, dpi=DPI, metadata=undated)
