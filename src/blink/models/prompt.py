"""A user's turn with its pictures, as a model's own processor encodes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from PIL.Image import Image
from torch import Tensor

from blink.data.pictures import load_picture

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
        """The inputs that describe the pictures."""
        of_tokens = per_token(self.inputs)
        return {name: value for name, value in self.inputs.items() if name not in of_tokens}

    def continued(self, response: Sequence[int]) -> dict[str, Tensor]:
        """The ids and token types of the prompt and a response. Type 0 is text."""
        ids = torch.tensor([list(response)], dtype=torch.long)
        return {
            name: torch.cat([value, ids if name == "input_ids" else value.new_zeros(ids.shape)], 1)
            for name, value in per_token(self.inputs).items()
            if name != "attention_mask"
        }


def per_token(inputs: Mapping[str, Any]) -> dict[str, Tensor]:
    """Those of a processor's outputs that have one value for each token."""
    shape = inputs["input_ids"].shape
    return {name: value for name, value in inputs.items() if getattr(value, "shape", None) == shape}
