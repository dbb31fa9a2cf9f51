"""An entry under `models`: weights, with any prompts or sampling of its own."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import NonNegativeInt

from blink.data.settings import PromptSettings
from blink.errors import BlinkError
from blink.generation.settings import GenerationSettings
from blink.models.settings import ModelSettings
from blink.settings import merge


class ModelEntry(ModelSettings):
    extends: str | None = None
    """Another entry, whose settings this one takes unless it gives its own."""
    step: NonNegativeInt | None = None
    """The training step of these weights. Entries with one make a training curve."""
    prompts: dict[str, Any] = {}  # noqa: RUF012
    """What differs from the study's `prompts`."""
    generation: dict[str, Any] = {}  # noqa: RUF012
    """What differs from the study's `generation`."""


@dataclass(frozen=True)
class Condition:
    """All that one entry is run with."""

    model: ModelSettings
    generation: GenerationSettings
    prompts: PromptSettings

    @classmethod
    def of(
        cls, entry: ModelEntry, generation: GenerationSettings, prompts: PromptSettings
    ) -> Condition:
        return cls(
            ModelSettings(**entry.model_dump(include=set(ModelSettings.model_fields))),
            GenerationSettings(**merge(generation.model_dump(), entry.generation)),
            PromptSettings(**merge(prompts.model_dump(), entry.prompts)),
        )

    @property
    def asking(self) -> tuple[PromptSettings, int]:
        """What its sample of a data set depends on."""
        return self.prompts, self.generation.responses

    def with_weights_of(self, other: Condition) -> Condition:
        """This condition's words, as the other's model would read them."""
        script = (
            "reasoning",
            "reasoning_tags",
            "opener",
            "cue",
            "reasoning_tokens",
            "answer_tokens",
        )
        model = other.model.model_copy(update={name: getattr(self.model, name) for name in script})
        return Condition(model, self.generation, self.prompts)


def inherit(entries: Mapping[str, Any]) -> dict[str, Any]:
    """The catalogue as written, with what each entry `extends` filled in."""

    def whole(name: str, heirs: list[str]) -> Any:
        entry = entries[name]
        if not isinstance(entry, Mapping) or (parent := entry.get("extends")) is None:
            return entry
        if (parent := str(parent)) not in entries:
            known = ", ".join(entries)
            raise BlinkError(f"models.{name}.extends: unknown name {parent!r}; there are {known}")
        if parent in heirs:
            raise BlinkError(f"models.{name}.extends: {' → '.join([*heirs, parent])} is a circle")
        if not isinstance(inherited := whole(parent, [*heirs, parent]), Mapping):
            return entry
        # A step and a revision belong to particular weights.
        own = {"step", "revision"} if "checkpoint" in entry else {"step"}
        kept = {key: value for key, value in inherited.items() if key not in own}
        return merge(kept, {**entry, "extends": parent})

    entries = {str(name): entry for name, entry in entries.items()}
    return {name: whole(name, [name]) for name in entries}
