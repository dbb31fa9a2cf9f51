"""Digests of files' content, remembered for as long as a file is provably untouched."""

import hashlib
import json
import time
from contextlib import suppress
from pathlib import Path

from blink.files import atomic

# A file this fresh could be written again without its times changing.
_SETTLED_NS = 2_000_000_000

_known: dict[str, list] = {}


def file_digest(path: Path) -> str:
    """The SHA-256. A program can set a file's size and mtime back, but not its ctime."""
    status = path.stat()
    state = [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    name = str(path.absolute())
    if name in _known and _known[name][0] == state:
        return _known[name][1]
    settled = time.time_ns() - status.st_ctime_ns > _SETTLED_NS
    with path.open("rb") as stream:
        found = hashlib.file_digest(stream, "sha256").hexdigest()
    if settled:
        _known[name] = [state, found]
    return found


def load_digests(cache: Path) -> None:
    with suppress(OSError, ValueError):
        _known.update(json.loads(cache.read_bytes()))


def save_digests(cache: Path) -> None:
    present = {name: entry for name, entry in _known.items() if Path(name).exists()}
    with suppress(OSError), atomic(cache) as scratch:
        scratch.write_text(json.dumps(present))
