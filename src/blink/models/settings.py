"""One entry of the `models` catalogue."""

from typing import Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from blink.errors import BlinkError
from blink.models.interventions import BoostSettings, LookAgainSettings
from blink.reasoning import checked
from blink.settings import Settings

LONGEST_CONTEXT = 131_072
# What well-known tokenizers put in place of a picture. A model's own are checked when it loads.
_PLACEHOLDERS = (
    *("<image>", "<|image|>", "<|image_pad|>", "<image_soft_token>", "<IMG_CONTEXT>", "[IMG]"),
    *("<video>", "<|video|>", "<|video_pad|>"),
)


class ModelSettings(Settings):
    checkpoint: str = Field(min_length=1)
    """A Hugging Face hub id, or a folder. It may be a LoRA adapter."""
    revision: str | None = None
    """A hub branch, tag or commit. The commit it names is recorded and kept."""
    reasoning: Literal["native", "prompted"] = "native"
    """`native` if the model writes </think> itself; `prompted` if it must be led to think aloud."""
    reasoning_tags: tuple[str, str] | None = None
    """The marks that open and close the reasoning. Left out, the common ones are recognised."""
    layers: list[NonNegativeInt] | None = Field(default=None, min_length=1)
    """The grounding layers, counted from 0. Left out, they are calibrated."""
    max_image_tokens: PositiveInt | None = None
    """Each picture is scaled down to this many visual tokens. Left out, the checkpoint decides."""
    family: str | None = None
    """Geometry that blink lacks: a .py file with a blink.Family, or a model type that is alike."""
    context_length: int = Field(default=32_768, ge=16, le=LONGEST_CONTEXT)
    """The most tokens of prompt and response together, unless the checkpoint allows fewer."""
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """`auto` is bfloat16 on a GPU that has it, float16 on an older one, and float32 on a CPU."""
    device: Literal["auto", "cuda", "mps", "cpu"] = "auto"
    """`auto` takes a GPU if there is one. `cuda` and `mps` (Apple's) refuse to run without."""
    devices: PositiveInt = 1
    """How many GPUs to spread the weights over."""
    gpu_memory: PositiveFloat | None = None
    """The GiB that the model needs, over all its GPUs. Less is refused before any download."""
    opener: str = "The image shows"
    """Prompted reasoning: the words that the reply is made to start with."""
    cue: str = Field(default="\nAnswer:", min_length=1)
    """Prompted reasoning: the words forced before the answer. {prompt} repeats the user's text."""
    reasoning_tokens: PositiveInt = 256
    """Prompted reasoning: the budget after which the cue is forced."""
    answer_tokens: PositiveInt = 64
    """Prompted reasoning: the answer ends with its line. Reaching this first is `max_tokens`."""
    boost: BoostSettings | None = None
    """An intervention: raise the attention on the image while the model writes."""
    look_again: LookAgainSettings | None = None
    """An intervention: show the pictures again within the reply."""

    @field_validator("layers")
    @classmethod
    def _as_a_set(cls, layers: list[int] | None) -> list[int] | None:
        return sorted(set(layers)) if layers else layers

    @field_validator("reasoning_tags")
    @classmethod
    def _two_marks(cls, tags: tuple[str, str] | None) -> tuple[str, str] | None:
        try:
            return tags and checked(tags)
        except BlinkError as error:
            raise ValueError(str(error)) from None

    @field_validator("opener", "cue")
    @classmethod
    def _without_pictures(cls, text: str) -> str:
        for token in _PLACEHOLDERS:
            if token in text:
                raise ValueError(f"{token} stands for a picture, and a reply cannot hold one")
        return text

    @model_validator(mode="after")
    def _one_intervention(self) -> Self:
        if self.boost and self.look_again:
            raise ValueError("give `boost` or `look_again`, and not both")
        if self.look_again:
            self._without_pictures(self.look_again.text)
        return self

    def without_intervention(self) -> Self:
        return self.model_copy(update={"boost": None, "look_again": None})

    def forward_settings(self) -> dict[str, Any]:
        """The settings that, with the weights, decide what a forward pass computes."""
        used = {"max_image_tokens", "context_length", "dtype"}
        used |= {"boost"} if self.boost else set()
        used |= {"look_again", "reasoning", "reasoning_tags"} if self.look_again else set()
        return self.model_dump(include=used, mode="json")

    def response_settings(self) -> dict[str, Any]:
        """Those, and the ones that shape a response."""
        script = {"opener", "cue", "reasoning_tokens", "answer_tokens"}
        used = {"reasoning", *(script if self.reasoning == "prompted" else ())}
        return self.forward_settings() | self.model_dump(include=used)
