"""Qwen and GLM: one token for each merged block of patches, row by row."""

from collections.abc import Sequence
from typing import Any

from PIL.Image import Image

from blink.models.families.family import Family, Options, Rects


class Qwen(Family):
    def rects(self, inputs: Options, images: Sequence[Image], limit: Options) -> list[Rects]:
        sizes = inputs["image_grid_thw"][:, 1:] // self.images.merge_size
        return [self.grid(rows, columns) for rows, columns in sizes.tolist()]

    def size_limit(self, tokens: int) -> dict[str, Any]:
        most = tokens * self.token_area()
        least = min(self.images.size["shortest_edge"], most // 4)
        return {"size": {"shortest_edge": least, "longest_edge": most}}

    def token_area(self) -> int:
        """How much of the processor's `size`, which is an area, one token takes."""
        return int(self.images.patch_size * self.images.merge_size) ** 2


class Glm(Qwen):
    def token_area(self) -> int:
        # The processor counts a still picture once for each frame of a temporal patch.
        return super().token_area() * int(self.images.temporal_patch_size)
