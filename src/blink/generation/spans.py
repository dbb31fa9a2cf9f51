"""Where a response reasons and where it answers (A.3), and the seven positions (Eq. 6)."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import accumulate
from typing import Self

import numpy as np
from numpy.typing import NDArray

from blink import reasoning
from blink.generation.response import Response
from blink.generation.termination import classify
from blink.tables import Row


@dataclass(frozen=True)
class Spans:
    """All that is derived from a response's text. It takes no model, so it is never kept stale."""

    positions: NDArray[np.int32]
    """Indices into the tokens, in the order of POSITIONS. -1 where a span is empty."""
    reasoning_text: str
    answer_text: str
    """A.3's evaluation text: what the grader reads."""
    termination: str
    think_end_found: bool
    parser_mode: str

    def row(self) -> Row:
        return dict(vars(self))

    @classmethod
    def of(cls, row: Row) -> Self:
        """From a row of GENERATIONS that was not skipped."""
        return cls(**{field.name: row[field.name] for field in fields(cls)})


def find_spans(response: Response, tags: reasoning.Tags | None = None) -> Spans:
    """Tags are found in the text, since some tokenizers spell them in several tokens."""
    pieces, text = response.said, response.text
    split = reasoning.split(text, tags, response.prompt_end)
    if response.cue:
        end, start = (len("".join(pieces[:token])) for token in response.cue)
        split = split._replace(end=end, start=start, closed=True)
    content = _content_tokens(pieces, [*split.tags, *reasoning.ANSWER_MARKERS])
    thinking = [token for token, _, right in content if right <= split.end]
    answer = [token for token, left, _ in content if left >= split.start]

    if response.cue:
        mode = "prompted"
    elif response.separate_reasoning:
        mode = "separate_reasoning_field"
    else:
        mode = "inline_think_tags" if split.closed or thinking else "content_only"
    stopped = response.stop != "limit"
    answer_text = text[split.start :].strip()
    if not stopped and not split.closed:
        answer_text = ""
    elif not answer_text and mode in ("inline_think_tags", "content_only"):
        answer_text = text.strip()
    return Spans(
        positions=_positions(thinking, answer),
        reasoning_text=text[: split.end].strip().removeprefix(split.tags[0]).strip(),
        answer_text=answer_text,
        termination=classify(response.token_ids.tolist(), text, stopped=stopped),
        think_end_found=split.closed,
        parser_mode=mode,
    )


def _positions(thinking: Sequence[int], answer: Sequence[int]) -> NDArray[np.int32]:
    """Eq. 6, rounded down, then the answer's two ends."""
    positions = np.full(7, -1, dtype=np.int32)
    if thinking:
        first, last = thinking[0], thinking[-1]
        positions[:5] = [first + (last - first) * tenths // 10 for tenths in (0, 4, 6, 8, 10)]
    if answer:
        positions[5:] = answer[0], answer[-1]
    return positions


def _content_tokens(pieces: Sequence[str], markers: Sequence[str]) -> list[tuple[int, int, int]]:
    """Each token that is neither a marker nor whitespace, with the range of its characters."""
    text = "".join(pieces)
    in_marker = bytearray(len(text))
    for match in re.finditer("|".join(map(re.escape, markers)), text):
        in_marker[match.start() : match.end()] = b"\1" * len(match[0])
    edges = [0, *accumulate(map(len, pieces))]
    content = []
    for token in range(len(pieces)):
        # A token that only begins a character stands or falls with that character.
        left, right = edges[token], max(edges[token + 1], edges[token] + 1)
        if text[left:right].strip() and not any(in_marker[left:right]):
            content.append((token, left, right))
    return content
