"""Requests in, responses out, on any engine."""

from collections import deque
from collections.abc import Iterable, Iterator

from blink.attention.reader import Reader
from blink.generation.draft import Draft, Engine
from blink.generation.request import Request
from blink.generation.response import Response
from blink.generation.settings import GenerationSettings
from blink.models.chat import Chat, Prompt, Unusable

Outcome = tuple[Prompt, Response, Reader | None] | Unusable
"""The prompt, its response and any attention that was read meanwhile, or why there is none."""


def generate(
    chat: Chat, engine: Engine, requests: Iterable[Request | None], settings: GenerationSettings
) -> Iterator[tuple[Request, Outcome]]:
    """Each request with its outcome, as they finish. `Engine.run` says what None means."""
    refused: deque[tuple[Request, Outcome]] = deque()
    running: dict[Draft, Request] = {}

    def drafts() -> Iterator[Draft | None]:
        for request in requests:
            if request is None:
                yield None
                continue
            try:
                prompt = request.prompt(chat, settings)
            except Unusable as reason:
                refused.append((request, reason))
                if request.watch:
                    request.watch(reason)
            else:
                running[draft := Draft(request.id, prompt, chat, settings)] = request
                if request.watch:
                    draft.watch = request.watch
                    request.watch(draft)
                yield draft

    for draft in engine.run(drafts()):
        if draft.skipped:
            yield running.pop(draft), Unusable(draft.skipped)
        else:
            yield running.pop(draft), (draft.prompt, draft.response(), draft.reader)
        while refused:
            yield refused.popleft()
    yield from refused
