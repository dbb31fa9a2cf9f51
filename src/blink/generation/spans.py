"""Where a response reasons and where it answers (A.3), and the seven positions (Eq. 6)."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import accumulate, chain, pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from blink import reasoning
from blink.generation.response import Response
from blink.generation.termination import classify
from blink.tables import Row

_MARKER = "\uffff"  # not a character, so no response holds it


@dataclass(frozen=True)
class Spans:
    """All that is derived from a response's text. It takes no model, so it is never kept stale."""

    positions: NDArray[np.int32]
    """Indices into the tokens, in the order of POSITIONS. -1 where a span is empty."""
    reasoning_text: str
    answer_text: str
    """A.3's evaluation text: what the grader reads, as it is and with no second split."""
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
    finished = response.stop != "limit"
    split = reasoning.split(text, tags, response.prompt_end, finished)
    if response.stop == "end" and not (response.cue or split.closed) and split.end == len(text):
        finished = False  # It has no EOS and never leaves its reasoning, so it was cut off.
    if response.cue:
        end, start = (len("".join(pieces[:token])) for token in response.cue)
        split = reasoning.Split(end, start, len(text), True, split.tags)
    # Any common tag is markup, also where it is not the one that ends the reasoning.
    known = reasoning.any_of(split.tags if tags else chain(*reasoning.COMMON_TAGS))
    markers = [*known.finditer(text), *reasoning.ANSWER_MARKERS.finditer(text)]
    words = _blanked(text, markers)
    thinking = _content_tokens(pieces, words, 0, split.end)
    answer = _content_tokens(pieces, words, split.start, split.stop)

    if response.cue:
        mode = "prompted"
    elif response.separate_reasoning:
        mode = "separate_reasoning_field"
    else:
        mode = "inline_think_tags" if split.closed or thinking else "content_only"
    answer_text = text[split.start : split.stop].strip()
    if not finished and not split.closed:
        answer_text = ""
    elif not answer_text and mode == "inline_think_tags" and not known.search(text):
        # Only the prompt spoke of reasoning, and the model stopped by itself: A.3 grades it all.
        answer_text = text.strip()
    thoughts = text[: split.end].strip()
    opening = known.match(thoughts)
    return Spans(
        positions=_positions(thinking, answer),
        reasoning_text=thoughts[opening.end() :].strip() if opening else thoughts,
        answer_text=answer_text,
        termination=classify(response.token_ids.tolist(), text, stopped=finished),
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


def _blanked(text: str, markers: Sequence[re.Match[str]]) -> str:
    """The text with _MARKER in place of each character of a marker."""
    characters = list(text)
    for marker in markers:
        characters[marker.start() : marker.end()] = _MARKER * len(marker[0])
    return "".join(characters)


def _content_tokens(pieces: Sequence[str], words: str, start: int, stop: int) -> list[int]:
    """The tokens of words[start:stop] that are neither a marker nor whitespace.

    A token that is part marker, as ">B" is in "<answer>B", counts only if there is no other.
    """
    whole, partial = [], []
    for token, (left, right) in enumerate(pairwise([0, *accumulate(map(len, pieces))])):
        # A token that only begins a character stands or falls with that character.
        right = max(right, left + 1)
        if words[max(left, start) : min(right, stop)].replace(_MARKER, "").strip():
            partial.append(token)
            if start <= left and right <= stop and _MARKER not in words[left:right]:
                whole.append(token)
    return whole or partial
