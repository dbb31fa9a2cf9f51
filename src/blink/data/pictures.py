"""The one way from a picture's file or array to the pixels that a model sees."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageMath, ImageOps, UnidentifiedImageError

from blink.errors import BlinkError
from blink.files import digest

MAX_PIXELS = 80_000_000
# Pillow opens more, but some of those formats (EPS) run another program on the file.
FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "PPM", "JPEG2000")


def load_picture(source: Path | bytes) -> Image.Image:
    """The upright picture in RGB, with anything transparent laid on white."""
    with _opened(source) as opened:
        opened.load()
        return _as_shown(opened)


def count_pixels(source: Path | bytes) -> int:
    """From the header alone."""
    with _opened(source) as opened:
        return opened.width * opened.height


@contextmanager
def _opened(source: Path | bytes) -> Iterator[Image.Image]:
    name = "The picture" if isinstance(source, bytes) else f"The picture {source}"
    too_large = f"{name} has more than {MAX_PIXELS:,} pixels. Scale it down."
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            opened = Image.open(
                BytesIO(source) if isinstance(source, bytes) else source, formats=FORMATS
            )
        with opened:
            if opened.width * opened.height > MAX_PIXELS:
                raise BlinkError(too_large)
            yield opened
    except Image.DecompressionBombError as error:
        raise BlinkError(too_large) from error
    except UnidentifiedImageError as error:
        raise BlinkError(f"{name} is not in a known format ({', '.join(FORMATS)}).") from error
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise BlinkError(f"{name} cannot be read: {cause}") from error


def take_picture(source: Any) -> tuple[str, Image.Image]:
    """The key and the upright RGB pixels of a path, a file's bytes, a PIL image or an array.

    The key is the one that a study gives the same file. Pixels with no file get their own.
    """
    if isinstance(source, bytes | bytearray | memoryview):
        return digest(bytes(source)), load_picture(bytes(source))
    if isinstance(source, str | os.PathLike):
        picture = load_picture(Path(source))
        return digest(Path(source).read_bytes()), picture
    image = source if isinstance(source, Image.Image) else _from_array(source)
    if not 0 < image.width * image.height <= MAX_PIXELS:
        raise BlinkError(f"A picture must have from 1 to {MAX_PIXELS:,} pixels, not {image.size}.")
    # An image that was opened from a file may have been drawn on since.
    filed = None
    if name := getattr(image, "filename", None):
        with suppress(BlinkError):
            filed = take_picture(name)
    try:
        copy = image.copy()
        copy.getexif().update(image.getexif())
        picture = _as_shown(copy)
    except (OSError, ValueError, AssertionError, AttributeError) as error:
        raise BlinkError(f"The PIL image is closed or cannot be read: {error}") from error
    if filed and filed[1] == picture:
        return filed
    return digest([picture.size, digest(picture.tobytes())]), picture


def _from_array(source: Any) -> Image.Image:
    """(height, width), with 1, 3 or 4 channels before or after; from 0 to 255, or floats to 1."""
    is_tensor = hasattr(source, "detach")
    if is_tensor:
        source = source.detach().cpu()
        source = (source.float() if source.is_floating_point() else source).numpy()
    if not isinstance(source, np.ndarray) or source.dtype.kind not in "buif":
        raise BlinkError(
            f"Expected a path, a PIL image, an array of numbers or bytes, not {source!r:.60}."
        )
    array = source[..., None] if source.ndim == 2 else source
    first, last = (array.ndim == 3 and array.shape[axis] in (1, 3, 4) for axis in (0, -1))
    if not (first or last) or not array.size:
        raise BlinkError(
            f"An array of shape {source.shape} is not one picture with 1, 3 or 4 channels."
        )
    if source.ndim == 3 and first and (is_tensor or not last):
        array = np.moveaxis(array, 0, -1)
    white = 1 if array.dtype.kind in "bf" else 65535 if array.dtype == np.uint16 else 255
    if not 0 <= array.min() <= array.max() <= white:
        raise BlinkError(
            f"An array of {array.dtype} must lie from 0 to {white}, and this one goes from "
            f"{array.min():g} to {array.max():g}. Give the picture before it is normalised."
        )
    levels = array if array.dtype == np.uint8 else np.rint(array * np.float32(255 / white))
    levels = levels.astype(np.uint8)
    return Image.fromarray(levels[..., 0] if levels.shape[-1] == 1 else levels)


def _as_shown(picture: Image.Image) -> Image.Image:
    # Drop the raw block once it is read: Pillow would rewrite it, and fail on odd tags.
    picture.getexif()
    picture.info.pop("exif", None)
    return _on_white(_eight_bit(ImageOps.exif_transpose(picture)))


def _eight_bit(picture: Image.Image) -> Image.Image:
    """Pillow's own conversion clips deep greys at 255, which turns nearly all of them white."""
    if not picture.mode.startswith(("I", "F")):
        return picture
    white = 1 if picture.mode == "F" else 65535
    levels = picture if picture.mode == "F" else picture.convert("I")
    low, high = levels.getextrema()
    if not 0 <= low <= high <= white:  # type: ignore[operator]
        raise ValueError(f"its grey levels go outside 0 to {white}. Save it with 8 or 16 bits.")
    grey = levels.convert("F").point(lambda level: level * (255 / white) + 0.5).convert("L")
    if (clear := picture.info.get("transparency")) is not None:
        hidden = ImageMath.lambda_eval(lambda v: (v["levels"] == clear) * 255, levels=levels)
        grey.paste(255, mask=hidden.convert("L"))
    grey.info.clear()
    return grey


def _on_white(picture: Image.Image) -> Image.Image:
    if picture.has_transparency_data:
        page = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(page, picture.convert("RGBA"))
    flat = picture.convert("RGB")
    # With its metadata gone, no later reader can rotate or recolour the picture a second time.
    flat.info.clear()
    return flat
