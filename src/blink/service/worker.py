"""The one thread that touches the model. Questions join its batch between two tokens."""

import logging
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from threading import Condition, Thread
from typing import Any

from tokenizers.decoders import DecodeStream

from blink.data.question import Question
from blink.errors import BlinkError
from blink.generation.draft import Draft
from blink.generation.given import Given
from blink.generation.request import Request
from blink.models.chat import Prompt, Unusable
from blink.monitor.live import reading_of, requests_for
from blink.monitor.monitor import Monitor
from blink.monitor.reading import Answer, Reading
from blink.service.limits import Refusal
from blink.trace import Trace

Event = str | Answer | Reading | Refusal
"""Some more of the response's text, or else the ticket's end."""

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Ticket:
    question: Question
    tell: Callable[[Event], None]
    """Called on the worker's threads."""
    stream: bool = False
    seed: int | None = None
    response: Given | None = None
    """To be read, in place of sampling one."""

    over: bool = False
    """It has been answered, or its client has left."""
    outcomes: dict[Request, Trace | Unusable | None] = field(default_factory=dict)
    """Of the response that is judged, and then of any that are compared with it."""
    _decoder: DecodeStream | None = None
    _told: int = 0

    def end(self, event: Event) -> None:
        if not self.over:
            self.over = True
            self.tell(event)

    def watch(self, judged: bool, draft: Draft | Unusable) -> None:
        if isinstance(draft, Unusable):
            self.end(_cannot_take(draft))
        elif self.over:
            draft.cancel()
        elif judged and self.stream:
            self.tell(self._new_text(draft))

    def _new_text(self, draft: Draft) -> str:
        """An EOS is held back, since it is either dropped or replaced by the cue."""
        if self._decoder is None:
            self._decoder = DecodeStream(skip_special_tokens=False)
            return draft.prompt.opener
        tokens, tokenizer = draft.token_ids, draft.chat.tokenizer.backend_tokenizer
        new = tokens[self._told : len(tokens) - (tokens[-1] in draft.chat.eos_ids)]
        self._told += len(new)
        return "".join(self._decoder.step(tokenizer, token) or "" for token in new)


class _Alone(Request):
    """Whatever goes wrong with one client's prompt must not end the batch of the others."""

    def prompt(self, *arguments: Any, **options: Any) -> Prompt:
        try:
            return super().prompt(*arguments, **options)
        except Unusable:
            raise
        except Exception as error:
            log.exception("A prompt could not be made.")
            raise Unusable("its pictures or text could not be processed") from error


class Worker:
    def __init__(self, monitor: Monitor) -> None:
        self.monitor, self.tracer = monitor, monitor.tracer
        self._waiting: deque[Ticket] = deque()
        self._running: dict[Request, Ticket] = {}
        self._changed, self._stopping = Condition(), False
        self.thread = Thread(target=self._work, name="model", daemon=True)

    def submit(self, ticket: Ticket) -> None:
        with self._changed:
            self._waiting.append(ticket)
            self._changed.notify()

    def withdraw(self, ticket: Ticket) -> None:
        """One that has begun leaves the batch at its next token."""
        with self._changed:
            ticket.over = True
            if ticket in self._waiting:
                self._waiting.remove(ticket)

    def stop(self, seconds: float) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self.thread.join(seconds)

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._stopping)
            if self._stopping:
                return
            try:
                for request, outcome in self.tracer.follow(self._coming()):
                    self._sampled(self._running.pop(request), request, outcome)
            except Exception as error:
                # With none begun, it is the engine that would not start, as when vLLM is down.
                for ticket in list(self._running.values()) or list(iter(self._take, None)):
                    ticket.end(self._failure(error))
                self._running.clear()

    def _take(self) -> Ticket | None:
        with self._changed:
            return self._waiting.popleft() if self._waiting else None

    def _coming(self) -> Iterator[tuple[Question, Request] | None]:
        """The engine asks for the next whenever its batch has room."""
        while True:
            ticket = self._take()
            if ticket and ticket.response is None:
                plain = requests_for(self.monitor.record, ticket.question, ticket.seed)
                requests = [
                    replace(_Alone(**vars(each)), watch=partial(ticket.watch, each is plain[0]))
                    for each in plain
                ]
                ticket.outcomes = dict.fromkeys(requests)
                self._running |= dict.fromkeys(requests, ticket)
                yield from ((ticket.question, request) for request in requests)
                continue
            if ticket:
                self._answer(ticket, self._read)
            yield None

    def _sampled(self, ticket: Ticket, request: Request, outcome: Trace | Unusable) -> None:
        if isinstance(outcome, Unusable):  # A prompt at fault has ended its ticket already.
            ticket.end(Refusal(502, f"The response cannot be judged: {str(outcome).rstrip('.')}."))
        if not ticket.over:
            ticket.outcomes[request] = outcome
            if all(ticket.outcomes.values()):
                self._answer(ticket, self._judge)
        if ticket.over:
            ticket.outcomes.clear()  # The requests point back at it, which would keep its pictures.

    def _judge(self, ticket: Ticket) -> Event:
        traces = [trace for trace in ticket.outcomes.values() if trace]
        return self.monitor.judge(reading_of(self.monitor.record, traces))

    def _read(self, ticket: Ticket) -> Event:
        ((_, trace),) = self.tracer.run([ticket.question], [ticket.response])
        if isinstance(trace, Unusable):
            return _cannot_take(trace)
        return reading_of(self.monitor.record, [trace])

    def _answer(self, ticket: Ticket, work: Callable[[Ticket], Event]) -> None:
        try:
            ticket.end(work(ticket))
        except Exception as error:  # A user's own signal may raise anything.
            ticket.end(self._failure(error))

    def _failure(self, error: Exception) -> Refusal:
        """The cause may name files and addresses, so it goes to the log alone."""
        log.error("%s", error, exc_info=None if isinstance(error, BlinkError) else error)
        status = 502 if self.tracer.generation.engine == "server" else 500
        return Refusal(status, "The model failed on this request. The service's log says why.")


def _cannot_take(reason: Unusable) -> Refusal:
    return Refusal(400, f"The model cannot take this request: {reason}.")
