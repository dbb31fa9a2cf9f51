"""The routes."""

import time
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Depends, FastAPI, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, Response, StreamingResponse
from starlette.exceptions import HTTPException

from blink.service.door import Door, Visit
from blink.service.limits import Refusal
from blink.service.replies import DONE, Completion, event, trace_body
from blink.service.requests import ChatRequest, TraceRequest, parse


def make_app(door: Door) -> FastAPI:
    monitor, started = door.worker.monitor, int(time.time())
    record = monitor.record
    app = FastAPI(openapi_url=None)

    @app.exception_handler(Refusal)
    async def refuse(_: Request, refusal: Refusal) -> Response:
        headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
        return JSONResponse(refusal.body(), refusal.status, headers.get(refusal.status))

    @app.exception_handler(HTTPException)
    async def no_such_route(request: Request, error: HTTPException) -> Response:
        return await refuse(request, Refusal(error.status_code, error.detail))

    @app.get("/health")
    async def health() -> Response:
        if not door.worker.thread.is_alive():
            raise Refusal(503, "The model has stopped.")
        places = {"requests": len(door.visits), "max_requests": door.limits.max_requests}
        return JSONResponse({"status": "ok", **places})

    @app.get("/v1/models", dependencies=[Depends(door.check_key)])
    async def models() -> Response:
        card = {"id": record.model, "object": "model", "created": started, "owned_by": "blink"}
        about = {"target": record.settings.target, "summary": record.policy.summary}
        return JSONResponse({"object": "list", "data": [card | {"blink": about}]})

    @app.post("/v1/chat/completions")
    async def chat(visit: Annotated[Visit, Depends(door.admit)]) -> Response:
        asked = parse(ChatRequest, visit.body)
        question = await run_in_threadpool(asked.read, monitor, door.limits)
        visit.submit(question, stream=bool(asked.stream), seed=asked.seed)
        # Even a stream waits for this, so that a prompt that is too long still gets its 400.
        first, completion = await visit.next(), Completion(record.model)
        if not asked.stream:
            return JSONResponse(completion.whole(first))
        with_usage = bool(asked.stream_options and asked.stream_options.include_usage)
        return StreamingResponse(
            _events(visit, completion, first, with_usage),
            media_type="text/event-stream",
            headers={"Cache-Control": "no-cache"},
        )

    @app.post("/v1/traces")
    async def traces(visit: Annotated[Visit, Depends(door.admit)]) -> Response:
        asked = parse(TraceRequest, visit.body)
        question = await run_in_threadpool(asked.read, monitor, door.limits)
        visit.submit(question, response=asked.response)
        return JSONResponse(await run_in_threadpool(trace_body, await visit.next()))

    return app


async def _events(
    visit: Visit, completion: Completion, opener: str, with_usage: bool
) -> AsyncIterator[str]:
    yield completion.piece(role="assistant", content=opener)
    said = len(opener)
    try:
        while isinstance(news := await visit.next(), str):
            said += len(news)
            if news:
                yield completion.piece(content=news)
    except Refusal as refusal:  # The status has been sent, so clients look for an error here.
        yield event(refusal.body()) + DONE
        return
    if rest := news.reading.response[said:]:
        yield completion.piece(content=rest)
    yield completion.ending(news, with_usage)
