"""From the body of a request to a question. Pictures come as data, and only as data."""

from base64 import b64decode
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictInt, ValidationError

from blink.data.pictures import count_pixels
from blink.data.prompts import MAX_PICTURES
from blink.data.question import Question
from blink.errors import BlinkError
from blink.monitor.monitor import Monitor
from blink.service.limits import Limits, Refusal
from blink.settings import Settings, first_problem

# What clients send to ask for nothing special, and what has no bearing on a reply.
_NEUTRAL = {
    **{"n": 1, "frequency_penalty": 0, "presence_penalty": 0, "repetition_penalty": 1, "min_p": 0},
    **{"logprobs": False, "logit_bias": {}, "stop": [], "tools": [], "tool_choice": "none"},
    **{"response_format": {"type": "text"}, "modalities": ["text"]},
}
_IGNORED = ("user", "metadata", "store", "safety_identifier", "prompt_cache_key")


class _Text(BaseModel):
    type: Literal["text"]
    text: str


class _Address(BaseModel):
    url: str


class _Picture(BaseModel):
    type: Literal["image_url"]
    image_url: _Address


class _Message(BaseModel):
    role: str
    content: list[Annotated[_Text | _Picture, Field(discriminator="type")]] | str

    @property
    def text(self) -> str:
        if isinstance(self.content, str):
            return self.content
        return "\n".join(part.text for part in self.content if isinstance(part, _Text))

    @property
    def pictures(self) -> list[str]:
        return [part.image_url.url for part in self.content if isinstance(part, _Picture)]


class _Wanted(Settings):
    """The kind of answer, as in `Monitor.ask`."""

    choices: Any = None
    precision: Any = None


class _StreamOptions(BaseModel):
    include_usage: bool = False


class ChatRequest(BaseModel):
    model_config = ConfigDict(extra="allow")

    messages: list[_Message] = Field(min_length=1)
    model: str | None = None
    stream: bool | None = False
    stream_options: _StreamOptions | None = None
    seed: StrictInt | None = None
    blink: _Wanted = _Wanted()

    def read(self, monitor: Monitor, limits: Limits) -> Question:
        """Refuses whatever would make the response unlike those that the monitor was fitted on."""
        record, fitted = monitor.record, monitor.tracer.generation
        if self.model not in (None, record.model, (record.setup or {}).get("checkpoint")):
            raise Refusal(400, f"This service has the model {record.model}, and no other.")
        allowed = _NEUTRAL | fitted.model_dump(include={"temperature", "top_p", "top_k"})
        allowed |= dict.fromkeys(("max_tokens", "max_completion_tokens"), fitted.max_tokens)
        for name, value in (self.model_extra or {}).items():
            if value is not None and name not in _IGNORED and value != allowed.get(name):
                how = f"with {name} {allowed[name]}" if name in allowed else f"without {name:.40}"
                raise Refusal(400, f"The monitor was fitted {how}, and judges nothing else.")
        *before, asked = self.messages
        own_system = [(m.role in ("system", "developer"), m.text, m.pictures) for m in before]
        if asked.role != "user" or own_system not in ([], [(True, fitted.system_prompt, [])]):
            raise Refusal(
                400,
                "The monitor was fitted on single questions, and judges nothing else. Send one "
                "message from the user, with no system message or earlier turn.",
            )
        return _question(monitor, limits, asked.pictures, asked.text, self.blink)


class TraceRequest(_Wanted):
    images: list[str]
    question: str
    response: str | list[StrictInt]

    def read(self, monitor: Monitor, limits: Limits) -> Question:
        return _question(monitor, limits, self.images, self.question, self)


def parse[Body: BaseModel](kind: type[Body], body: bytes) -> Body:
    try:
        return kind.model_validate_json(body)
    except ValidationError as error:
        raise Refusal(400, f"{first_problem(error):.300}.") from None


def _question(
    monitor: Monitor, limits: Limits, urls: Sequence[str], text: str, wanted: _Wanted
) -> Question:
    if len(urls) > MAX_PICTURES:
        raise Refusal(413, f"A request may hold {MAX_PICTURES} pictures.")
    pictures = list(map(_data, urls))
    try:
        if sum(map(count_pixels, pictures)) > limits.max_megapixels * 1e6:
            raise Refusal(413, f"The pictures exceed {limits.max_megapixels:g} megapixels.")
        return monitor.question(pictures, text, wanted.choices, wanted.precision)
    except BlinkError as error:
        raise Refusal(400, str(error)) from None


def _data(url: str) -> bytes:
    """As bytes, which nothing further on can take for a path."""
    kind, _, data = url.partition(",")
    if not (kind.startswith("data:") and kind.endswith(";base64")):
        raise Refusal(
            400,
            "Send each picture as data, as in data:image/png;base64,iVBOR…. This service fetches "
            "no address and opens no file.",
        )
    try:
        return b64decode("".join(data.split()), validate=True)
    except ValueError:
        raise Refusal(400, "A picture's data is not base64.") from None
