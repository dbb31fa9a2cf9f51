"""GLM-4.1V and GLM-4.6V: Qwen2.5-VL's geometry, with another unit of size."""

from blink.models.families.qwen2_5_vl import Qwen25VL


class Glm4V(Qwen25VL):
    def token_area(self) -> int:
        # The processor counts a still picture once for each frame of a temporal patch.
        return super().token_area() * int(self.images.temporal_patch_size)
