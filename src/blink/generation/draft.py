"""A response while it is being sampled: the one thing that every engine fills in."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from blink.attention.reader import Reader
from blink.files import digest
from blink.generation import uncertainty
from blink.generation.looks import closing, with_looks
from blink.generation.response import PROMPT_END, Response
from blink.generation.settings import GenerationSettings
from blink.models.chat import Chat, Prompt

# A line that ends in a colon, or holds only markup, announces an answer that is still to come.
_WHOLE_LINE = re.compile(r"\w[^:\n]*\n")
_LONGEST_TAG = 64  # tokens


def ends_line(answer: str) -> bool:
    return bool(_WHOLE_LINE.search(answer))


@dataclass(frozen=True)
class TokenLimits:
    """How many tokens a response to one prompt may have."""

    response: int
    reasoning: int
    """Before the cue. Without one, it is the whole response."""
    answer: int
    cue: list[int]

    @classmethod
    def of(cls, prompt: Prompt, chat: Chat, settings: GenerationSettings) -> TokenLimits:
        most, script = min(settings.max_tokens, chat.room(prompt)), chat.settings
        if script.reasoning != "prompted":
            return cls(most, most, 0, [])
        cue = chat.encode(script.cue.replace("{prompt}", prompt.asked))
        reserve = min(script.answer_tokens, most // 3) + len(cue)
        reasoning = max(1, min(script.reasoning_tokens, most - reserve))
        return cls(most, reasoning, script.answer_tokens, cue)

    def after_cue(self, cue_end: int) -> int:
        return min(self.response, cue_end + self.answer)


class Draft:
    """Sampling goes in turns: one for native reasoning, two around the cue for prompted.
    Each time that the pictures come again, a turn begins.

    For a turn, an engine continues `prompt.continued(token_ids)` with `seed`, until an EOS or
    until `budget` is 0, and passes what it samples to `extend`. Then it calls `next_turn`.
    """

    def __init__(self, name: str, prompt: Prompt, chat: Chat, settings: GenerationSettings) -> None:
        self.name, self.prompt, self.chat = name, prompt, chat
        self.token_ids: list[int] = []
        self.separate_reasoning = False
        """Set by an engine whose server returned the reasoning in a field of its own."""
        self.skipped: str | None = None
        """Set by an engine that cannot take this item."""
        self.watch: Callable[[Draft], None] | None = None
        """Called whenever tokens have been added, on the thread that added them."""
        self.reader: Reader | None = None
        """Set by an engine that read the attention while it decoded."""
        self._seed = settings.seed
        self._numbers: list[list[float]] = []  # entropy, logprob, margin
        self._limits = TokenLimits.of(prompt, chat, settings)
        self._limit, self._cue = self._limits.reasoning, self._limits.cue
        self._cue_at: range | None = None
        self._budget_reached = self._line_ended = False
        looking = chat.settings.look_again
        self._awaits_closing = bool(looking and "answer" in looking.at and not self._cue)
        self._turn = range(0)  # The tokens that this turn may sample.
        self._begin_turn()

    @property
    def seed(self) -> int:
        """Of this item and turn alone, so that no response depends on the others in its batch."""
        cued = self._cue_at is not None
        resumed = [self._turn.start] if self._turn.start and not cued else []
        return int(digest([self._seed, self.name, cued, *resumed])[:7], 16)

    @property
    def budget(self) -> int:
        return self._turn.stop - len(self.token_ids)

    @property
    def stopped(self) -> bool:
        return self._line_ended or self._at_eos or self.skipped is not None

    @property
    def _at_eos(self) -> bool:
        return bool(self.token_ids) and self.token_ids[-1] in self.chat.eos_ids

    def extend(self, token_ids: Sequence[int], logprobs: ArrayLike, top: ArrayLike) -> None:
        """Add n tokens, with their raw log-probabilities (n,) and the best (n, 20), best first."""
        self.token_ids += token_ids
        columns = [uncertainty.entropy(top), logprobs, uncertainty.margin(top)]
        self._numbers += np.column_stack(columns).tolist()
        if self._cue_at is not None:
            self._end_at_line(self._cue_at.stop)
        elif self._awaits_closing:
            self._pause_at_closing(max(len(self.token_ids) - len(token_ids) - _LONGEST_TAG, 0))
        if self.watch:
            self.watch(self)

    def cancel(self) -> None:
        """The engine drops it after the next tokens."""
        self.skipped = "it was cancelled"

    def _end_at_line(self, start: int) -> None:
        """A prompted answer is one line. Small models go on to talk of other things."""
        said = ""
        for end, piece in enumerate(self.chat.pieces(self.token_ids[start:]), start + 1):
            said += piece
            if "\n" in piece and ends_line(said):
                del self.token_ids[end:], self._numbers[end:]
                self._line_ended = True
                return

    def _pause_at_closing(self, start: int) -> None:
        """What was sampled beyond it had not seen the pictures again."""
        if (length := closing(self.chat, self.token_ids[start:])) is not None:
            del self.token_ids[start + length :], self._numbers[start + length :]
            self._turn, self._awaits_closing = range(self._turn.start, start + length), False

    def next_turn(self) -> bool:
        """Whether there is more to sample. If so, the cue has taken the place of any EOS."""
        if self.skipped:
            return False
        if self.stopped or self._turn.stop == self._limit:
            if not self._cue or self._cue_at is not None:
                return False
            self._force_cue()
        self._begin_turn()
        return self.budget > 0

    def _begin_turn(self) -> None:
        said, cue = len(self.token_ids), self._cue_at and [self._cue_at.start]
        self.prompt = with_looks(self.prompt, self.chat, self.token_ids, cue)
        self._turn = range(said, min([self._limit, *(at for at in self.prompt.looks if at > said)]))

    def _force_cue(self) -> None:
        self._budget_reached = not self.stopped
        kept = len(self.token_ids) - self.stopped
        self._cue_at = range(kept, kept + len(self._cue))
        self.token_ids[kept:] = self._cue
        self._numbers[kept:] = [[np.nan] * 3] * len(self._cue)
        self._limit = self._limits.after_cue(self._cue_at.stop)

    def response(self) -> Response:
        """Of a finished draft that was not skipped."""
        entropy, logprob, margin = np.array(self._numbers, dtype=np.float32).T.copy()
        return Response(
            prompt_token_ids=np.array(self.prompt.ids, dtype=np.int32),
            token_ids=np.array(self.token_ids, dtype=np.int32),
            pieces=self.chat.pieces(self.token_ids),
            entropy=entropy,
            logprob=logprob,
            margin=margin,
            stop="eos" if self._at_eos else "line" if self._line_ended else "limit",
            prompt_end=self.prompt.text[-PROMPT_END:],
            cue=None if self._cue_at is None else (self._cue_at.start, self._cue_at.stop),
            budget_reached=self._budget_reached,
            separate_reasoning=self.separate_reasoning,
        )


class Engine(Protocol):
    def run(self, drafts: Iterable[Draft | None]) -> Iterator[Draft]:
        """Yield each draft as it finishes. Take new ones only as there is room for them.

        None says that no draft is waiting just now. The run ends at a None while it is idle.
        """
