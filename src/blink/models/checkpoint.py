"""Finding a checkpoint, fixing its identity, and refusing one that blink cannot read."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from blink.digests import file_digest
from blink.errors import BlinkError
from blink.files import Format, digest
from blink.models.settings import ModelSettings

# config.json's model_type → the class in blink.models.families, imported only when needed.
FAMILIES = {
    "glm46v": "glm4v:Glm4V",
    "glm4v": "glm4v:Glm4V",
    "idefics3": "idefics3:Idefics3",
    "qwen2_5_vl": "qwen2_5_vl:Qwen25VL",
    "qwen3_vl": "qwen3_vl:Qwen3VL",
}
CHECKPOINT = Format("checkpoint", 1)
_FILES = ["*.json", "*.jinja", "*.txt", "*.model", "*.safetensors"]
_LONGEST_HEADER = 100_000_000
_CONFIGS = ["config.json", "*adapter_config.json"]


@dataclass(frozen=True)
class Checkpoint:
    name: str
    revision: str
    """The hub's commit, or a digest of a folder's content."""
    local: bool

    @classmethod
    def read(cls, path: Path) -> "Checkpoint":
        content = CHECKPOINT.read_json(path)
        return cls(content["name"], content["revision"], content["local"])

    def folder(self) -> Path:
        """Where the files are. A commit that is already downloaded needs no network."""
        if self.local:
            return Path(self.name)
        from huggingface_hub import try_to_load_from_cache

        cached = try_to_load_from_cache(self.name, "config.json", revision=self.revision)
        if isinstance(cached, str) and _has_weights(Path(cached).parent):
            return Path(cached).parent
        return _download(self.name, self.revision, _FILES)


def fetch(name: str, revision: str | None) -> Checkpoint:
    """Download or digest a checkpoint, looking at its architecture before its weights."""
    local = Path(name).is_dir()
    folder = Path(name) if local else _download(name, revision, _CONFIGS)
    _refuse_adapters(name, folder, local)
    _check(name, folder)
    if not local:
        folder = _download(name, folder.name, _FILES)
    if not _has_weights(folder):
        raise BlinkError(f"{name} lacks its .safetensors weights. Save it with save_pretrained.")
    _refuse_unread_files(name, folder)
    return Checkpoint(name, _content(folder) if local else folder.name, local)


def files_state(settings: ModelSettings) -> str:
    """A local checkpoint's revision as it is now. It is constant for one on the hub."""
    return _content(Path(settings.checkpoint))


def _files(folder: Path) -> list[Path]:
    patterns = [*_FILES, "*/adapter_config.json"]
    return sorted(file for pattern in patterns for file in folder.glob(pattern))


def _weight_files(folder: Path) -> set[Path]:
    """The files that the weights are loaded from."""
    index = folder / "model.safetensors.index.json"
    if index.exists() and not (folder / "model.safetensors").exists():
        return {folder / shard for shard in _read_json(index)["weight_map"].values()}
    return {folder / "model.safetensors"}


def _has_weights(folder: Path) -> bool:
    return all(file.exists() for file in _weight_files(folder))


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except ValueError as error:
        raise BlinkError(f"{path} is damaged: {error}. Copy or download it again.") from error


def _content(folder: Path) -> str:
    return digest({file.name: file_digest(file) for file in _files(folder)})


def _download(name: str, revision: str | None, files: list[str]) -> Path:
    from huggingface_hub import snapshot_download

    # The hub's `*` also matches a slash, and subfolders hold other formats of the same weights.
    ignored = ["*/*"] if files == _FILES else None
    try:
        folder = snapshot_download(
            name, revision=revision, allow_patterns=files, ignore_patterns=ignored
        )
    except Exception as error:  # The hub's errors and its HTTP client's share no narrower base.
        raise BlinkError(
            f"The checkpoint {name} is not a folder, and the Hugging Face hub did not give it: "
            f"{error}\nCheck the name and the network, run `hf auth login` if the model is gated, "
            "or set `checkpoint` to a folder that holds a copy."
        ) from error
    return Path(folder)


def _check(name: str, folder: Path) -> None:
    if not (folder / "config.json").exists():
        raise BlinkError(f"{name} has no config.json, so it is not a transformers checkpoint.")
    config = _read_json(folder / "config.json")
    if (kind := config.get("model_type")) not in FAMILIES:
        raise BlinkError(
            f"{name} has the architecture {kind!r}, and blink reads {', '.join(FAMILIES)}. "
            "docs/own-model.md says how to add one."
        )
    for section in (config, config.get("text_config") or {}):
        if quantisation := section.get("quantization_config"):
            raise BlinkError(
                f"{name} is quantised ({quantisation.get('quant_method')}), as its config.json "
                "says under `quantization_config`. Give blink the unquantised weights."
            )


def _refuse_adapters(name: str, folder: Path, local: bool) -> None:
    for config in sorted(
        [*folder.glob("adapter_config.json"), *folder.glob("*/adapter_config.json")]
    ):
        weights = config.with_name("adapter_model.safetensors")
        if not local:
            _download(name, folder.name, [weights.relative_to(folder).as_posix()])
        raise BlinkError(
            f"{name} holds an adapter, {config.relative_to(folder)}{_a_weight_in(weights)}, which "
            "would be left out. Merge it into the weights (peft's `merge_and_unload`), and save "
            "them to a folder of their own."
        )


def _refuse_unread_files(name: str, folder: Path) -> None:
    files = [*folder.glob("*.safetensors"), *folder.glob("*/adapter_model.*")]
    for file in sorted({*files, *folder.glob("adapter_model.*")} - _weight_files(folder)):
        # Mistral's models hold a second copy of the same weights under that name.
        if not file.name.startswith(("consolidated", ".")):
            raise BlinkError(
                f"{name} holds {file.relative_to(folder)}{_a_weight_in(file)}, which would be left "
                "out. Merge it into the model, or move it away if it is no part of the model."
            )


def _a_weight_in(file: Path) -> str:
    """Words for a message. A safetensors file starts with the length of its JSON header."""
    with suppress(OSError, ValueError), file.open("rb") as stream:
        length = min(int.from_bytes(stream.read(8), "little"), _LONGEST_HEADER)
        names = set(json.loads(stream.read(length))) - {"__metadata__"}
        return f", with weights such as {min(names)}"
    return ""
