"""What a family adds to a model that blink can already read: geometry and a size limit."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from blink.errors import BlinkError

Rects = NDArray[np.float32]
"""(m, 4): x0, y0, x1, y1 of each visual token in turn, as fractions of its picture.

A token that shows no part of the picture, such as a row's end, has (0, 0, 0, 0).
"""
Options = Mapping[str, Any]


class Family(ABC):
    def __init__(self, processor: Any, config: Any) -> None:
        self.processor, self.config = processor, config
        self.images = processor.image_processor

    @abstractmethod
    def rects(self, inputs: Options, images: Sequence[Image], limit: Options) -> list[Rects]:
        """For each of a prompt's `images`. `inputs` is what the processor made, given `limit`."""

    def size_limit(self, tokens: int) -> dict[str, Any]:
        """Arguments of the processor that keep a picture to `tokens` visual tokens."""
        return {}

    def shrink(self, image: Image, tokens: int) -> Image:
        """For a processor that has no such arguments: the picture, made small enough."""
        return image

    @staticmethod
    def grid(rows: int, columns: int) -> Rects:
        """The cells of an even grid over the whole picture, row by row."""
        y, x = np.divmod(np.arange(rows * columns), columns)
        corners = [x / columns, y / rows, (x + 1) / columns, (y + 1) / rows]
        return np.stack(corners, axis=1).astype(np.float32)

    @staticmethod
    def tiled(tiles: Rects, cells: Rects) -> Rects:
        """The same `cells` within each of the `tiles`, tile by tile."""
        corners, sizes = tiles[:, None, :2], tiles[:, None, 2:] - tiles[:, None, :2]
        return (np.tile(corners, 2) + cells * np.tile(sizes, 2)).reshape(-1, 4)


def need_at_least(least: int, tokens: int) -> None:
    if tokens < least:
        raise BlinkError(f"max_image_tokens is {tokens}, but this model needs at least {least}.")
