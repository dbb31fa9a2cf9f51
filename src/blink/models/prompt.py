"""A user's turn with its pictures, as a model's own processor encodes it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from PIL.Image import Image, new
from torch import Tensor

from blink.data.pictures import load_picture
from blink.models.interventions import BoostSettings

# Marks where a user's text is cut, so that no control token forms. Unicode never assigns it.
CUT = "\ufdd0"


@dataclass(frozen=True)
class Picture:
    key: str
    """Names its content: pictures with one key share one encoding."""
    image: Image
    """Upright and in RGB."""

    @classmethod
    def read(cls, path: Path) -> Self:
        """From a study's folder, where a picture's file is named by its key."""
        return cls(path.name, load_picture(path))

    def blank(self) -> Picture:
        """A grey picture of the same size."""
        width, height = size = self.image.size
        return Picture(f"blank-{width}x{height}", new("RGB", size, "grey"))


@dataclass(frozen=True)
class Again:
    """The tokens that show a prompt's pictures again. The fields are as in `Prompt`."""

    pictures: list[Picture]
    compact_ids: list[int]
    inputs: dict[str, Any]
    pictures_key: str
    visual: NDArray[np.bool_]


@dataclass(frozen=True)
class Prompt:
    """It has n tokens, of which m are visual."""

    messages: list[dict[str, Any]]
    pictures: list[Picture]
    opener: str
    text: str
    """The rendered template, with one image token for each picture."""
    compact_ids: list[int]
    """The tokens of `text`, for an engine that expands the image tokens itself."""
    inputs: dict[str, Any]
    """The processor's output."""
    pictures_key: str
    """Names the pixels in `inputs`."""
    visual: NDArray[np.bool_]
    """(n,): which tokens have the image token's id."""
    rect_picture: NDArray[np.int32]
    """(m,): which picture each of them belongs to."""
    rects: NDArray[np.float32] | None
    """(m, 4): where in that picture. None for a model without geometry."""
    boost: BoostSettings | None = None
    again: Again | None = None
    looks: tuple[int, ...] = ()
    """`again` comes before each of these tokens of the response, and is no part of the response."""

    @cached_property
    def ids(self) -> list[int]:
        return list(self.inputs["input_ids"][0].tolist())

    @cached_property
    def visual_index(self) -> NDArray[np.int32]:
        return np.flatnonzero(self.visual).astype(np.int32)

    @property
    def quotes_control_tokens(self) -> bool:
        """If so, `text` and `messages` cannot carry the prompt: only the ids can."""
        return CUT in self.text

    @property
    def asked(self) -> str:
        """The user's turn without its pictures."""
        return "".join(part.get("text", "") for part in self.messages[-1]["content"])

    @property
    def pixels(self) -> dict[str, Any]:
        return pixels_of(self.inputs)

    def shown_again(self, said: int) -> list[Again]:
        """One for each look that has come when the response has `said` tokens."""
        return [self.again for at in self.looks if self.again and at <= said]

    def places(self, length: int) -> NDArray[np.int64]:
        """For each token of a response, the place in the sequence of the row that produces it."""
        tokens, inserted = np.arange(length), len(self.again.visual) if self.again else 0
        return len(self.ids) - 1 + tokens + inserted * np.searchsorted(self.looks, tokens, "right")

    def copies(self, said: int) -> NDArray[np.int64]:
        """(1 + looks, m): the places of the visual tokens, in the prompt and in each look."""
        found = [self.visual_index.astype(np.int64)]
        for before, (at, again) in enumerate(zip(self.looks, self.shown_again(said), strict=False)):
            start = len(self.ids) + at + before * len(again.visual)
            found.append(start + np.flatnonzero(again.visual))
        return np.stack(found)

    def continued(self, response: Sequence[int]) -> dict[str, Tensor]:
        """The ids and token types of the prompt and a response, with its looks. Type 0 is text."""
        ids, whole = torch.tensor([list(response)], dtype=torch.long), {}
        for name, value in per_token(self.inputs).items():
            if name != "attention_mask":
                said = ids if name == "input_ids" else value.new_zeros(ids.shape)
                parts = self._with_looks(said, lambda again, name=name: again.inputs[name])
                whole[name] = torch.cat([value, *parts], dim=1)
        return whole

    def compact(self, response: Sequence[int]) -> list[int]:
        """The same ids, for an engine that expands the image tokens itself."""
        ids = torch.tensor([list(response)], dtype=torch.long)
        parts = self._with_looks(ids, lambda again: torch.tensor([again.compact_ids]))
        return self.compact_ids + torch.cat(parts, dim=1)[0].tolist()

    def all_pictures(self, said: int) -> list[Picture]:
        return self.pictures + [p for again in self.shown_again(said) for p in again.pictures]

    def all_pixels(self, said: int) -> dict[str, Any]:
        """As the processor would give them for a batch of the prompt and its looks."""
        parts = [self.inputs, *(again.inputs for again in self.shown_again(said))]
        return {name: joined([part[name] for part in parts]) for name in self.pixels}

    def _with_looks(self, said: Tensor, values: Callable[..., Tensor]) -> list[Tensor]:
        shown = self.shown_again(said.shape[1])
        first, *later = said.tensor_split(list(self.looks[: len(shown)]), dim=1)
        pairs = zip(map(values, shown), later, strict=True)
        return [first, *(part for pair in pairs for part in pair)]


def joined(parts: Sequence[Any]) -> Any:
    """Tensors or lists, each with an entry for each picture or patch, as one."""
    if len(parts) == 1 or not isinstance(parts[0], Tensor | list | tuple):
        return parts[0]
    if isinstance(parts[0], Tensor):
        return torch.cat(list(parts))
    return [entry for part in parts for entry in part]


def pixels_of(inputs: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a processor's outputs that describe the pictures."""
    of_tokens = per_token(inputs)
    return {name: value for name, value in inputs.items() if name not in of_tokens}


def per_token(inputs: Mapping[str, Any]) -> dict[str, Tensor]:
    """Those of a processor's outputs that have one value for each token."""
    shape = inputs["input_ids"].shape
    return {name: value for name, value in inputs.items() if getattr(value, "shape", None) == shape}
