"""Reading a benchmark's Parquet files from the Hugging Face hub, or from a local copy."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from blink.data.benchmarks.benchmark import Benchmark
from blink.data.benchmarks.hallusionbench import HALLUSIONBENCH
from blink.data.benchmarks.mathvista import MATHVISTA
from blink.data.benchmarks.mmmu_pro import MMMU_PRO
from blink.data.items import ItemList
from blink.data.rows import FileRow, scan_rows
from blink.data.settings import DatasetSettings
from blink.data.source import Source
from blink.errors import BlinkError


def benchmark_of(settings: DatasetSettings) -> Benchmark:
    return {
        "mathvista": MATHVISTA,
        "hallusionbench": HALLUSIONBENCH,
        "mmmu_pro": MMMU_PRO[settings.variant],
    }[str(settings.source)]


def load(settings: DatasetSettings) -> tuple[Source, ItemList]:
    """The benchmark and all its items, unsampled."""
    benchmark = benchmark_of(settings)
    folder = settings.local or _download(benchmark)
    shards = _shards(benchmark, folder)
    source = Source(benchmark.repository, lambda: _rows(benchmark, shards), folder, public=True)
    found = source.read()
    if len(found.items) != benchmark.items:
        mismatch = f"{folder} holds {len(found.items)} items, not {benchmark.items}"
        if not settings.local:
            raise BlinkError(f"{mismatch}. {_remedy(benchmark)}")
        found.notes.append(f"{mismatch}, so the sample differs from the published benchmark's.")
    return source, found


def _remedy(benchmark: Benchmark) -> str:
    return (
        f"Fetch the files with `hf download {benchmark.repository} --repo-type dataset --revision "
        f"{benchmark.revision} --include '{benchmark.files}' --local-dir DIR`, "
        "and set `local: DIR` for this data set."
    )


def _download(benchmark: Benchmark) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(
            snapshot_download(
                benchmark.repository,
                repo_type="dataset",
                revision=benchmark.revision,
                allow_patterns=benchmark.files,
            )
        )
    except Exception as error:  # the hub's errors share no base, and its HTTP library changes
        raise BlinkError(
            f"{benchmark.repository} could not be downloaded: {error}\n{_remedy(benchmark)}"
        ) from error


def _shards(benchmark: Benchmark, folder: Path) -> list[Path]:
    shards = sorted(folder.glob(benchmark.files))
    numbered = re.search(r"-of-(\d+)", shards[0].name) if shards else None
    if not shards or (numbered and int(numbered[1]) != len(shards)):
        found = f"{len(shards)} of the {int(numbered[1])}" if numbered else "no"
        raise BlinkError(f"{folder} has {found} files {benchmark.files}. {_remedy(benchmark)}")
    return shards


def _rows(benchmark: Benchmark, shards: Sequence[Path]) -> Iterator[FileRow]:
    rows = ((shard, row) for shard in shards for row in scan_rows(shard, ()))
    for number, (shard, row) in enumerate(rows, 1):
        try:
            fields = benchmark.convert(row.fields)
        except (KeyError, TypeError, BlinkError) as error:
            cause = f"unknown column or value {error}" if isinstance(error, KeyError) else error
            raise BlinkError(
                f"{shard}, row {row.number}, is not laid out as blink expects: {cause}. "
                + _remedy(benchmark)
            ) from error
        if fields is not None:
            yield FileRow(number, fields)
