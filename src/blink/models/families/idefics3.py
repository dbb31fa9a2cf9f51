"""SmolVLM and Idefics3: square tiles row by row, then a thumbnail of the whole picture."""

from collections.abc import Sequence
from math import isqrt
from typing import Any

import numpy as np
from PIL.Image import Image, Resampling

from blink.models.families.family import Family, Options, Rects, need_at_least


class Idefics3(Family):
    def rects(self, inputs: Options, images: Sequence[Image], limit: Options) -> list[Rects]:
        # `inputs` no longer says how the pictures were cut, so cut them again, roughly.
        rough = {"resample": Resampling.NEAREST, "do_rescale": False, "do_normalize": False}
        cut = self.images([list(images)], return_row_col_info=True, do_pad=False, **rough, **limit)
        side = isqrt(self.processor.image_seq_len)
        return [
            self.tiled(
                np.vstack([self.grid(rows, columns), self.grid(1, 1)]), self.grid(side, side)
            )
            for rows, columns in zip(cut["rows"][0], cut["cols"][0], strict=True)
        ]

    def size_limit(self, tokens: int) -> dict[str, Any]:
        need_at_least(per_tile := self.processor.image_seq_len, tokens)
        side = isqrt(tokens // per_tile - 1)
        edge = max(side, 1) * self.images.max_image_size["longest_edge"]
        edge = min(edge, self.images.size["longest_edge"])
        return {"size": {"longest_edge": edge}, "do_image_splitting": side > 1}
