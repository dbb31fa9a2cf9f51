"""The model behind `Monitor.ask`: the workflow's own steps, on questions in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

from PIL.Image import Image

from blink.attention.replay import replay
from blink.data.pictures import load_picture
from blink.data.prompts import build_prompt
from blink.data.settings import PromptSettings
from blink.errors import BlinkError
from blink.files import digest
from blink.generation.engines.transformers import TransformersEngine
from blink.generation.generate import generate
from blink.generation.settings import GenerationSettings
from blink.grading.grade import read_answer
from blink.models.chat import Chat, Picture
from blink.models.checkpoint import fetch
from blink.models.model import Model
from blink.models.settings import ModelSettings
from blink.settings import Settings
from blink.signals.item import item_signals
from blink.tables import Row

Source = str | Path | bytes | Image

# What may differ from the study that a monitor was fitted on.
_FREE = ("checkpoint", "device", "devices", "batch_size")


@dataclass(frozen=True)
class Question:
    pictures: Sequence[Source]
    question: str
    choices: Sequence[str] | None = None
    precision: int | None = None


@dataclass(frozen=True)
class Reading:
    signals: Row
    answer: str | None
    text: str
    generation: Row
    attention: Row
    pictures: list[bytes]
    """In the order that the prompt shows them."""


class Session:
    """A loaded model, held to the setup that a monitor was fitted with."""

    def __init__(
        self, setup: Mapping[str, Any], templates: Mapping[str, Any], **overrides: Any
    ) -> None:
        fitted = {**setup["model"], **setup["generation"], "layers": setup["layers"]}
        for name, value in overrides.items():
            if name not in _FREE and (name not in fitted or value != fitted[name]):
                raise BlinkError(
                    f"This monitor was not fitted for {name}={value!r}. "
                    f"Only {', '.join(_FREE)} can be chosen."
                )
        chosen = {**setup, **fitted, **overrides, "engine": "transformers"}
        chosen["checkpoint"] = str(chosen["checkpoint"])
        settings = ModelSettings(**_known(ModelSettings, chosen))
        self.sampling = GenerationSettings(**_known(GenerationSettings, chosen))
        weights = fetch(settings.checkpoint, settings.revision)
        if weights.revision != setup["revision"]:
            raise BlinkError(
                f"This monitor was fitted for {setup['checkpoint']} at revision "
                f"{setup['revision']}, and {weights.name} is at {weights.revision}."
            )
        self.layers, self.templates = setup["layers"], PromptSettings(**templates)
        self.model = Model.load(Chat.load(weights.folder(), settings))

    def run(self, questions: Sequence[Question]) -> list[Reading]:
        chat = self.model.chat
        items = [self._item(question) for question in questions]
        engine = TransformersEngine(self.model, self.sampling)
        for item, generation in generate(chat, engine, items, self.sampling):
            item["reading"] = self._read(item, {"id": item["id"], "skipped": None} | generation)
        return [item["reading"] for item in items]

    def _item(self, asked: Question) -> Row:
        given = [_bytes(source) for source in asked.pictures]
        prompt = build_prompt(
            asked.question, len(given), asked.choices, asked.precision, self.templates
        )
        shown = [given[index] for index in prompt.order]
        pictures = [Picture(digest(data), load_picture(data)) for data in shown]
        seen = {"texts": prompt.texts, "pictures": [digest(data) for data in shown]}
        # The id seeds the sampling, so the same question gets the same response.
        return {"id": digest(seen), **seen, "pictures": pictures, "asked": asked, "shown": shown}

    def _read(self, item: Row, generation: Row) -> Reading:
        if generation["skipped"]:
            signals = {"skipped": generation["skipped"], "termination": None, "parsed": False}
            return Reading(signals, None, "", generation, generation, item["shown"])
        prompt = self.model.chat.prompt(
            item["texts"], item["pictures"], self.sampling.system_prompt
        )
        attention = {"id": item["id"], "skipped": None}
        attention |= replay(
            self.model, prompt, generation["token_ids"], generation["positions"], self.layers
        ).row()
        answer = read_answer(
            generation["answer_text"], item["asked"].choices, item["asked"].precision
        )
        signals = {
            **item_signals(generation, attention),
            "termination": generation["termination"],
            "parsed": answer is not None,
        }
        ended = generation["token_ids"][-1] in self.model.chat.eos_ids
        text = prompt.opener + "".join(generation["pieces"][: -1 if ended else None])
        return Reading(signals, answer, text, generation, attention, item["shown"])


def _known(section: type[Settings], values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name in section.model_fields}


def _bytes(source: Source) -> bytes:
    if not isinstance(source, Image):
        return source if isinstance(source, bytes) else Path(source).read_bytes()
    # Between them, the two formats hold every mode without loss, and the orientation too.
    kind = "TIFF" if source.mode in ("CMYK", "YCbCr", "F", "I") else "PNG"
    source.save(buffer := BytesIO(), kind, exif=source.getexif(), compress_level=1)
    return buffer.getvalue()
