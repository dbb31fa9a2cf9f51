"""LLaVA-OneVision. A picture alone is a thumbnail, then rows that run across all of its tiles.

Each of several pictures is one padded square. A token without pixels ends each row, or each square.
"""

from collections.abc import Sequence
from math import ceil, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image, Resampling
from transformers.image_processing_utils import select_best_resolution

from blink.models.families.family import Family, Options, Rects, need_at_least

Spans = NDArray[np.float64]  # (cells, 2): where each starts and ends along one axis


class LlavaOneVision(Family):
    def __init__(self, processor: Any, config: Any) -> None:
        super().__init__(processor, config)
        self.tile, self.patch = config.vision_config.image_size, config.vision_config.patch_size
        self.side = self.tile // self.patch

    def rects(self, inputs: Options, images: Sequence[Image], limit: Options) -> list[Rects]:
        place = self._alone if len(images) == 1 else self._among_others
        return [place(image.width, image.height) for image in images]

    def size_limit(self, tokens: int) -> dict[str, Any]:
        need_at_least(len(self._alone(self.tile, self.tile)), tokens)
        return {}

    def shrink(self, image: Image, tokens: int) -> Image:
        """The model works out the tiles from the picture's size, whatever the processor is told."""
        size, scale = image.size, 1.0
        while len(self._alone(*size)) > tokens and max(size) > self.tile:
            scale *= 0.95
            size = ceil(image.width * scale), ceil(image.height * scale)
        return image if size == image.size else image.resize(size, Resampling.BICUBIC)

    def _among_others(self, width: int, height: int) -> Rects:
        square = max(width, height)
        spans = self._spans(self.tile) * square / self.tile
        ys, xs = (_fractions(spans, square, length) for length in (height, width))
        return np.vstack([_cells(ys, xs).reshape(-1, 4), np.zeros((1, 4), np.float32)])

    def _alone(self, width: int, height: int) -> Rects:
        canvas = select_best_resolution((height, width), self.config.image_grid_pinpoints)
        scale = min(canvas[0] / height, canvas[1] / width)
        axes = []
        for room, length in zip(canvas, (height * scale, width * scale), strict=True):
            spans = _fractions(self._spans(room), room, min(ceil(length), room))
            # The model drops the rows or columns that hold only padding.
            padding = (len(spans) - int(round(len(spans) * length / room, 7))) // 2
            axes.append(spans[padding : len(spans) - padding])
        most_tiles = int(self.config.vision_aspect_ratio.removeprefix("anyres_max_"))
        excess = sqrt(len(axes[0]) * len(axes[1]) / (most_tiles * self.side**2))
        if excess > 1.1:
            axes = [_merged(spans, int(len(spans) // excess)) for spans in axes]
        rows = np.pad(_cells(*axes), [(0, 0), (0, 1), (0, 0)])
        whole = self._spans(self.tile) / self.tile
        return np.vstack([_cells(whole, whole).reshape(-1, 4), rows.reshape(-1, 4)])

    def _spans(self, room: int) -> Spans:
        """In pixels of the canvas. Patches need not fill a tile: 27 × 14 is 378 of 384."""
        starts = np.add.outer(np.arange(0, room, self.tile), np.arange(self.side) * self.patch)
        return np.add.outer(starts.ravel(), [0.0, self.patch])


def _fractions(spans: Spans, room: int, length: int) -> Spans:
    """Of a picture of that `length`, in the middle of the `room`."""
    return ((spans - (room - length) // 2) / length).clip(0, 1)


def _merged(spans: Spans, count: int) -> Spans:
    edges, index = np.linspace(0, len(spans), count + 1), np.arange(len(spans))
    starts = np.interp(edges[:-1], index, spans[:, 0])
    return np.stack([starts, np.interp(edges[1:] - 1, index, spans[:, 1])], axis=1)


def _cells(ys: Spans, xs: Spans) -> Rects:
    """(rows, columns, 4). A cell that holds only padding is empty."""
    y, x = np.broadcast_arrays(ys[:, None], xs[None])
    cells = np.stack([x[..., 0], y[..., 0], x[..., 1], y[..., 1]], axis=-1).astype(np.float32)
    return cells * (cells[..., 2:] > cells[..., :2]).all(axis=-1, keepdims=True)
