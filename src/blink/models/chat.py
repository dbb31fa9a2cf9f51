"""From an item's texts and pictures to the token ids and pixels that every engine shares."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image
from tokenizers.decoders import DecodeStream
from transformers import AutoConfig, GenerationConfig
from transformers.utils import logging

from blink.data.pictures import load_picture
from blink.errors import BlinkError
from blink.models.checkpoint import FAMILIES
from blink.models.families.family import Family, Pixels
from blink.models.processor import check_forced_text, load_processor, system_message
from blink.models.settings import ModelSettings

# Marks where a user's text is cut, so that no control token forms. Unicode never assigns it.
_CUT = "\ufdd0"
# No tokenizer packs more characters into a token on average, so longer text is refused unread.
_CHARACTERS_PER_TOKEN = 32
_LEAST_RESPONSE = 8


class Unusable(Exception):
    """The model cannot take this item. It is recorded as skipped, with this reason."""


@dataclass(frozen=True)
class Picture:
    key: str
    image: Image
    pixels: Pixels
    rects: NDArray[np.float32]
    placeholder: str
    """The text that the image token expands to."""


@dataclass(frozen=True)
class Prompt:
    messages: list[dict[str, Any]]
    pictures: list[Picture]
    opener: str
    ids: list[int]
    compact_ids: list[int]
    """With one image token for each picture, for an engine that expands them itself."""
    text: str
    """The rendered template, with one image token for each picture."""
    visual: NDArray[np.bool_]

    @property
    def quotes_control_tokens(self) -> bool:
        """If so, `text` and `messages` cannot carry the prompt: only the ids can."""
        return _CUT in self.text

    @property
    def asked(self) -> str:
        """The user's turn without its pictures."""
        return "".join(part.get("text", "") for part in self.messages[-1]["content"])

    def visual_tokens(self) -> dict[str, NDArray[Any]]:
        counts = [len(picture.rects) for picture in self.pictures]
        return {
            "visual_index": np.flatnonzero(self.visual),
            "rects": np.concatenate([picture.rects for picture in self.pictures]).ravel(),
            "rect_picture": np.repeat(np.arange(len(counts)), counts),
        }


class Chat:
    """A checkpoint without its weights: template, tokenizer, image processor and family."""

    def __init__(
        self, folder: Path, settings: ModelSettings, pictures: Path, encodings: Path | None = None
    ) -> None:
        """`encodings` is a folder for these weights alone; see `Encoder`."""
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        self.folder, self.settings, self.pictures = folder, settings, pictures
        self.encodings = encodings
        self.config = AutoConfig.from_pretrained(folder)
        self.processor = load_processor(folder, settings)
        self.tokenizer = self.processor.tokenizer
        check_forced_text(self.tokenizer, self.placeholder_ids, settings)
        family = resolve_name(f"blink.models.families.{FAMILIES[self.config.model_type]}")
        self.family: Family = family(self.processor)
        limit = settings.max_image_tokens
        self.size_limit = self.family.size_limit(limit) if limit else {}
        self.context_length: int = min(
            settings.context_length, self.config.text_config.max_position_embeddings
        )
        controls = [re.escape(text) for text in self.tokenizer.get_added_vocab() if text.strip()]
        self._controls = re.compile("(?=" + "|".join(controls) + ")(.)", re.DOTALL)
        self.picture = lru_cache(maxsize=16)(self._read_picture)

    @cached_property
    def eos_ids(self) -> list[int]:
        sources = [self.tokenizer, self.config.text_config]
        if (self.folder / "generation_config.json").exists():
            sources = [self.tokenizer, GenerationConfig.from_pretrained(self.folder)]
        named = [np.ravel(source.eos_token_id) for source in sources]
        return sorted({int(token) for ids in named for token in ids if token is not None})

    @cached_property
    def placeholder_ids(self) -> list[int]:
        names = ("image_token_id", "video_token_id")
        ids = [getattr(self.config, name, None) for name in names]
        return [i for i in ids if i is not None and i < self.config.text_config.vocab_size]

    def prompt(
        self,
        texts: Sequence[str],
        pictures: Sequence[str],
        system: str | None = None,
        *,
        lead: bool = True,
    ) -> Prompt:
        """`lead` starts a prompted model's reply with its opener."""
        if sum(map(len, texts)) > _CHARACTERS_PER_TOKEN * self.context_length:
            raise Unusable(f"its text is far beyond the context of {self.context_length} tokens")
        shown = [self.picture(key) for key in pictures]
        content: list[dict[str, str]] = []
        for index, text in enumerate(texts):
            content += [{"type": "image"}] if index else []
            content += [{"type": "text", "text": self._literal(text)}] if text else []
        messages = [{"role": "user", "content": content}]
        if system:
            messages.insert(0, system_message(self.processor, system))
        text = self.processor.apply_chat_template(messages, add_generation_prompt=True)
        opener = self.settings.opener if lead and self.settings.reasoning == "prompted" else ""
        text += (" " if opener and text.endswith(":") else "") + opener

        first, *rest = text.split(self.processor.image_token)
        if len(rest) != len(shown):
            raise BlinkError(
                f"The chat template of {self.settings.checkpoint} placed {len(rest)} image tokens "
                f"for {len(shown)} pictures."
            )
        expanded = (picture.placeholder + after for picture, after in zip(shown, rest, strict=True))
        ids = self.encode(first + "".join(expanded))
        if len(ids) + _LEAST_RESPONSE > self.context_length:
            raise Unusable(
                f"its prompt takes {len(ids)} tokens of a context of {self.context_length}"
            )
        visual = np.array(ids) == self.config.image_token_id
        return Prompt(messages, shown, opener, ids, self.encode(text), text, visual)

    def encode(self, text: str) -> list[int]:
        parts = self.tokenizer(text.split(_CUT), add_special_tokens=False)["input_ids"]
        return [token for part in parts for token in part]

    def pieces(self, token_ids: Sequence[int]) -> list[str]:
        """The text that each token adds: none for one that only begins a character."""
        stream = DecodeStream(skip_special_tokens=False)
        return [stream.step(self.tokenizer.backend_tokenizer, token) or "" for token in token_ids]

    def _literal(self, text: str) -> str:
        return self._controls.sub(rf"\1{_CUT}", text)

    def _read_picture(self, key: str) -> Picture:
        image = load_picture(self.pictures / key)
        try:
            pixels = self.family.preprocess(image, self.size_limit)
        except ValueError as error:
            size = f"{image.width}×{image.height}"
            raise Unusable(f"the image processor refused its {size} picture: {error}") from error
        placeholder = self.processor.replace_image_token(pixels, image_idx=0)
        return Picture(key, image, pixels, self.family.rects(pixels), placeholder)
