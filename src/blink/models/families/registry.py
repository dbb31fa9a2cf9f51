"""Which family a model has, if any."""

import runpy
from inspect import isabstract
from pathlib import Path
from typing import Any

from blink.errors import BlinkError
from blink.models.families.family import Family
from blink.models.families.gemma import Gemma3, Gemma4
from blink.models.families.idefics3 import Idefics3
from blink.models.families.internvl import InternVL
from blink.models.families.llava_onevision import LlavaOneVision
from blink.models.families.qwen import Glm, Qwen
from blink.models.settings import ModelSettings

FAMILIES: dict[str, type[Family]] = {
    "gemma3": Gemma3,
    "gemma4": Gemma4,
    "glm46v": Glm,
    "glm4v": Glm,
    "glm4v_moe": Glm,
    "idefics3": Idefics3,
    "internvl": InternVL,
    "llava_onevision": LlavaOneVision,
    "qwen2_5_vl": Qwen,
    "qwen3_5": Qwen,
    "qwen3_5_moe": Qwen,
    "qwen3_vl": Qwen,
    "qwen3_vl_moe": Qwen,
    "smolvlm": Idefics3,
}
"""By the `model_type` in config.json."""


def register_family(model_type: str, family: type[Family]) -> None:
    """In this process. A study's jobs are other processes: they take the `family` setting."""
    if not _is_family(family):
        raise BlinkError(f"{family!r} is not a subclass of blink.Family that defines `rects`.")
    FAMILIES[model_type] = family


def family_of(processor: Any, config: Any, settings: ModelSettings) -> Family | None:
    """None means no geometry: every measure but heat maps and boxes."""
    if settings.family is None:
        family = FAMILIES.get(config.model_type)
    elif settings.family.endswith(".py"):
        family = _defined_in(Path(settings.family))
    elif not (family := FAMILIES.get(settings.family)):
        raise BlinkError(
            f"`family: {settings.family}` is neither a .py file nor one of {', '.join(FAMILIES)}."
        )
    return family(processor, config) if family else None


def _defined_in(file: Path) -> type[Family]:
    try:
        names = runpy.run_path(str(file), run_name=file.name)
    except Exception as error:  # A user's file may raise anything.
        raise BlinkError(f"The family in {file} cannot be loaded: {error!r}") from error
    found = {kind for kind in names.values() if _is_family(kind) and kind.__module__ == file.name}
    if len(found) != 1:
        raise BlinkError(
            f"{file} must define one subclass of blink.Family with `rects`, and has {len(found)}."
        )
    return found.pop()


def _is_family(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, Family) and not isabstract(value)
