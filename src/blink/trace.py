"""A response with what was read from it. Signals, the viewer and the monitor all take one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from blink.attention.attention import Attention
from blink.data.evidence import Boxes, evidence_mask
from blink.data.pictures import load_picture
from blink.errors import BlinkError
from blink.generation.response import Response
from blink.generation.spans import Spans
from blink.grading.grade import read_answer
from blink.signals import dilution, maps
from blink.signals.answer import answer_token
from blink.signals.ratio import Ratio
from blink.signals.registry import REGISTERED, Signal, own_values
from blink.signals.shipped import shipped_values

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Floats = NDArray[np.float32]


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """Where a model looked, and how sure it was, at each token of one response.

    A fresh trace is exact at every token. One that was stored keeps its heat maps and its heads as
    means over time bins. The arrays are read-only.
    """

    response: Response
    spans: Spans
    attention: Attention
    reliance: Floats | None = None
    """Each token's log-probability with the picture minus that without it, in nats."""
    blindfold: Mapping[str, Floats | None] | None = None
    """The log-probabilities of the answer's tokens under each of the blindfold's conditions."""

    question: str = ""
    choices: Sequence[str] | None = None
    precision: int | None = None
    answer_type: str | None = None
    sources: Sequence[Image | Path | bytes] = ()
    """The pictures in the prompt's order. Files and bytes are decoded by `pictures` alone."""
    picture_order: Sequence[int] | None = None
    """Which of the question's own pictures each of those is: 0 for its `<image 1>`."""
    boxes: Boxes = None

    id: str = ""
    model: str = ""
    opener: str = ""
    """Words that began the model's turn for it. They belong to the prompt."""
    agreement: Mapping[str, float] = field(default_factory=dict)
    """The signals that compare it with the other responses to its question, if there are any."""
    own_signals: Mapping[str, Signal] = field(default_factory=lambda: REGISTERED)
    """The user's signals, by name."""

    def __post_init__(self) -> None:
        generated = len(self.response.prompt_token_ids), len(self.response.token_ids)
        attended = self.attention.prompt_length, len(self.attention.image)
        made = f"Item {self.id!r} has {generated[0]} prompt and {generated[1]} response tokens"
        if generated != attended:
            raise BlinkError(
                f"{made}, but its attention was read on {attended[0]} and {attended[1]}. "
                "Run the `attend` rule again."
            )
        if self.reliance is not None:
            if len(self.reliance) != generated[1]:
                raise BlinkError(f"{made}, but its reliance was read on {len(self.reliance)}.")
            sampled = np.where(np.isnan(self.logprob), np.nan, self.reliance)
            object.__setattr__(self, "reliance", _read_only(sampled.astype(np.float32)))

    def __repr__(self) -> str:
        return f"<Trace of {len(self.v)} tokens, with the answer {self.answer!r}>"

    # The words.

    @property
    def prompt_token_ids(self) -> list[int]:
        return self.response.prompt_token_ids.tolist()

    @property
    def token_ids(self) -> list[int]:
        return self.response.token_ids.tolist()

    @property
    def tokens(self) -> list[str]:
        """The text that each token adds."""
        return list(self.response.pieces)

    @property
    def text(self) -> str:
        return self.opener + self.response.text

    @cached_property
    def answer(self) -> str | None:
        """What the grader reads from it: with choices, a letter. None if it gives no answer."""
        text = self.spans.answer_text
        return read_answer(text, self.choices, self.precision, answer_type=self.answer_type)

    @property
    def reasoning_span(self) -> slice:
        """The reasoning's tokens, as in `trace.v[trace.reasoning_span]`. It may be empty."""
        start, *_, end_think, _, _ = self.spans.positions.tolist()
        return _span(start, end_think)

    @property
    def answer_span(self) -> slice:
        *_, ans_start, ans_end = self.spans.positions.tolist()
        return _span(ans_start, ans_end)

    @cached_property
    def answer_token(self) -> int | None:
        """The token in which that answer is given, such as the B of "Answer: B"."""
        span = self.answer_span
        found = answer_token(self.response.pieces[span], self.answer or "", self.choices)
        return None if found is None else span.start + found

    # One value for each token.

    @property
    def v(self) -> Floats:
        """The attention mass on the image (Eq. 4): a mean over the heads of `layers`."""
        return _read_only(self.attention.image)

    @property
    def entropy(self) -> Floats:
        """In bits (Eq. 1). This, `logprob` and `reliance` are NaN where blink forced the token."""
        return _read_only(self.response.entropy)

    @property
    def logprob(self) -> Floats:
        return _read_only(self.response.logprob)

    @property
    def layers(self) -> list[int]:
        return list(self.attention.layers)

    @cached_property
    def heads(self) -> Floats | None:
        """(layers, heads, tokens): each head's mass on the image. None in attention format 1."""
        read = self.attention
        if read.token_heads is not None:
            return _read_only(read.token_heads)
        if read.head_bins is None or read.head_edges is None:
            return None
        return _read_only(np.repeat(read.head_bins, np.diff(read.head_edges), axis=2))

    @property
    def layer_mass(self) -> Floats | None:
        """(layers, tokens): each layer's mass on the image."""
        return None if self.heads is None else self.heads.mean(axis=1)

    # The pictures.

    @cached_property
    def pictures(self) -> list[Image]:
        return [s if isinstance(s, Image) else load_picture(s) for s in self.sources]

    @cached_property
    def evidence(self) -> NDArray[np.bool_]:
        """(visual tokens,): the set B of Eq. 5. Without boxes or geometry it holds none."""
        read = self.attention
        if read.rects is None:
            return _read_only(np.zeros(len(read.visual_index), dtype=bool))
        return _read_only(evidence_mask(read.rects, read.rect_picture, self.boxes or ()))

    def visual_mass(self, token: int | slice) -> NDArray[np.float64]:
        """(visual tokens,): the attention on each, at one token or as the mean over a span."""
        return maps.visual_mass(self.attention, self.spans.positions, token)

    def heat_map(
        self, token: int | slice, picture: int = 0, shape: tuple[int, int] | None = None
    ) -> NDArray[np.float64]:
        """(rows, columns): the attention on each cell of a grid over one of `pictures`.

        Tiles and thumbnail are added up, so the maps of all pictures sum to V. By default a cell is
        as large as the finest visual tokens.
        """
        return maps.Grid(self.attention, picture, shape).mass(self.visual_mass(token))

    # Signals.

    @property
    def signals(self) -> dict[str, Any]:
        """This response's columns of features.parquet. One that it does not have is None."""
        if not self.own_signals:
            return dict(self.shipped_signals)
        return self.shipped_signals | own_values(self.own_signals, self._as_stored)

    @cached_property
    def shipped_signals(self) -> dict[str, Any]:
        """Those alone that come with blink."""
        return shipped_values(self) | dict(self.agreement)

    @cached_property
    def measures(self) -> dict[str, Ratio]:
        """V and the dilution controls at each token, from which signals and curves take spans."""
        return dilution.measures(self.attention, self.evidence)

    @cached_property
    def _as_stored(self) -> Trace:
        """What a user's signal is given, so that it is the same in a study as on a fresh trace."""
        return replace(self, attention=Attention.of(self.attention.row()), own_signals={})

    # Showing it. These import the report's libraries only when they are used.

    def save(self, path: str | Path, facts: Mapping[str, str] | None = None) -> None:
        """Write the viewer as one page that needs no other file. `facts` go under the question."""
        from blink.report.viewer.page import trace_page, write_page

        write_page(Path(path), trace_page(self, facts))

    def _repr_html_(self) -> str:
        from blink.report.viewer.page import trace_frame

        return trace_frame(self)

    def plot(self, tokens: Sequence[int] | int | None = None) -> Figure:
        """The curves, under the heat maps at `tokens`: by default four, up to the answer."""
        from blink.report.figures.trace import plot_trace

        return plot_trace(self, tokens)


@dataclass(frozen=True)
class Skipped:
    """An item that has no trace. Its other fields mean what a Trace's do."""

    id: str
    reason: str
    question: str = ""
    choices: Sequence[str] | None = None
    sources: Sequence[Path] = ()
    picture_order: Sequence[int] | None = None


def _span(first: int, last: int) -> slice:
    return slice(first, last + 1) if first >= 0 else slice(0, 0)


def _read_only(values: NDArray) -> NDArray:
    """One signal that changed an array in place would change all the others."""
    view = values.view()
    view.flags.writeable = False
    return view
