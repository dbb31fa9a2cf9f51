"""The figures that go with the report's opening questions."""

from dataclasses import replace

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from blink.report import records
from blink.report.figures.facets import band, column, curve, facets, name_ticks
from blink.report.figures.forests import Panel, forest, share_panel
from blink.report.figures.sheet import BLUE, GREY, RED, Style, explain, grid, nothing
from blink.report.run import Run, having, where
from blink.stats.reliance import STOPPED, THIRDS
from blink.tables import Row

_POINTS: Style = {"color": BLUE, "marker": "o", "markersize": 4}
_ANSWER: Style = {"color": RED, "marker": "s", "markersize": 4, "linestyle": ""}


def overview(run: Run) -> Figure:
    accuracy = [records.accuracy(run, *cell) for cell in run.cells]
    kept = run.rows("reliance", span="late_over_early")
    return forest(
        run,
        "overview",
        Panel("(a) Accuracy", "right (%)", accuracy, "accuracy", null="chance", scale=100),
        share_panel(run, "(b) Attention on the image against the prompt's text"),
        Panel(
            "(c) Reliance on the picture",
            "last third ÷ first",
            kept,
            "reliance",
            null=1,
            bars=(STOPPED,),
            tag="verdict",
        ),
        Panel("(d) Attention of wrong answers", "d, wrong − right", run.rows("engagement"), "d"),
    )


def reliance(run: Run) -> Figure:
    def draw(ax: Axes, own: list[Row]) -> None:
        thirds = [row for row in own if row["span"] in THIRDS]
        curve(ax, range(3), column(thirds, "reliance"), _POINTS, band(thirds, "ci"))
        answer = where(own, span="answer")
        ax.plot([3], column(answer, "reliance"), **_ANSWER)
        ax.vlines([3], *band(answer, "ci"), color=RED)
        ax.axhline(0, color=GREY, linewidth=0.7, zorder=1)
        name_ticks(ax, ["first third", "second", "last", "the answer"])
        ax.set_ylabel("nats a token")

    rows = [row for row in run.rows("reliance") if row["span"] in (*THIRDS, "answer")]
    legend = {"the reasoning": _POINTS, "the answer": _ANSWER}
    return facets(run, "reliance", rows, "reliance", draw, "ci_low", below=0.7, legend=legend)


def reliance_curves(run: Run) -> Figure:
    def draw(ax: Axes, own: list[Row]) -> None:
        quartiles = column(own, "q25"), column(own, "q75")
        curve(ax, 100 * column(own, "progress"), column(own, "mean"), {"color": BLUE}, quartiles)
        ax.axhline(0, color=GREY, linewidth=0.7, zorder=1)
        ax.set(xlabel="response so far (%)", ylabel="nats a token", xlim=(0, 100))

    rows = where(run.curves(), measure="reliance")
    missing = {"reason": "reliance was not measured"}
    return facets(run, "reliance_curves", rows or [missing], "mean", draw)


# Each measure's heading, its unit, and the factor to that unit.
_COMPARED = {
    "accuracy": ("Accuracy", "%", 100),
    "length": ("Length", "tokens", 1),
    "v_equal_tokens": ("V at equal token counts", "V", 1),
    "reliance_thinking_mean": ("Reliance while reasoning", "nats a token", 1),
}


def comparison(run: Run) -> Figure:
    panels = [
        Panel(
            f"({letter}) {heading}",
            f"change ({'points' if unit == '%' else unit})",
            run.rows("comparison", measure=measure),
            "difference",
            scale=scale,
            tag="verdict",
        )
        for letter, (measure, (heading, unit, scale)) in zip("abcd", _COMPARED.items(), strict=True)
    ]
    if run.baseline is None:
        return nothing(run.caption("comparison")[0], "the study has no baseline")
    others = [model for model in run.models if model != run.baseline]
    return forest(replace(run, models=others), "comparison", *panels)


def training(run: Run) -> Figure:
    title, note = run.caption("training")
    if not run.rows("training"):
        return nothing(title, "no model has a step")
    places = [(dataset, measure) for dataset in run.datasets for measure in _COMPARED]
    headings = [(dataset, _COMPARED[measure][0]) for dataset, measure in places]
    sheet, panels = grid(title, note, headings, run=len(_COMPARED), size=(1.5, 1.2))
    for ax, (dataset, measure) in zip(panels, places, strict=True):
        rows = run.rows("training", dataset=dataset, measure=measure)
        if not having(rows, "mean"):
            explain(ax, "no item has it at every step")
            continue
        rows.sort(key=lambda row: row["step"])
        _, unit, scale = _COMPARED[measure]
        low, high = band(rows, "ci")
        means = scale * column(rows, "mean")
        curve(ax, column(rows, "step"), means, _POINTS, (scale * low, scale * high))
        ax.xaxis.set_major_locator(MaxNLocator(3, integer=True))
        ax.set(xlabel="step", ylabel=unit)
    return sheet.figure
