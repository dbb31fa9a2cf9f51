"""One turn that is put to a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from blink.data.question import Question
from blink.files import digest
from blink.generation.draft import Draft
from blink.generation.looks import with_looks
from blink.generation.response import Response
from blink.generation.settings import GenerationSettings
from blink.models.chat import Chat, Picture, Prompt, Unusable


@dataclass(frozen=True, eq=False)
class Request:
    id: str
    """With `generation.seed`, it seeds the sampling."""
    texts: Sequence[str]
    """The turn is texts[0], pictures[0], texts[1], …, texts[-1]."""
    pictures: Sequence[Picture]
    system: str | None = None
    """It takes the place of `generation.system_prompt`."""
    watch: Callable[[Draft | Unusable], None] | None = None
    """Told at once of a refusal, and else of the draft as it begins and whenever it grows."""

    @classmethod
    def of(cls, question: Question, id: str | None = None) -> Self:
        """Without an `id`, the same question gets the same response."""
        named = id or digest({"texts": question.texts, "pictures": question.picture_keys})
        pictures = list(map(Picture, question.picture_keys, question.pictures, strict=True))
        return cls(named, question.texts, pictures, question.system)

    def prompt(self, chat: Chat, settings: GenerationSettings, *, lead: bool = True) -> Prompt:
        """`lead` starts a prompted model's reply with its opener."""
        system = self.system or settings.system_prompt
        return chat.prompt(self.texts, self.pictures, system, lead=lead)

    def prompt_of(self, response: Response, chat: Chat, settings: GenerationSettings) -> Prompt:
        """As the model had it for that response, with any pictures that came again within it."""
        prompt = self.prompt(chat, settings, lead=response.cue is not None)
        return with_looks(prompt, chat, response.token_ids.tolist(), response.cue)
