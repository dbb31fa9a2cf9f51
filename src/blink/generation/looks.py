"""Where in a response the pictures come again. It follows from the tokens, so it is not stored."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from blink import reasoning
from blink.models.chat import Chat, Prompt


def with_looks(
    prompt: Prompt, chat: Chat, token_ids: Sequence[int], cue: Sequence[int] | None
) -> Prompt:
    """The prompt as it goes on into this response, whole or begun. `cue` is a `Response`'s."""
    if (settings := chat.settings.look_again) is None:
        return prompt
    if chat.settings.reasoning == "prompted":
        end = cue[0] if cue else None
    else:
        end = closing(chat, token_ids)
    looks = {at for at in settings.at if at != "answer" and (end is None or at <= end)}
    if "answer" in settings.at and end is not None:
        looks.add(end)
    return replace(prompt, looks=tuple(sorted(looks)))


def closing(chat: Chat, token_ids: Sequence[int]) -> int | None:
    """How many tokens there are up to the end of the first tag that closes reasoning."""
    known = [tags] if (tags := chat.settings.reasoning_tags) else reasoning.COMMON_TAGS
    pieces = chat.pieces(token_ids)
    found = reasoning.any_of(mark for _, mark in known).search("".join(pieces))
    return found and bisect_left(list(accumulate(map(len, pieces))), found.end()) + 1
