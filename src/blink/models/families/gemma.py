"""Gemma: one grid of pooled patches over the whole picture, row by row."""

from collections.abc import Sequence
from math import isqrt
from typing import Any

from PIL.Image import Image

from blink.models.families.family import Family, Options, Rects, need_at_least

_GEMMA4_SIZES = (70, 140, 280, 560, 1120)  # tokens; the processor takes no others


class Gemma3(Family):
    """Every picture is stretched to the same square."""

    def rects(self, inputs: Options, images: Sequence[Image], limit: Options) -> list[Rects]:
        side = isqrt(self.processor.image_seq_length)
        return [self.grid(side, side) for _ in images]

    def size_limit(self, tokens: int) -> dict[str, Any]:
        need_at_least(self.processor.image_seq_length, tokens)
        return {}


class Gemma4(Family):
    """The grid keeps the picture's shape."""

    def rects(self, inputs: Options, images: Sequence[Image], limit: Options) -> list[Rects]:
        patches = inputs["image_position_ids"].amax(dim=1) + 1  # (pictures, 2): x, then y
        sizes = patches // self.images.pooling_kernel_size
        return [self.grid(rows, columns) for columns, rows in sizes.tolist()]

    def size_limit(self, tokens: int) -> dict[str, Any]:
        need_at_least(_GEMMA4_SIZES[0], tokens)
        return {"max_soft_tokens": max(size for size in _GEMMA4_SIZES if size <= tokens)}
