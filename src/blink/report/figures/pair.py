"""The drawing of Figure 1: traces one above the other, on the same axes."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from blink.report.figures import panels
from blink.report.figures.sheet import BLUE, RED, Sheet, wrap
from blink.signals.maps import NO_GEOMETRY
from blink.tables import Row
from blink.trace import Trace

_WIDTH, _ROW, _SIDE = 8.6, 2.7, 1.7  # inches


def draw_pair(title: str, note: str, examples: Sequence[tuple[Trace, Row]]) -> Figure:
    """Each trace has some reasoning, and comes with its GRADES row."""
    traces = [trace for trace, _ in examples]
    tint = "The tint on a picture is attention, on one scale for each response."
    if any(trace.attention.rects is None for trace in traces):
        tint = NO_GEOMETRY
    note = f"{note} {tint} {panels.DILUTION_NOTE}"
    sheet = Sheet(title, note, _WIDTH, len(traces) * _ROW, panels.legend(*traces))
    for index, (trace, grade) in enumerate(examples):
        top = index * _ROW
        _caption(sheet, top, trace, grade)
        _pictures(sheet, top + 0.65, trace)
        _curves(sheet, top + 0.55, trace, panels.attention_top(*traces))
    return sheet.figure


def _caption(sheet: Sheet, top: float, trace: Trace, grade: Row) -> None:
    verdict, colour = ("Right", BLUE) if grade["correct"] else ("Wrong", RED)
    signals = trace.shipped_signals
    facts = (
        f"Entropy {signals['h_full']:.2f} bits, mean V while reasoning "
        f"{signals['v_thinking_mean']:.3f}"
    )
    if grade["extracted"]:
        facts += f". Answered {wrap(grade['extracted'], 1.5, lines=1)}"
    if grade["answer"]:
        facts += f"; the reference is {wrap(grade['answer'], 1.5, lines=1)}"
    question = wrap(f"{trace.id}: {panels.legible(trace.question)}", _WIDTH - 0.8, lines=2)
    sheet.text(0.12, top, verdict, weight="bold", color=colour, linespacing=1.3)
    sheet.text(0.65, top, f"{wrap(facts, _WIDTH - 0.8, lines=1)}\n{question}", linespacing=1.3)


def _pictures(sheet: Sheet, top: float, trace: Trace) -> None:
    picture = panels.pictures_by_attention(trace)[0]
    which = f" ({panels.picture_name(trace, picture)})" if len(trace.sources) > 1 else ""
    if trace.attention.rects is None:
        ax = sheet.axes(0.12, top, 2 * _SIDE + 0.1, _SIDE + 0.1)
        panels.draw_picture(ax, trace, picture, None, which.strip(" ()"))
        return
    span = trace.reasoning_span
    quarter = max(1, (span.stop - span.start) // 4)
    moments = {
        "early in the reasoning": slice(span.start, span.start + quarter),
        "late in it": slice(span.stop - quarter, span.stop),
    }
    tints = panels.tints(trace, list(moments.values()))
    for index, name in enumerate(moments):
        ax = sheet.axes(0.12 + index * (_SIDE + 0.1), top, _SIDE, _SIDE + 0.1)
        panels.draw_picture(ax, trace, picture, tints[index][picture], name + which)


def _curves(sheet: Sheet, top: float, trace: Trace, highest: float) -> None:
    left = 2 * _SIDE + 1
    above = sheet.axes(left, top, _WIDTH - left - 0.2, 1.1)
    below = sheet.axes(left, top + 1.25, _WIDTH - left - 0.2, 0.48)
    panels.draw_attention(above, trace, highest)
    panels.draw_curve(below, trace, trace.entropy, panels.ENTROPY)
    above.set(xticklabels=[])
    below.set(ylabel="entropy", xlabel="token", ylim=(0, None))
