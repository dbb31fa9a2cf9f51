"""What each finished job read and wrote. A job is up to date only while its receipt holds.

Snakemake's own records do not suffice: they count a failed job as finished, miss a damaged file,
and can be lost or belong to another copy of the results.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from blink.digests import file_digest
from blink.errors import BlinkError
from blink.files import Format, digest

RECEIPT = Format("receipt", 1)


@dataclass(frozen=True)
class Receipt:
    """Each path with its `fingerprint`. The file is named by a digest of the job's call."""

    inputs: Mapping[str, str | None]
    outputs: Mapping[str, str | None]

    def holds(self) -> bool:
        recorded = {**self.inputs, **self.outputs}
        return all(fingerprint(Path(path)) == found for path, found in recorded.items())

    def write(self, path: Path) -> None:
        RECEIPT.write_json(path, vars(self))

    @classmethod
    def read(cls, path: Path) -> Receipt | None:
        """None if it is missing or damaged."""
        with suppress(OSError, BlinkError, KeyError):
            content = RECEIPT.read_json(path)
            return cls(content["inputs"], content["outputs"])
        return None


def receipts_in(folder: Path) -> Iterator[Receipt]:
    return filter(None, map(Receipt.read, folder.glob("*.json")))


def fingerprints(paths: Iterable[str | Path]) -> dict[str, str | None]:
    return {str(path): fingerprint(Path(path)) for path in paths}


def fingerprint(path: Path) -> str | None:
    """Of a file's content, or of the names in a folder. None if there is nothing to read."""
    try:
        if path.is_dir():
            return digest(sorted(set(os.listdir(path)) - {".snakemake_timestamp"}))  # noqa: PTH208
        return file_digest(path)
    except OSError:
        return None
