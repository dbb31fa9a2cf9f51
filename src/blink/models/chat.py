"""From an item's texts and pictures to the token ids and pixels that every engine shares."""

import re
from collections.abc import Collection, Sequence
from copy import copy, deepcopy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL.Image import Image
from tokenizers import AddedToken
from tokenizers.decoders import DecodeStream
from transformers import GenerationConfig
from transformers.utils import logging

from blink.errors import BlinkError
from blink.files import digest
from blink.models.again import again_for
from blink.models.architecture import check_architecture, load_config
from blink.models.families.registry import family_of
from blink.models.layers import left_out
from blink.models.processor import (
    check_forced_text,
    load_processor,
    render,
    system_message,
    template_options,
)
from blink.models.prompt import CUT, Picture, Prompt, per_token
from blink.models.settings import ModelSettings
from blink.models.twin import unwrap

__all__ = ["Chat", "Picture", "Prompt", "Unusable"]

# No tokenizer packs more characters into a token on average, so longer text is refused unread.
_CHARACTERS_PER_TOKEN = 32
_LEAST_RESPONSE = 8


class Unusable(BlinkError):
    """The model cannot take this item. A study records it as skipped, with this reason."""


class Chat:
    """A checkpoint without its weights: template, tokenizer, image processor and family."""

    folder: Path
    """Only a chat from `load` has one."""
    encodings: Path | None = None
    """A folder for this vision tower alone; see `Encoder`."""
    probes: Path | None = None
    """A folder for these weights alone, where the check at load time notes that they passed."""

    def __init__(
        self, processor: Any, config: Any, generation_config: Any, settings: ModelSettings
    ) -> None:
        self.processor, self.tokenizer = processor, processor.tokenizer
        self.config, self.text_config, self.settings = config, config.get_text_config(), settings
        check_architecture(config, settings.checkpoint)
        self.image_token_id: int = config.image_token_id  # The processor's can be a start marker.
        self.template_options = template_options(processor, settings)
        self.family = family_of(processor, config, settings)
        limit = settings.max_image_tokens
        self.size_limit = self.family.size_limit(limit) if limit and self.family else {}
        self.longest_context: int = getattr(
            self.text_config, "max_position_embeddings", settings.context_length
        )
        self.context_length = min(settings.context_length, self.longest_context)
        self.left_out = left_out(self.text_config, self.context_length)
        """The layers that cannot see the picture at any distance, each with the reason."""
        self.check_layers(settings.layers or ())
        self.check_layers((settings.boost and settings.boost.layers) or (), "boost.layers")

        ends = [self.tokenizer.eos_token_id, (generation_config or self.text_config).eos_token_id]
        self.eos_ids = sorted({int(i) for ids in ends for i in np.ravel(ids) if i is not None})
        kinds = (getattr(config, f"{kind}_token_id", -1) for kind in ("image", "video", "audio"))
        self.placeholder_ids: list[int] = [
            i for i in kinds if i in range(self.text_config.vocab_size)
        ]
        check_forced_text(self.tokenizer, self.placeholder_ids, settings)
        controls = [re.escape(text) for text in self.tokenizer.get_added_vocab() if text.strip()]
        self._controls = re.compile("(?=" + "|".join(controls) + ")(.)", re.DOTALL)

    @classmethod
    def load(
        cls,
        folder: Path,
        settings: ModelSettings,
        encodings: Path | None = None,
        probes: Path | None = None,
    ) -> Self:
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        saved = (folder / "generation_config.json").exists()
        generation_config = GenerationConfig.from_pretrained(folder) if saved else None
        config = load_config(folder, settings.checkpoint)
        chat = cls(load_processor(folder, settings), config, generation_config, settings)
        chat.folder, chat.encodings, chat.probes = folder, encodings, probes
        return chat

    @classmethod
    def of(cls, network: Any, processor: Any, settings: ModelSettings) -> Self:
        """For a model and processor that are in memory. Neither is changed."""
        if not hasattr(processor, "image_processor") or not hasattr(processor, "tokenizer"):
            raise BlinkError(
                f"`processor` is a {type(processor).__name__}. It must hold both the tokenizer and "
                "the image processor, as that of AutoProcessor.from_pretrained does."
            )
        inner = unwrap(network)
        # A call sets a tokenizer's padding and truncation, which its owner may be relying on.
        own = deepcopy(processor)
        return cls(own, inner.config, getattr(inner, "generation_config", None), settings)

    def limited_to(self, image_tokens: int) -> Self:
        """A copy with that `max_image_tokens`."""
        chat = copy(self)
        chat.settings = self.settings.model_copy(update={"max_image_tokens": image_tokens})
        chat.size_limit = self.family.size_limit(image_tokens) if self.family else {}
        return chat

    @property
    def architecture(self) -> str:
        """Checkpoints that agree in this can be read in the same layers."""
        text = self.text_config
        return f"{self.config.model_type}, {text.num_hidden_layers} layers of {text.hidden_size}"

    def check_layers(self, layers: Collection[int], key: str = "layers") -> None:
        """Refuse grounding layers that do not exist, or do not always see the picture."""
        name, depth = self.settings.checkpoint, self.text_config.num_hidden_layers
        usable = [layer for layer in range(depth) if layer not in self.left_out]
        if not usable:
            raise BlinkError(
                f"No layer of {name} can see the picture at any distance: layer 0, for one, "
                f"{self.left_out[0]}. A `context_length` within a layer's window makes it usable."
            )
        for layer in layers:
            if layer not in range(depth):
                raise BlinkError(
                    f"`{key}` names layer {layer}, but {name} has layers 0 to {depth - 1}."
                )
            if layer in self.left_out:
                raise BlinkError(
                    f"`{key}` names layer {layer} of {name}, which {self.left_out[layer]}. Those "
                    f"that can see the picture at any distance are {usable}."
                )

    def prompt(
        self,
        texts: Sequence[str],
        pictures: Sequence[Picture],
        system: str | None = None,
        *,
        lead: bool = True,
    ) -> Prompt:
        """The turn texts[0], pictures[0], texts[1], …. `lead` adds a prompted model's opener."""
        if sum(map(len, texts)) > _CHARACTERS_PER_TOKEN * self.context_length:
            raise Unusable(f"its text is far beyond the context of {self.context_length} tokens")
        if not pictures:
            raise Unusable("it has no picture")
        content: list[dict[str, str]] = []
        for index, text in enumerate(texts):
            content += [{"type": "image"}] if index else []
            content += [{"type": "text", "text": self._literal(text)}] if text else []
        messages = [{"role": "user", "content": content}]
        if system:
            messages.insert(0, system_message(self.processor, self._literal(system)))
        text = render(self.processor, messages, self.template_options)
        opener = self.settings.opener if lead and self.settings.reasoning == "prompted" else ""
        text += (" " if opener and text.endswith(":") else "") + opener

        limit = self.settings.max_image_tokens
        if limit and self.family:
            pictures = [Picture(p.key, self.family.shrink(p.image, limit)) for p in pictures]
        images = [picture.image for picture in pictures]
        inputs = self.process(text, images)
        ids = inputs["input_ids"][0].numpy()
        visual = ids == self.image_token_id
        counts, rects = self._geometry(inputs, images, int(visual.sum()))
        prompt = Prompt(
            messages=messages,
            pictures=list(pictures),
            opener=opener,
            text=text,
            compact_ids=self.encode(text, whole=True),
            inputs=inputs,
            pictures_key=digest([[picture.key for picture in pictures], limit, self.size_limit]),
            visual=visual,
            rect_picture=np.repeat(np.arange(len(counts), dtype=np.int32), counts),
            rects=rects,
            boost=self.settings.boost,
        )
        prompt = replace(prompt, again=again_for(prompt, self))
        if (room := self.room(prompt)) < _LEAST_RESPONSE:
            taken = self.context_length - room
            raise Unusable(f"its prompt takes {taken} tokens of a context of {self.context_length}")
        return prompt

    def room(self, prompt: Prompt) -> int:
        """How many tokens the context has left for a response."""
        looking = self.settings.look_again
        inserted = len(looking.at) * len(prompt.again.visual) if looking and prompt.again else 0
        return self.context_length - len(prompt.ids) - inserted

    def process(self, text: str, images: Sequence[Image], *, whole: bool = True) -> dict[str, Any]:
        """The checkpoint's own processor, on a rendered template or a later part of one."""
        marker = getattr(self.processor, "image_token", None)
        if marker and (placed := text.count(str(marker))) != len(images):
            raise BlinkError(
                f"The chat template of {self.settings.checkpoint} placed {placed} image tokens "
                f"for {len(images)} pictures."
            )
        processor = self._cutting if CUT in text else self.processor
        options = {"add_special_tokens": whole and self._lacks_start(text), **self.size_limit}
        try:
            inputs = dict(
                processor(text=[text], images=[list(images)], return_tensors="pt", **options)
            )
        except ValueError as error:
            sizes = " or ".join(f"{image.width}×{image.height}" for image in images)
            raise Unusable(f"the image processor refused its {sizes} picture: {error}") from error
        if CUT in text:
            kept = inputs["input_ids"][0] != self._cut_id
            inputs |= {name: value[:, kept] for name, value in per_token(inputs).items()}
        return inputs

    def _geometry(
        self, inputs: dict[str, Any], images: list[Image], total: int
    ) -> tuple[list[int], NDArray[np.float32] | None]:
        """Each picture's number of visual tokens, and with a family their rectangles."""
        name, limit = self.settings.checkpoint, self.settings.max_image_tokens
        rects = self.family.rects(inputs, images, self.size_limit) if self.family else None
        if rects is not None:
            counts = [len(part) for part in rects]
        else:
            counts = self._counts(images) if len(images) > 1 else [total]
        if not total or sum(counts) != total:
            raise BlinkError(
                f"The processor of {name} made {total} visual tokens, where blink expected "
                f"{' + '.join(map(str, counts)) if total else 'some'}."
            )
        if limit and max(counts) > limit:
            raise BlinkError(
                f"A picture takes {max(counts)} visual tokens, and blink does not know how to make "
                f"{name} keep to `max_image_tokens: {limit}`. Leave that out and set the size in "
                "the checkpoint's processor, or register a family for it."
            )
        return counts, None if rects is None else np.concatenate(rects).astype(np.float32)

    def _counts(self, images: list[Image]) -> list[int]:
        """Nothing in a processor's output says where a picture ends, so ask again with cuts."""
        text = CUT.join([str(self.processor.image_token)] * len(images))
        ids = np.array(self._cutting(text=[text], images=[images])["input_ids"][0])
        picture = np.cumsum(ids == self._cut_id)
        return list(np.bincount(picture[ids == self.image_token_id]).tolist())

    def checked_response(self, prompt: Prompt, token_ids: ArrayLike) -> list[int]:
        """As a list, if the model could have written these tokens after this prompt."""
        ids, size = np.asarray(token_ids), self.text_config.vocab_size
        if ids.ndim != 1 or not len(ids) or ids.dtype.kind not in "iu":
            raise Unusable("its response must be one or more token ids, which are whole numbers")
        if len(ids) > (room := self.room(prompt)):
            raise Unusable(
                f"its prompt and response take {self.context_length - room} + {len(ids)} tokens of "
                f"a context of {self.context_length}"
            )
        for token in ids[(ids < 0) | (ids >= size)]:
            raise Unusable(f"its response holds the token id {token}, outside 0 to {size - 1}")
        for token in ids[np.isin(ids, self.placeholder_ids)]:
            raise Unusable(
                f"its response holds {self.tokenizer.decode([token])}, which stands for a picture"
            )
        return list(ids.tolist())

    def encode(self, text: str, *, whole: bool = False) -> list[int]:
        """`whole`: the text starts a sequence, so it gets the start token that it may lack."""
        start = whole and self._lacks_start(text)
        if CUT not in text:
            return list(self.tokenizer.encode(text, add_special_tokens=start))
        ids = self._cutting.tokenizer.encode(text, add_special_tokens=start)
        return [token for token in ids if token != self._cut_id]

    def pieces(self, token_ids: Sequence[int]) -> list[str]:
        """The text that each token adds: none for one that only begins a character."""
        stream = DecodeStream(skip_special_tokens=False)
        return [stream.step(self.tokenizer.backend_tokenizer, token) or "" for token in token_ids]

    def _lacks_start(self, text: str) -> bool:
        """transformers' own rule for whether a rendered template gets the special tokens."""
        return not (self.tokenizer.bos_token and text.startswith(self.tokenizer.bos_token))

    def _literal(self, text: str) -> str:
        return self._controls.sub(rf"\1{CUT}", text)

    @cached_property
    def _cutting(self) -> Any:
        """The processor, with CUT as a token of its own. No other token can then span it."""
        processor = deepcopy(self.processor)
        processor.tokenizer.add_tokens([AddedToken(CUT, normalized=False)])
        return processor

    @property
    def _cut_id(self) -> int:
        return int(self._cutting.tokenizer.convert_tokens_to_ids(CUT))
