"""InternVL: square tiles row by row, then a thumbnail if there is more than one."""

from collections.abc import Sequence
from math import isqrt
from typing import Any

import numpy as np
from PIL.Image import Image
from transformers.models.got_ocr2.image_processing_got_ocr2 import get_optimal_tiled_canvas

from blink.models.families.family import Family, Options, Rects, need_at_least


class InternVL(Family):
    def rects(self, inputs: Options, images: Sequence[Image], limit: Options) -> list[Rects]:
        side = isqrt(self.processor.image_seq_length)
        return [self.tiled(self._tiles(image, limit), self.grid(side, side)) for image in images]

    def size_limit(self, tokens: int) -> dict[str, Any]:
        need_at_least(per_tile := self.processor.image_seq_length, tokens)
        most = min(max(tokens // per_tile - 1, 1), self.images.max_patches)
        return {"min_patches": min(self.images.min_patches, most), "max_patches": most}

    def _tiles(self, image: Image, limit: Options) -> Rects:
        tile = self.images.size["height"], self.images.size["width"]
        counts = (limit.get(n, getattr(self.images, n)) for n in ("min_patches", "max_patches"))
        columns, rows = get_optimal_tiled_canvas((image.height, image.width), tile, *counts)
        tiles = self.grid(rows, columns)
        return np.vstack([tiles, self.grid(1, 1)]) if len(tiles) > 1 else tiles
