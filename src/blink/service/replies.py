"""The bodies of replies: OpenAI's chat completions with the decision added, and traces."""

import json
import time
import uuid
from dataclasses import dataclass, field

import numpy as np

from blink.monitor.reading import Answer, Reading
from blink.tables import Row
from blink.trace import Trace

DONE = "data: [DONE]\n\n"


@dataclass(frozen=True)
class Completion:
    """One reply, whole or as server-sent events."""

    model: str
    id: str = field(default_factory=lambda: f"chatcmpl-{uuid.uuid4().hex}")
    created: int = field(default_factory=lambda: int(time.time()))

    def whole(self, answer: Answer) -> Row:
        message = {"role": "assistant", "content": answer.reading.response}
        choice = _choice(message=message, finish_reason=_finish_reason(answer.reading))
        more = {"usage": _usage(answer.reading), "blink": answer.brief()}
        return self._body("chat.completion", [choice], **more)

    def piece(self, **delta: str) -> str:
        return self._chunk([_choice(delta=delta, finish_reason=None)])

    def ending(self, answer: Answer, with_usage: bool) -> str:
        """The decision is in the last chunk, whichever that is."""
        choice = _choice(delta={}, finish_reason=_finish_reason(answer.reading))
        usage = self._chunk([], usage=_usage(answer.reading), blink=answer.brief())
        return self._chunk([choice], blink=answer.brief()) + (usage if with_usage else "") + DONE

    def _chunk(self, choices: list[Row], **more: Row) -> str:
        return event(self._body("chat.completion.chunk", choices, **more))

    def _body(self, kind: str, choices: list[Row], **more: Row) -> Row:
        return {**vars(self), "object": kind, "choices": choices, **more}


def event(body: Row) -> str:
    return f"data: {json.dumps(body)}\n\n"


def trace_body(reading: Reading) -> Row:
    """It holds no decision, since nothing says how the response was sampled."""
    trace = _trace(reading)
    spans = {"reasoning": trace.reasoning_span, "answer": trace.answer_span}
    placed = range(len(trace.sources)) if trace.attention.rects is not None else ()
    return {
        "object": "trace",
        **{name: getattr(trace, name) for name in ("text", "tokens", "token_ids", "layers")},
        "answer": reading.answer,
        **{
            name: _numbers(getattr(trace, name)) for name in ("v", "entropy", "logprob", "reliance")
        },
        "spans": {name: [span.start, span.stop] for name, span in spans.items()},
        "heat_maps": {
            name: [trace.heat_map(span, picture).tolist() for picture in placed]
            for name, span in spans.items()
            if span.stop
        },
        "signals": reading.signals,
    }


def _numbers(values: np.ndarray | None) -> list[float | None] | None:
    """JSON has no NaN."""
    return None if values is None else [v if np.isfinite(v) else None for v in values.tolist()]


def _choice(**content: object) -> Row:
    return {"index": 0, "logprobs": None, **content}


def _finish_reason(reading: Reading) -> str:
    return "length" if _trace(reading).response.stop == "limit" else "stop"


def _usage(reading: Reading) -> Row:
    response = _trace(reading).response
    asked, said = len(response.prompt_token_ids), len(response.token_ids)
    return {"prompt_tokens": asked, "completion_tokens": said, "total_tokens": asked + said}


def _trace(reading: Reading) -> Trace:
    assert reading.trace, "a question without a trace is refused"
    return reading.trace
