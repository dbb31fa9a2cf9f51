"""A response that the user brings, as the `Response` that sampling it would have given."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from blink.generation.draft import TokenLimits, ends_line
from blink.generation.looks import with_looks
from blink.generation.request import Request
from blink.generation.response import PROMPT_END, Response
from blink.generation.settings import GenerationSettings
from blink.models.chat import Chat, Prompt, Unusable

Given = str | Sequence[int]
"""A response's text, or its token ids."""


def given_response(
    chat: Chat, request: Request, given: Given, settings: GenerationSettings
) -> tuple[Prompt, Response]:
    """Its entropy, log-probabilities and margins are NaN until `Response.scored`.

    A prompted model's response counts as prompted if it holds the cue, which is then forced.
    """
    prompt = request.prompt(chat, settings)
    limits = TokenLimits.of(prompt, chat, settings)
    tokens = _tokens(chat, prompt, given, limits.cue)
    cue = _find_cue(tokens, limits)
    if prompt.opener and cue is None:
        prompt = request.prompt(chat, settings, lead=False)
        tokens = _tokens(chat, prompt, given, [])
    pieces, unknown = chat.pieces(tokens), np.full(len(tokens), np.nan, dtype=np.float32)
    response = Response(
        prompt_token_ids=np.array(prompt.ids, dtype=np.int32),
        token_ids=np.array(tokens, dtype=np.int32),
        pieces=pieces,
        entropy=unknown,
        logprob=unknown,
        margin=unknown,
        stop="end",
        prompt_end=prompt.text[-PROMPT_END:],
        cue=cue,
        budget_reached=cue is not None and cue[0] >= limits.reasoning,
    )
    return with_looks(prompt, chat, tokens, cue), replace(
        response, stop=_stop(response, chat, limits)
    )


def _tokens(chat: Chat, prompt: Prompt, given: Given, cue: list[int]) -> list[int]:
    if isinstance(given, str):
        if not given.strip():
            raise Unusable("its response is empty")
        text, said = given.removeprefix(prompt.opener), "".join(chat.pieces(cue))
        # Each part alone, so that no token spans an end of the cue.
        before, found, after = text.rpartition(said) if cue else (text, "", "")
        given = chat.encode(before) + (cue if found else []) + chat.encode(after)
    ids = np.asarray(given)
    if ids.ndim == 2 and len(ids) == 1:  # a batch of one
        ids = ids[0]
    return chat.checked_response(prompt, _without_padding(ids, chat) if ids.ndim == 1 else ids)


def _without_padding(ids: np.ndarray, chat: Chat) -> np.ndarray:
    """A batch's shorter responses end in padding, which is sometimes the EOS again."""
    filler = np.isin(ids, [*chat.eos_ids, chat.tokenizer.pad_token_id])
    said = len(np.trim_zeros(~filler, "b"))
    ends = said < len(ids) and ids[said] in chat.eos_ids
    return ids[: said + ends]


def _find_cue(tokens: list[int], limits: TokenLimits) -> tuple[int, int] | None:
    """The last that the reasoning's budget allows, since a model may write the cue's words too."""
    size = len(limits.cue)
    starts = [at for at in range(len(tokens)) if size and tokens[at : at + size] == limits.cue]
    allowed = [at for at in starts if at <= limits.reasoning] or starts
    return (allowed[-1], allowed[-1] + size) if allowed else None


def _stop(response: Response, chat: Chat, limits: TokenLimits) -> str:
    """Text seldom comes with its EOS. Without one, it was cut off if it is exactly as long as the
    limit."""
    length, cue = len(response.token_ids), response.cue
    if response.token_ids[-1] in chat.eos_ids and (cue is None or length > cue[1]):
        return "eos"
    if cue:
        if ends_line("".join(response.pieces[cue[1] :])):
            return "line"
        return "limit" if length == limits.after_cue(cue[1]) else "end"
    return "limit" if length == limits.response else "end"
