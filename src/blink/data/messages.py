"""Lists of chat messages, as trainers (role, content) and LLaVA (from, value) store them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from blink.data.fields import as_exact_text, literal
from blink.errors import BlinkError

_ROLES = {"human": "user", "gpt": "assistant", "model": "assistant", "developer": "system"}


class Exchange(NamedTuple):
    """The start of a conversation. Texts are exact, with `<image>` where a picture stands."""

    system: str | None
    user: str | None
    assistant: str | None
    pictures: list[Any]
    """Those that the user's message holds itself."""
    goes_on: bool


def as_messages(value: Any) -> list[Mapping[str, Any]] | None:
    """The messages in a cell, or None if it holds something else."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        value = literal(value)
    listed = isinstance(value, list | tuple) and value
    if listed and all(isinstance(m, Mapping) and ("role" in m or "from" in m) for m in value):
        return list(value)
    return None


def first_exchange(value: Any) -> Exchange:
    if (messages := as_messages(value)) is None:
        raise BlinkError(f"Expected messages with a role and content, not {str(value)[:60]}.")
    said: dict[str, str] = {}
    pictures: list[Any] = []
    for role in ("system", "user", "assistant"):
        if messages and _role(messages[0]) == role:
            message = messages.pop(0)
            said[role] = _content(message.get("content", message.get("value")), pictures)
    if messages and "user" not in said:
        raise BlinkError(f"Expected the user's message, not one from {_role(messages[0])!r}.")
    system = said.get("system") or None
    return Exchange(system, said.get("user"), said.get("assistant"), pictures, bool(messages))


def as_prompt(value: Any) -> Exchange:
    """A text, or messages that end with the user's only turn."""
    if as_messages(value) is None:
        asked = Exchange(None, as_exact_text(value), None, [], False)
    else:
        asked = first_exchange(value)
    if asked.assistant is not None or asked.goes_on:
        raise BlinkError("A prompt is one user message, after an optional system message.")
    if not (asked.user or "").strip():
        raise BlinkError("The prompt is empty.")
    return asked


def _role(message: Mapping[str, Any]) -> str:
    role = str(message.get("role") or message.get("from")).lower()
    return _ROLES.get(role, role)


def _content(content: Any, pictures: list[Any]) -> str:
    if not isinstance(content, list | tuple):
        return as_exact_text(content) or ""
    text = ""
    for part in content:
        kind = part.get("type") if isinstance(part, Mapping) else type(part).__name__
        if kind == "text":
            text += as_exact_text(part.get("text")) or ""
        elif kind in ("image", "image_url"):
            text += "<image>"
            held = (part.get(key) for key in ("image", "image_url", "url", "path"))
            pictures += [picture for picture in held if picture is not None][:1]
        else:
            raise BlinkError(f"A message holds {kind}, and blink reads only text and pictures.")
    return text
