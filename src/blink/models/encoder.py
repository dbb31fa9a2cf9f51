"""Encodes each distinct picture once."""

from collections import OrderedDict
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from blink.files import atomic, digest
from blink.models.chat import Chat, Picture

# More than a batch, so that a replay right after generation finds its picture. In host memory.
_KEPT_PICTURES = 48
_LARGEST_SAVED = 4 << 20


class Encoder:
    """On a CPU the vision tower is most of a short item's cost, so there `chat.encodings` also
    carries small encodings from one stage to the next."""

    def __init__(self, chat: Chat, network: Any) -> None:
        self.chat, self.network = chat, network
        self._recent: OrderedDict[str, Tensor] = OrderedDict()

    def __call__(self, picture: Picture) -> Tensor:
        """(levels, m, hidden), on the host."""
        if picture.key not in self._recent:
            self._recent[picture.key] = self._encode(picture)
            if len(self._recent) > _KEPT_PICTURES:
                self._recent.popitem(last=False)
        self._recent.move_to_end(picture.key)
        return self._recent[picture.key]

    def _encode(self, picture: Picture) -> Tensor:
        path = self._path(picture)
        if path and (saved := _saved(path)) is not None:
            return saved
        with torch.inference_mode():
            features = self.chat.family.encode(self.network, picture.pixels).cpu()
        if path and features.nbytes <= _LARGEST_SAVED:
            with atomic(path) as scratch:
                scratch.write_bytes(save({_checksum(features): features.contiguous()}))
        return features

    def _path(self, picture: Picture) -> Path | None:
        if self.chat.encodings is None or self.network.device.type != "cpu":
            return None
        pixels = picture.pixels["pixel_values"].numpy()
        key = digest(
            [digest(pixels.tobytes()), digest(picture.rects.tobytes()), str(self.network.dtype)]
        )
        return self.chat.encodings / f"{key}.safetensors"


def _saved(path: Path) -> Tensor | None:
    """None if the file is missing or damaged. Its one tensor is named by its own checksum."""
    with suppress(OSError, SafetensorError, ValueError):
        ((name, features),) = load(path.read_bytes()).items()
        if name == _checksum(features):
            return features
    return None


def _checksum(features: Tensor) -> str:
    return digest(features.contiguous().view(torch.uint8).numpy().tobytes())
