"""Who is let in, and for how long."""

import asyncio
import hmac
from collections.abc import AsyncIterator
from typing import Any

from fastapi import Request
from starlette.requests import ClientDisconnect

from blink.data.question import Question
from blink.service.limits import KEY_VARIABLE, Limits, Refusal
from blink.service.worker import Event, Ticket, Worker

LEFT = 499
"""The status that logs give a request whose client has gone."""


class Visit:
    """One request that holds a place."""

    def __init__(self, worker: Worker) -> None:
        self.body = b""
        self.ticket: Ticket | None = None
        self._worker = worker
        self._events: asyncio.Queue[Event] = asyncio.Queue()

    def submit(self, question: Question, **options: Any) -> None:
        loop = asyncio.get_running_loop()

        def tell(event: Event) -> None:
            loop.call_soon_threadsafe(self._events.put_nowait, event)

        self.ticket = Ticket(question, tell, **options)
        self._worker.submit(self.ticket)

    async def next(self) -> Any:
        """The ticket's next event. A refusal is raised."""
        if isinstance(event := await self._events.get(), Refusal):
            raise event
        return event

    def cut_short(self, status: int, why: str) -> None:
        self.end()
        self._events.put_nowait(Refusal(status, why))

    def end(self) -> None:
        if self.ticket:
            self._worker.withdraw(self.ticket)


class Door:
    def __init__(self, worker: Worker, limits: Limits, key: str) -> None:
        self.worker, self.limits, self._key = worker, limits, key
        self.visits: set[Visit] = set()

    async def check_key(self, request: Request) -> None:
        if self._key:
            scheme, _, shown = request.headers.get("authorization", "").partition(" ")
            right = hmac.compare_digest(shown.encode("latin-1"), self._key.encode())
            if scheme.lower() != "bearer" or not right:
                raise Refusal(401, "Send this service's key, as `Authorization: Bearer <key>`.")
        elif "origin" in request.headers:  # Any web page can make a browser post to loopback.
            raise Refusal(403, f"A web page may use this service only if {KEY_VARIABLE} is set.")

    async def admit(self, request: Request) -> AsyncIterator[Visit]:
        """A place from before the body is read until the reply's last byte, however that comes."""
        await self.check_key(request)
        limits = self.limits
        if len(self.visits) >= limits.max_requests:
            raise Refusal(503, f"All {limits.max_requests} places are taken. Try again shortly.")
        self.visits.add(visit := Visit(self.worker))
        try:
            visit.body = await self._body(request)
            watching = asyncio.create_task(self._watch(request, visit))
            try:
                yield visit
            finally:
                watching.cancel()
        finally:
            visit.end()
            self.visits.remove(visit)

    def close(self) -> None:
        for visit in self.visits:
            visit.cut_short(503, "The service is stopping.")

    async def _body(self, request: Request) -> bytes:
        limits, body = self.limits, bytearray()

        def check(size: int) -> None:
            if size > limits.max_megabytes * 1e6:
                raise Refusal(413, f"A request may have {limits.max_megabytes:g} MB.")

        check(int(request.headers.get("content-length", 0)))
        try:
            async with asyncio.timeout(limits.upload_seconds):
                async for part in request.stream():
                    body += part
                    check(len(body))
        except TimeoutError:
            raise Refusal(408, f"A request must arrive in {limits.upload_seconds:g} s.") from None
        except ClientDisconnect:
            raise Refusal(LEFT, "The client left.") from None
        return bytes(body)

    async def _watch(self, request: Request, visit: Visit) -> None:
        try:
            # Once the body is read, all that can still come is that the client has left.
            await asyncio.wait_for(request.receive(), self.limits.reply_seconds)
            visit.cut_short(LEFT, "The client left.")
        except TimeoutError:
            visit.cut_short(503, f"The reply took more than {self.limits.reply_seconds:g} s.")
