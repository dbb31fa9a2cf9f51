"""Any data set on the Hugging Face hub, as a folder on this machine."""

import re
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from blink.data.settings import DatasetSettings
from blink.errors import BlinkError
from blink.files import digest


def fetch(settings: DatasetSettings) -> tuple[Path, str]:
    """A copy of the one split, made once for each commit, and that commit."""
    from huggingface_hub import cached_assets_path

    try:
        commit = _commit(str(settings.hub), settings.revision)
        copies = Path(cached_assets_path("blink", "datasets", str(settings.hub)))
        folder = copies / digest([commit, settings.subset, settings.split])
        if not folder.exists():
            _download(settings, commit, folder)
    except BlinkError:
        raise
    except Exception as error:  # the two libraries' errors share no base
        raise BlinkError(f"{settings.hub} could not be had from the hub: {error}") from error
    return folder, commit


def _commit(repository: str, revision: str | None) -> str:
    """Where a branch or a tag points now or, with no network, where it last did."""
    from huggingface_hub import snapshot_download

    if revision and re.fullmatch("[0-9a-f]{40}", revision):
        return revision
    small = ["README.md", ".gitattributes"]
    snapshot = snapshot_download(
        repository, repo_type="dataset", revision=revision, allow_patterns=small
    )
    return Path(snapshot).name


def _download(settings: DatasetSettings, commit: str, folder: Path) -> None:
    import datasets

    from blink.data.formats.arrow import choose_split

    with TemporaryDirectory(dir=folder.parent) as scratch:
        builder = datasets.load_dataset_builder(
            f"hf://datasets/{settings.hub}", settings.subset, revision=commit, cache_dir=scratch
        )
        files = {str(split): names for split, names in builder.config.data_files.items()}
        split = choose_split(settings.hub, files, settings.split)
        # Left alone, the library would download every split.
        builder.config.data_files = datasets.data_files.DataFilesDict({split: files[split]})
        builder.download_and_prepare(verification_mode="no_checks")
        builder.as_dataset(split).save_to_disk(saved := Path(scratch, "saved"))
        with suppress(OSError):  # another job was quicker
            saved.rename(folder)
