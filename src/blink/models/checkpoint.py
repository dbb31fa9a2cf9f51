"""Finding a checkpoint, on the hub or in a folder, and fixing its identity."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from blink.digests import file_digest
from blink.errors import BlinkError
from blink.files import Format, digest
from blink.models import folders
from blink.models.settings import ModelSettings

CHECKPOINT = Format("checkpoint", 1)
# Asked for with files that may not exist, as the hub warns when nothing matches.
_CONFIGS = ["config.json", folders.ADAPTER_CONFIG]


@dataclass(frozen=True)
class Checkpoint:
    name: str
    revision: str
    """The hub's commit, or a digest of a folder. An adapter's goes on with "+" and its base's."""
    local: bool

    @classmethod
    def read(cls, path: Path) -> Checkpoint:
        content = CHECKPOINT.read_json(path)
        return cls(content["name"], content["revision"], content["local"])

    def folder(self) -> Path:
        """Whole weights, with any adapter in lora_adapter/. What is downloaded needs no network."""
        own, _, of_base = self.revision.partition("+")
        folder = Path(self.name) if self.local else _cached(self.name, own)
        folder = folder or _download_whole(self.name, own)
        base = folders.base_of(folder)
        whole = base and Checkpoint(base[0], of_base, Path(base[0]).is_dir()).folder()
        return folders.assemble(folder, whole)

    def vision_revision(self) -> str:
        """Names what decides a picture's encoding. Adapters of a decoder share their base's."""
        own, _, of_base = self.revision.partition("+")
        folder = Path(self.name) if self.local else _cached(self.name, own)
        if not (of_base and folder and folders.adapts_decoder_alone(folder)):
            return self.revision
        return "+".join([of_base, *map(file_digest, sorted(folder.glob("*processor_config.json")))])

    def has_changed(self) -> bool:
        """Whether a local folder, its own or its base's, is no longer the one that was digested."""
        if not self.local:
            return False
        own, _, of_base = self.revision.partition("+")
        base = folders.base_of(Path(self.name))
        base_changed = base and Path(base[0]).is_dir() and _content(Path(base[0])) != of_base
        return bool(base_changed) or _content(Path(self.name)) != own


def fetch(name: str, revision: str | None) -> Checkpoint:
    """Download or digest a checkpoint, and an adapter's base. `revision` may be a Checkpoint's."""
    wanted, _, of_base = (revision or "").partition("+")
    folder, own = _fetch(name, wanted or None)
    if base := folders.base_of(folder):
        try:
            whole, of_base = _fetch(base[0], of_base if of_base and own == wanted else base[1])
            if folders.adapter_in(whole):
                raise BlinkError("It has an adapter of its own. Merge that one into it.")
        except BlinkError as error:
            raise BlinkError(
                f"{name} is an adapter for {base[0]}, as `base_model_name_or_path` says in its "
                f"{folders.ADAPTER_CONFIG}. {error}"
            ) from error
        own += f"+{of_base}"
    return Checkpoint(name, own, Path(name).is_dir())


def files_state(settings: ModelSettings) -> str:
    """Changes with a local checkpoint, or its local base. It is constant for one on the hub."""
    folder = Path(settings.checkpoint)
    base = folders.base_of(folder)
    return _content(folder) + (f"+{_content(Path(base[0]))}" if base else "")


def same_weights(found: Checkpoint, name: str, revision: str) -> bool:
    """Whether `found` is that checkpoint, or a folder with a copy of its files from the hub."""
    if found.revision == revision:
        return True
    own, _, of_base = found.revision.partition("+")
    commit, _, wanted_base = revision.partition("+")
    if not found.local or len(commit) != 40 or of_base != wanted_base:
        return False
    if cached := _cached(name, commit):
        return own == _content(cached)
    from huggingface_hub import HfApi

    # The hub knows the SHA-256 of each large file, so only the small ones are downloaded.
    hashes = _hashes(_download_small(name, commit))
    with _asking_for(name):
        listed = HfApi().model_info(name, revision=commit, files_metadata=True).siblings or ()
    for file in listed:
        at_top = "/" not in file.rfilename and file.rfilename.endswith(".safetensors")
        if file.lfs and (at_top or file.rfilename in folders.ADAPTER_FILES):
            hashes[file.rfilename] = file.lfs.sha256
    return own == digest(hashes)


def _fetch(name: str, revision: str | None) -> tuple[Path, str]:
    """One folder and its revision. All that can be refused without the weights is refused first."""
    local = Path(name).is_dir()
    folder = Path(name) if local else _download_small(name, revision)
    folders.check_adapters(name, folder)
    if not local and not _cached(name, folder.name):
        if (folder / "config.json").exists():
            from blink.models.architecture import load_config

            load_config(folder, name)
        folder = _download_whole(name, folder.name)
    folders.check_files(name, folder)
    return folder, _content(folder) if local else folder.name


def _hashes(folder: Path) -> dict[str, str]:
    return {
        file.relative_to(folder).as_posix(): file_digest(file) for file in folders.files(folder)
    }


def _content(folder: Path) -> str:
    return digest(_hashes(folder))


def _cached(name: str, commit: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    for file in ("config.json", folders.ADAPTER_CONFIG, folders.ADAPTER_FILES[0]):
        if isinstance(path := try_to_load_from_cache(name, file, revision=commit), str):
            folder = Path(path).parents[file.count("/")]
            # Before the weights have come, an adapter that lies beside them looks alone.
            alone = folders.base_of(folder) and (folder / "config.json").exists()
            return folder if folders.is_whole(folder) and not alone else None
    return None


def _download_small(name: str, revision: str | None) -> Path:
    from huggingface_hub.utils import disable_progress_bars

    with disable_progress_bars():
        folder = _download(name, revision, folders.SMALL_FILES)
        return _download(
            name, folder.name, [f"*/{folders.ADAPTER_CONFIG}", *_CONFIGS], subfolders=True
        )


def _download_whole(name: str, commit: str) -> Path:
    folder = _download_small(name, commit)
    if (folder / folders.ADAPTER).exists():
        _download(name, commit, folders.ADAPTER_FILES, subfolders=True)
    return _download(name, commit, ["*.safetensors", *_CONFIGS])


def _download(name: str, revision: str | None, files: list[str], subfolders: bool = False) -> Path:
    from huggingface_hub import snapshot_download

    # The hub's `*` also matches a slash, and subfolders hold other formats of the same weights.
    ignored = None if subfolders else ["*/*"]
    with _asking_for(name):
        return Path(
            snapshot_download(
                name, revision=revision, allow_patterns=files, ignore_patterns=ignored
            )
        )


@contextmanager
def _asking_for(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub's errors and its HTTP client's share no narrower base.
        raise BlinkError(
            f"The checkpoint {name} is not a folder, and the Hugging Face hub did not give it: "
            f"{error}\nCheck the name and the network, run `hf auth login` if the model is gated, "
            "or set `checkpoint` to a folder that holds a copy."
        ) from error
