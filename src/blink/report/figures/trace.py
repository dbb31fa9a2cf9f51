"""`Trace.plot`: heat maps at a few tokens, over the curves of the whole response."""

from collections.abc import Sequence
from functools import partial
from io import BytesIO
from string import ascii_uppercase

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from blink.errors import BlinkError
from blink.report.figures import panels
from blink.report.figures.sheet import GREY, PURPLE, RED, Sheet, text_height, theme, wrap
from blink.signals.causal import RELIANCE_CAVEAT
from blink.signals.dilution import image_share
from blink.signals.maps import NO_GEOMETRY, averaged_over, token_indices
from blink.trace import Trace

MOST_TOKENS, MOST_PICTURES = 8, 4
_WIDTH, _LEFT, _GAP, _TALLEST = 8.6, 0.75, 0.14, 2.2  # inches
_ROOM = _WIDTH - _LEFT - 0.2
_ATTENTION, _OTHER = 1.2, 0.6  # the heights of the panels
_TITLES = 0.5  # above the first row of pictures


def plot_trace(trace: Trace, tokens: Sequence[int] | int | None = None) -> Figure:
    wanted = _default_tokens(trace) if tokens is None else np.atleast_1d(tokens).tolist()
    if not 0 < len(wanted) <= MOST_TOKENS:
        raise BlinkError(f"A plot shows 1 to {MOST_TOKENS} tokens, not {len(wanted)}.")
    moments = [int(token_indices(token, len(trace.v))[0]) for token in wanted]
    with theme():
        figure = _draw(trace, moments)
        figure.draw_without_rendering()  # ticks take their style when they are first drawn
    # A notebook shows only pyplot's figures by itself, and pyplot would keep every one in memory.
    vars(figure)["_repr_png_"] = partial(_png, figure)
    return figure


def _png(figure: Figure) -> bytes:
    figure.savefig(data := BytesIO(), format="png", dpi=110)
    return data.getvalue()


def _default_tokens(trace: Trace) -> list[int]:
    """The reasoning's start, middle and end, and the answer. With no reasoning, an even spread."""
    start, _, mid, _, end_think, ans_start, _ = trace.spans.positions.tolist()
    if start < 0:
        start, mid, end_think = np.linspace(0, len(trace.v) - 1, 3, dtype=int).tolist()
    answer = ans_start if trace.answer_token is None else trace.answer_token
    return sorted({start, mid, end_think, answer} - {-1})


def _draw(trace: Trace, moments: list[int]) -> Figure:
    pictures = sorted(
        panels.pictures_by_attention(trace)[:MOST_PICTURES],
        key=lambda picture: panels.picture_name(trace, picture),
    )
    side = min(_ROOM / len(moments) - _GAP, 1.5 * _TALLEST)
    heights = [
        min(_TALLEST, side * trace.pictures[p].height / trace.pictures[p].width) for p in pictures
    ]
    above = _TITLES + sum(heights) + _GAP * len(heights) + 0.1 if pictures else 0.1
    curves = _ATTENTION + (2 if trace.reliance is None else 3) * (_OTHER + _GAP)
    note = wrap(_note(trace, len(pictures)), _WIDTH - 0.24)
    sheet = Sheet(
        f"Where {trace.model or 'the model'} looked",
        _question_and_answer(trace),
        _WIDTH,
        above + curves + 0.6 + text_height(note),
        panels.legend(trace),
    )
    _pictures(sheet, trace, moments, dict(zip(pictures, heights, strict=True)), side)
    for ax in _curves(sheet, above, trace):
        for token in moments:
            ax.axvline(token, color=GREY, linewidth=0.5, linestyle=":")
    sheet.text(0.12, above + curves + 0.5, note, color="0.3", linespacing=1.3)
    return sheet.figure


def _question_and_answer(trace: Trace) -> str:
    answer = trace.answer or "none found"
    options = dict(zip(ascii_uppercase, trace.choices or (), strict=False))
    if answer in options:
        answer = f"({answer}) {options[answer]}"
    question = wrap(panels.legible(trace.question), 3 * _WIDTH, lines=1)
    return f"{question} Answer: {wrap(panels.legible(answer), _WIDTH / 2, lines=1)}"


def _note(trace: Trace, pictures: int) -> str:
    tint = "The tint is attention at the dotted tokens, on one scale."
    sentences = [NO_GEOMETRY if trace.attention.rects is None else tint]
    if pictures < len(trace.sources):
        sentences.append(f"These are the {pictures} pictures that it looked at most.")
    sentences.append(f"{panels.DILUTION_NOTE} Image share is V over all attention on the prompt.")
    if (width := panels.tokens_per_point(len(trace.v))) > 1:
        sentences.append(f"Curves are means over {width} tokens.")
    if trace.reliance is not None:
        sentences.append(RELIANCE_CAVEAT)
    return " ".join(sentences)


def _pictures(
    sheet: Sheet, trace: Trace, moments: list[int], heights: dict[int, float], side: float
) -> None:
    """A row for each picture, and a column for each moment."""
    tints = None if trace.attention.rects is None else panels.tints(trace, moments)
    top = _TITLES
    for picture, height in heights.items():
        for column, token in enumerate(moments if tints else moments[:1]):
            ax = sheet.axes(_LEFT + column * (side + _GAP), top, side, height)
            title = _title(trace, token, side) if tints and top == _TITLES else ""
            panels.draw_picture(
                ax, trace, picture, tints[column][picture] if tints else None, title
            )
            if column == 0 and len(trace.sources) > 1:
                ax.set_ylabel(panels.picture_name(trace, picture))
        top += height + _GAP


def _title(trace: Trace, token: int, inches: float) -> str:
    piece = wrap(trace.tokens[token], inches, lines=1)
    lines = [f"token {token}", f"“{piece}”" if piece and panels.legible(piece) == piece else ""]
    if len(bin := averaged_over(trace.attention, trace.spans.positions, token)) > 1:
        lines[0] += f"\n(mean of {bin[0]}–{bin[-1]})"
    return "\n".join(lines)


def _curves(sheet: Sheet, top: float, trace: Trace) -> list[Axes]:
    axes = [sheet.axes(_LEFT, top, _ROOM, _ATTENTION)]
    panels.draw_attention(axes[0], trace, panels.attention_top(trace))
    others = {
        "image\nshare": (image_share(trace.attention).at_tokens(), {"color": RED}),
        "reliance,\nnats": (trace.reliance, {"color": PURPLE}),
        "entropy,\nbits": (trace.entropy, panels.ENTROPY),
    }
    top += _ATTENTION + _GAP
    for label, (values, style) in others.items():
        if values is not None:
            axes[-1].set(xticklabels=[])
            axes.append(ax := sheet.axes(_LEFT, top, _ROOM, _OTHER))
            panels.draw_curve(ax, trace, values, style)
            ax.axhline(0, color="0.8", linewidth=0.6, zorder=1)
            ax.set_ylabel(label)
            top += _OTHER + _GAP
    axes[-1].set_xlabel("token")
    return axes
