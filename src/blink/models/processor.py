"""Loading a checkpoint's processor as trainers save it, or saying which file to mend."""

import json
import re
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from jinja2 import TemplateError
from transformers import AutoProcessor

from blink.errors import BlinkError
from blink.models.settings import ModelSettings

Message = dict[str, Any]

_COPY = "Copy it from the model that this one was trained from."
_TODAY = re.compile(r"""strftime_now\(\s*(['"])(.*?)\1\s*\)""")  # strftime_now("%d %b %Y")
_DATE = datetime(2026, 1, 1)
_PROBE = "Probing the template"
_VOCABULARIES = ("tokenizer.json", "tokenizer.model", "vocab.json", "tekken.json")


def load_processor(folder: Path, settings: ModelSettings) -> Any:
    """The tokenizer, the image processor and a chat template that shows pictures."""
    name = settings.checkpoint
    if not any((folder / file).exists() for file in _VOCABULARIES):
        raise BlinkError(
            f"{name} has no tokenizer.json. {_COPY} Copy tokenizer_config.json with it."
        )
    if not any(folder.glob("*processor_config.json")):
        raise BlinkError(
            f"{name} has no preprocessor_config.json or processor_config.json. {_COPY}"
        )
    for file in folder.glob("*processor_config.json"):
        if b'"Qwen2_5_VLImageProcessor' in file.read_bytes():
            raise BlinkError(
                f"{file} names Qwen2_5_VLImageProcessor, which transformers has dropped. Write "
                "Qwen2VLImageProcessor in its place."
            )
    try:
        processor = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
    except Exception as error:  # A damaged file raises whatever its parser does.
        raise BlinkError(
            f"The processor of {name} does not load: {error}\nCopy tokenizer.json, "
            "tokenizer_config.json and preprocessor_config.json (or processor_config.json) from "
            "the model that this one was trained from."
        ) from error
    # A trainer that saves only the tokenizer leaves the template in tokenizer_config.json.
    processor.chat_template = processor.chat_template or processor.tokenizer.chat_template
    if not processor.chat_template:
        raise BlinkError(f"{name} has no chat_template.jinja. {_COPY}")
    text = {"type": "text", "text": _PROBE}
    plain, shown = (
        _attempt(processor, [{"role": "user", "content": content}])
        for content in ([text], [{"type": "image"}, text])
    )
    if not _shows_probe(shown) or shown == plain:
        raise BlinkError(
            f"The chat template of {name} is for text alone: it cannot place a picture. Copy "
            "chat_template.jinja (or chat_template.json) from the model that it was trained from."
        )
    return processor


def system_message(processor: Any, text: str) -> Message:
    """Some templates take a system prompt only as a list of parts, and some only as a string."""
    user = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "?"}]}
    for wrap in (lambda words: [{"type": "text", "text": words}], str):
        if _shows_probe(_attempt(processor, [{"role": "system", "content": wrap(_PROBE)}, user])):
            return {"role": "system", "content": wrap(text)}
    raise BlinkError(
        "This checkpoint's chat template has no place for a system prompt. Leave `system_prompt` "
        "out, and put its words into `prompts`."
    )


def template_options(processor: Any, settings: ModelSettings) -> dict[str, bool]:
    """Gemma 4 and the small Qwen3.5 models think only when their template is told to."""
    has_switch = "enable_thinking" in str(processor.chat_template)
    return {"enable_thinking": True} if has_switch and settings.reasoning == "native" else {}


def check_forced_text(tokenizer: Any, placeholders: list[int], settings: ModelSettings) -> None:
    """An image token in the reply would have no pixels behind it."""
    forced = {"opener": settings.opener, "cue": settings.cue}
    forced |= {"look_again.text": settings.look_again.text} if settings.look_again else {}
    for key, text in forced.items():
        for token in tokenizer.encode(text, add_special_tokens=False):
            if token in placeholders:
                raise BlinkError(
                    f"The `{key}` of {settings.checkpoint} holds {tokenizer.decode([token])}, "
                    "which stands for a picture. Take it out."
                )


def picture_mark(processor: Any) -> str:
    """What the template writes for a picture: its image token, and any marks around that."""
    before, after = ({"type": "text", "text": word} for word in ("Aa", "Zz"))
    plain, shown = (
        render(processor, [{"role": "user", "content": content}], {})
        for content in ([before, after], [before, {"type": "image"}, after])
    )
    start = next((at for at, letter in enumerate(plain) if shown[at] != letter), len(plain))
    return shown[start : start + len(shown) - len(plain)]


def render(processor: Any, messages: list[Message], options: Mapping[str, bool]) -> str:
    """A template that prints today's date gets a fixed one, or tomorrow's replay would differ."""
    template = processor.chat_template
    template = template["default"] if isinstance(template, dict) else template
    template = _TODAY.sub(lambda call: json.dumps(_DATE.strftime(call[2])), template)
    return str(
        processor.apply_chat_template(messages, template, add_generation_prompt=True, **options)
    )


def _attempt(processor: Any, messages: list[Message]) -> str:
    """Nothing, if the template cannot take these messages."""
    try:
        return render(processor, messages, {})
    except TemplateError, TypeError:
        return ""


def _shows_probe(rendered: str) -> bool:
    """As text, and not inside a printed list such as [{'type': 'text', 'text': '…'}]."""
    return _PROBE in rendered and f"{_PROBE}'" not in rendered and f'{_PROBE}"' not in rendered
