"""Whether two pictures are the same one, although it was scaled or saved again."""

import base64
import re
import zlib
from typing import NamedTuple, Self

from PIL import Image

from blink.errors import BlinkError

_GREY_SIDE, _COLOUR_SIDE = 24, 4
_LEVELS = _GREY_SIDE**2 + 3 * _COLOUR_SIDE**2
# How far any one level may move, of 255. docs/boxes.md has the measurements behind the two.
_WHEN_SAVED_AGAIN, _WHEN_SCALED = 6, 14


class Fingerprint(NamedTuple):
    width: int
    height: int
    levels: bytes
    """The picture's brightness on a fine grid, then its colour on a coarse one."""

    @classmethod
    def of(cls, picture: Image.Image) -> Self:
        """Of an upright RGB picture, as `load_picture` gives it."""
        grey = picture.convert("L").resize((_GREY_SIDE,) * 2, Image.Resampling.BILINEAR)
        colour = picture.resize((_COLOUR_SIDE,) * 2, Image.Resampling.BILINEAR)
        return cls(*picture.size, grey.tobytes() + colour.tobytes())

    @classmethod
    def parse(cls, text: str) -> Self:
        """From `str(fingerprint)`, such as `600x296:eJzt…`."""
        try:
            width, height, packed = re.split("[x:]", text, maxsplit=2)
            levels = zlib.decompressobj().decompress(base64.b64decode(packed), _LEVELS + 1)
            if len(levels) != _LEVELS:
                raise ValueError("wrong length")
            return cls(int(width), int(height), levels)
        except (ValueError, zlib.error) as error:
            raise BlinkError(
                f"{text[:30]!r} is not a fingerprint as `blink boxes import` writes it."
            ) from error

    def __str__(self) -> str:
        return f"{self.width}x{self.height}:{base64.b64encode(zlib.compress(self.levels)).decode()}"

    def matches(self, other: Self) -> bool:
        size, other_size = (self.width, self.height), (other.width, other.height)
        limit = _WHEN_SAVED_AGAIN if size == other_size else _WHEN_SCALED
        gaps = (abs(a - b) for a, b in zip(self.levels, other.levels, strict=True))
        return same_shape(size, other_size) and max(gaps) <= limit


def same_shape(a: tuple[float, float], b: tuple[float, float]) -> bool:
    """A scaled copy keeps its shape to within a pixel on each side."""
    return abs(a[0] * b[1] - a[1] * b[0]) <= max(sum(a), sum(b))
