"""An item, and a data set's items with all that was found wrong with them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from blink.data.fields import Box
from blink.data.images import Location
from blink.data.prompts import Turn, build_prompt, exact_prompt
from blink.data.rollouts import Rollout
from blink.data.settings import PromptSettings


@dataclass(frozen=True)
class Item:
    id: str
    images: tuple[Location, ...]
    question: str
    answers: tuple[str, ...]
    """Any of them is right. With choices, they are options' texts."""
    choices: tuple[str, ...] = ()
    precision: int | None = None
    answer_type: str | None = None
    category: str | None = None
    group: str | None = None
    boxes: tuple[Box, ...] = ()
    """In pixels of the upright image."""
    prompt: str | None = None
    """The user's exact turn, which takes the place of the question and the templates."""
    system: str | None = None
    rollouts: tuple[Rollout, ...] = field(default=(), hash=False)
    row: int = field(default=0, compare=False)

    def turn(self, templates: PromptSettings) -> Turn:
        pictures = len(self.images)
        if self.prompt is not None:
            return exact_prompt(self.prompt, pictures)
        return build_prompt(
            self.question, pictures, self.choices, self.precision, templates, self.answer_type
        )

    def asked(self) -> list[Any]:
        """All that decides its prompt, but for the pictures."""
        if self.prompt is not None:
            return [self.system, self.prompt]
        return [self.system, self.question, self.choices, self.precision, self.answer_type]

    def described(self) -> dict[str, Any]:
        """All but its id, pictures and rollouts."""
        apart = ("id", "images", "rollouts", "row")
        return {name: value for name, value in vars(self).items() if name not in apart}

    def response_ids(self, responses: int) -> list[str]:
        """One for each response that it brings, or else for each of `responses` to sample."""
        count = len(self.rollouts) or responses
        return [self.id, *(f"{self.id}#{number}" for number in range(2, count + 1))]


class Problem(NamedTuple):
    row: int
    """0 for the file as a whole."""
    field: str
    message: str


@dataclass
class ItemList:
    """What was understood of a data set. An item with a problem has a gap in that field."""

    items: list[Item] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
