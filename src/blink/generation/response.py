"""What a model produced, and nothing that is derived from it."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from blink.tables import Row

PROMPT_END = 64  # characters


@dataclass(frozen=True)
class Response:
    prompt_token_ids: NDArray[np.int32]
    token_ids: NDArray[np.int32]
    pieces: list[str]
    """The text that each token adds."""
    entropy: NDArray[np.float32]
    """Eq. 1, in bits. This and the next two are NaN at the tokens that blink forced."""
    logprob: NDArray[np.float32]
    """Of the token itself, in nats."""
    margin: NDArray[np.float32]
    """The best probability minus the second best."""
    stop: str
    """Why it ended: `eos`, which is then its last token; `line`, at its answer's end; `limit`;
    or `end`, for a response that the user brought without an EOS."""
    prompt_end: str = ""
    """The prompt's last characters, which may open the reasoning."""
    cue: tuple[int, int] | None = None
    """Prompted reasoning: the first token of the forced cue, and the one after its last."""
    budget_reached: bool = False
    """Prompted reasoning was cut at its budget."""
    separate_reasoning: bool = False
    """A server returned the reasoning in a field of its own."""

    @property
    def said(self) -> list[str]:
        """The pieces without the EOS."""
        return self.pieces[:-1] if self.stop == "eos" else self.pieces

    @property
    def text(self) -> str:
        return "".join(self.said)

    @property
    def is_scored(self) -> bool:
        return not np.isnan(self.logprob).all()

    def scored(self, **numbers: NDArray[np.float32]) -> Self:
        """With `entropy`, `logprob` and `margin` from a replay. The forced tokens have none."""
        forced = np.isin(np.arange(len(self.token_ids)), range(*self.cue or (0,)))
        own: Row = {name: np.where(forced, np.nan, values) for name, values in numbers.items()}
        return replace(self, **own)

    def row(self) -> Row:
        return dict(vars(self))

    @classmethod
    def of(cls, row: Row) -> Self:
        """From a row of GENERATIONS that was not skipped."""
        if row.get("stop") is None:
            row = row | _from_version_1(row)
        values = {field.name: row[field.name] for field in fields(cls)}
        cue = values.pop("cue")
        return cls(**values, cue=None if cue is None else (int(cue[0]), int(cue[1])))


def _from_version_1(row: Row) -> Row:
    """Format 1 holds these facts only through what its parser made of them."""
    forced = np.flatnonzero(np.isnan(row["logprob"]))
    prompted = row["parser_mode"] == "prompted"
    if row["termination"] != "normal_stop":
        stop = "limit"
    else:
        stop = "line" if prompted and "\n" in row["pieces"][-1] else "eos"
    opened = not prompted and row["parser_mode"] != "content_only"
    unclosed = not row["think_end_found"] and row["positions"][0] >= 0
    return {
        "stop": stop,
        "prompt_end": "<think>" if opened and unclosed else "",
        "cue": (forced[0], forced[-1] + 1) if prompted else None,
        "separate_reasoning": row["parser_mode"] == "separate_reasoning_field",
    }
