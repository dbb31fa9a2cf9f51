"""What a checkpoint's folder holds, as trainers save it. Nothing here imports torch.

A folder has whole weights, a LoRA adapter that names its base, or both. `assemble` gives all three
one form: whole weights at the top, and any adapter in lora_adapter/.
"""

import atexit
import json
import re
import shutil
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from blink.errors import BlinkError

ADAPTER = "lora_adapter"
ADAPTER_CONFIG, ADAPTER_WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
SMALL_FILES = ["*.json", "*.jinja", "*.txt", "*.model"]
ADAPTER_FILES = [f"{ADAPTER}/{ADAPTER_CONFIG}", f"{ADAPTER}/{ADAPTER_WEIGHTS}"]

_LONGEST_HEADER = 100_000_000  # bytes
# base_model.model.model.language_model.layers.3.mlp.up_proj.lora_A.weight
_OF_DECODER = re.compile(r"((base_|language_|text_)?model\.)+(layers|lm_head)\.")
# Files that go together. If an adapter has one of a group, none of the group comes from its base.
_GROUPS = (
    ("chat_template.*",),
    ("*processor_config.json",),
    ("tokenizer*", "vocab.json", "merges.txt", "*_tokens.json", "special_tokens_map.json"),
    ("generation_config.json",),
)


def files(folder: Path) -> list[Path]:
    """All that decide what the model computes."""
    patterns = [*SMALL_FILES, "*.safetensors", f"*/{ADAPTER_CONFIG}", ADAPTER_FILES[1]]
    found = {file for pattern in patterns for file in folder.glob(pattern)}
    # A training run adds checkpoint-N folders beside its adapter, which change nothing.
    kept = {folder, folder / ADAPTER} if adapter_in(folder) else {file.parent for file in found}
    return sorted(file for file in found if file.parent in kept)


def weight_files(folder: Path) -> set[Path]:
    """Where the whole weights are, or would be."""
    index = folder / "model.safetensors.index.json"
    if index.exists() and not (folder / "model.safetensors").exists():
        return {folder / shard for shard in read_json(index)["weight_map"].values()}
    return {folder / "model.safetensors"}


def adapter_in(folder: Path) -> Path | None:
    """The folder of the adapter that is applied."""
    places = (folder, folder / ADAPTER)
    return next((place for place in places if (place / ADAPTER_CONFIG).exists()), None)


def base_of(folder: Path) -> tuple[str, str | None] | None:
    """The name and revision of the weights that an adapter needs, unless they are beside it."""
    adapter = adapter_in(folder)
    whole = [*folder.glob("model*.safetensors*"), *folder.glob("pytorch_model*")]
    if adapter is None or whole:
        return None
    config = read_json(adapter / ADAPTER_CONFIG)
    if not (name := config.get("base_model_name_or_path")):
        raise BlinkError(
            f"{adapter / ADAPTER_CONFIG} names no base. Set its `base_model_name_or_path` to the "
            "hub id or folder of the model that it was trained from."
        )
    if (folder / name).is_dir() and not Path(name).is_dir():
        name = str(folder / name)
    return name, config.get("revision")


def is_whole(folder: Path) -> bool:
    adapter = adapter_in(folder)
    needed = set() if base_of(folder) else {folder / "config.json", *weight_files(folder)}
    return all(
        file.exists() for file in needed | ({adapter / ADAPTER_WEIGHTS} if adapter else set())
    )


def check_adapters(name: str, folder: Path) -> None:
    """There is at most one, it is LoRA, and it lies where it is applied."""
    applied = adapter_in(folder)
    others = [folder / ADAPTER / ADAPTER_CONFIG] if applied else folder.glob(f"*/{ADAPTER_CONFIG}")
    for config in sorted(others):
        if config.exists() and config.parent != applied:
            weight = _a_weight_in(config.with_name(ADAPTER_WEIGHTS))
            raise BlinkError(
                f"{name} holds an adapter in {config.parent.name}/{weight}, which would be left "
                f"out. blink applies one adapter, beside the weights or in {ADAPTER}/. Move it "
                "there, or set `checkpoint` to the adapter's own folder."
            )
    if applied and (kind := read_json(applied / ADAPTER_CONFIG).get("peft_type")) != "LORA":
        raise BlinkError(
            f"The adapter of {name} has the `peft_type` {kind}, and blink applies LORA. Merge it "
            "into the weights with peft's `merge_and_unload`."
        )


def check_files(name: str, folder: Path) -> None:
    """Every file of weights is there, and is read."""
    adapter = adapter_in(folder)
    if adapter and not (adapter / ADAPTER_WEIGHTS).exists():
        raise BlinkError(f"{name} lacks its {ADAPTER_WEIGHTS}. Save it with save_pretrained.")
    if not base_of(folder) and not (folder / "config.json").exists():
        raise BlinkError(f"{name} has no config.json, so it is not a transformers checkpoint.")
    if not is_whole(folder):
        raise BlinkError(f"{name} lacks its .safetensors weights. Save it with save_pretrained.")
    # LLaVA's trainer keeps a tuned projector in non_lora_trainables.bin.
    patterns = ["*.safetensors", "non_lora_*"]
    patterns += [] if adapter else ["adapter_model.*", "*/adapter_model.*"]
    found = {file for pattern in patterns for file in folder.glob(pattern)}
    read = weight_files(folder) | ({adapter / ADAPTER_WEIGHTS} if adapter else set())
    for file in sorted(found - read):
        # Mistral's models hold a second copy of the same weights under that name.
        if not file.name.startswith(("consolidated", ".")):
            raise BlinkError(
                f"{name} holds {file.relative_to(folder)}{_a_weight_in(file)}, which would be left "
                "out. Merge it into the model, or move it away if it is no part of the model."
            )


def assemble(folder: Path, base: Path | None) -> Path:
    """The one form. Where that is not the folder itself it is links, which last as this process."""
    adapter = adapter_in(folder)
    if adapter is None or (adapter != folder and base is None):
        return folder
    sources = {file.name: file for file in files(base or folder) if file.parent == (base or folder)}
    for group in _GROUPS if base else ():
        if own := {file.name: file for pattern in group for file in folder.glob(pattern)}:
            sources = {n: f for n, f in sources.items() if not any(map(f.match, group))} | own
    for file in (ADAPTER_CONFIG, ADAPTER_WEIGHTS):
        sources.pop(file, None)
        sources[f"{ADAPTER}/{file}"] = adapter / file
    return _linked(frozenset((name, file.absolute()) for name, file in sources.items()))


@cache
def _linked(sources: frozenset[tuple[str, Path]]) -> Path:
    folder = Path(mkdtemp(prefix="blink-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    (folder / ADAPTER).mkdir()
    for name, file in sources:
        (folder / name).symlink_to(file)
    return folder


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (TypeError, ValueError) as error:
        raise BlinkError(f"{path} is damaged: {error}. Copy or download it again.") from error


def adapts_decoder_alone(folder: Path) -> bool:
    """Whether the folder has an adapter, all of whose weights are in the decoder's layers."""
    names = _weight_names(adapter / ADAPTER_WEIGHTS) if (adapter := adapter_in(folder)) else set()
    return bool(names) and all(map(_OF_DECODER.match, names))


def _a_weight_in(file: Path) -> str:
    """Words for a message."""
    return f", with weights such as {min(names)}" if (names := _weight_names(file)) else ""


def _weight_names(file: Path) -> set[str]:
    """A safetensors file starts with the length of its JSON header."""
    with suppress(OSError, TypeError, ValueError), file.open("rb") as stream:
        length = min(int.from_bytes(stream.read(8), "little"), _LONGEST_HEADER)
        return set(json.loads(stream.read(length))) - {"__metadata__"}
    return set()
