"""The base of every section of the configuration."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from blink.errors import BlinkError


class Settings(BaseModel):
    """Immutable, and strict about unknown keys. A field's docstring goes into the schema."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def merge(base: Any, overlay: Any) -> Any:
    """As Snakemake merges, except that a data set's `path` or `hub` replaces its `source`."""
    if not (isinstance(base, Mapping) and isinstance(overlay, Mapping)):
        return overlay
    own = (overlay.get("path") or overlay.get("hub")) and "source" in base
    replaced = ("source", "local", "variant") if own else ()
    kept = {name: value for name, value in base.items() if name not in replaced}
    return kept | {name: merge(base.get(name), value) for name, value in overlay.items()}


def divide(values: Mapping[str, Any], *sections: type[Settings]) -> list[Any]:
    """Keyword arguments, each checked by the section that has its key."""
    keys = [key for section in sections for key in section.model_fields]
    if unknown := values.keys() - set(keys):
        raise BlinkError(f"{min(unknown)}: {unknown_key(min(unknown), keys)}")
    try:
        return [
            section(**{key: value for key, value in values.items() if key in section.model_fields})
            for section in sections
        ]
    except ValidationError as error:
        raise BlinkError(first_problem(error)) from None


def unknown_key(key: str, keys: Sequence[str]) -> str:
    close = get_close_matches(key, keys, n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"the keys are {', '.join(keys)}"
    return f"unknown key; {hint}"


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    place, message = ".".join(map(str, problem["loc"])), problem["msg"]
    return f"{place}{place and ': '}{message.removeprefix('Value error, ')}"
