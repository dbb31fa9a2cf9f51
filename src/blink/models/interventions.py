"""The settings of the two interventions that make a model look more, each with its placebo."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator

from blink.settings import Settings

PICTURES = "{pictures}"
LARGEST_BOOST = 20


class BoostSettings(Settings):
    by: Annotated[float, Field(ge=0, le=LARGEST_BOOST)] | Literal["hold"]
    """What is added to the logits of the image's keys. `hold` adds enough to keep V as it began."""
    layers: list[NonNegativeInt] | None = Field(default=None, min_length=1)
    """Left out, every layer that can see the picture at any distance."""
    window: int = Field(default=16, ge=1, le=256)
    """`hold`: V over the latest this many tokens is kept up to V over the first this many."""
    placebo: bool = False
    """Boost the end of the prompt's text instead: as many tokens as the image has, or all."""


class LookAgainSettings(Settings):
    at: list[PositiveInt | Literal["answer"]] = Field(
        default=["answer"], min_length=1, max_length=16
    )
    """After how many tokens of reasoning the pictures come again. `answer` is at its end."""
    text: str = f"\nLet me look again. {PICTURES}\n"
    """What is put into the reply there. {prompt} repeats the user's text."""
    placebo: bool = False
    """Show grey pictures of the same sizes instead."""

    @field_validator("text")
    @classmethod
    def _places_the_pictures(cls, text: str) -> str:
        if text.count(PICTURES) != 1 or text.endswith(PICTURES):
            raise ValueError(f"it must hold {PICTURES} once, with at least a line break after it")
        return text
