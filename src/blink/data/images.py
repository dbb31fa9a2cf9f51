"""Where an item's images are: in files of their own, or inside the file of items."""

import binascii
import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from blink.data.fields import as_list, as_text, is_empty
from blink.digests import file_digest
from blink.errors import BlinkError
from blink.files import digest

# The start of a picture as text, bare or as data:image/png;base64,…
_BASE64 = re.compile(r"(data:[\w/+.-]*;base64,)[\w+/=\s]*|[A-Za-z0-9+/=\r\n]{65,}")
_LONGEST_PATH = 4096


class Embedded(NamedTuple):
    """A picture inside the file of items. It is read out only if its item is sampled."""

    row: int
    place: int
    key: str | None = None
    """A digest of its bytes, where telling the items apart needs one."""


class Encoded(NamedTuple):
    base64: str


Location = Path | Embedded


def as_images(value: Any, folder: Path) -> list[Path | bytes | Encoded]:
    """Nothing is decoded, and no file is opened."""
    if isinstance(value, str):
        # A file's name can hold a comma, so the whole cell is tried before it is split.
        if whole := _find(value, folder) or _encoded(value):
            return [whole]
        if value.startswith(("['", '["')) and _encoded(value[2:66] + "A") and "\\" not in value:
            value = value.split(value[1])[1::2]  # far quicker than parsing the list
    images: list[Path | bytes | Encoded] = []
    for entry in [] if is_empty(value) else as_list(value):
        while isinstance(entry, Mapping):  # the hub's {bytes, path}, or a chat message's picture
            keys = ("bytes", "path", "image", "image_url", "url")
            entry = next(filter(None, map(entry.get, keys)), None)
        if isinstance(entry, bytes):
            images.append(entry)
        elif isinstance(entry, str) and (found := _find(entry, folder) or _encoded(entry)):
            images.append(found)
        elif not (name := as_text(entry)):
            raise BlinkError(f"Image {len(images) + 1} is empty.")
        elif re.match("https?://", name):
            raise BlinkError(f"{name[:60]} is an address. Download the picture, and give its path.")
        else:
            images.append(_find(name, folder) or folder / name)
    return images


def content(image: bytes | Encoded) -> bytes:
    """Text that is not base64 after all is returned as it is, and will not open as a picture."""
    if isinstance(image, bytes):
        return image
    try:
        return binascii.a2b_base64(image.base64)
    except ValueError:
        return image.base64.encode(errors="replace")


def location_key(image: Location) -> str:
    """The same for the same bytes, wherever they are."""
    if isinstance(image, Embedded):
        return image.key or digest(image)
    try:
        return file_digest(image)[:32]  # as long as `digest` makes it
    except OSError, ValueError:  # named as a problem when its item is sampled
        return image.name


def _encoded(text: str) -> Encoded | None:
    found = _BASE64.fullmatch(text[:512])
    return Encoded(text[found.end(1) :] if found[1] else text) if found else None


def _find(name: str, folder: Path) -> Path | None:
    """Windows writes backslashes, and macOS stores accents apart from their letters."""
    if len(name) > _LONGEST_PATH:
        return None
    name = name.strip().removeprefix("file://").replace("\\", "/")
    for spelling in (name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD"))):
        try:
            if (folder / spelling).is_file():
                return folder / spelling
        except OSError:  # too long to be a name
            break
    return None
