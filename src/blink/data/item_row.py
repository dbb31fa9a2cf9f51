"""One row of a file as an item, with every problem that shows without opening a picture."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from blink.data import answers, fields, rollouts
from blink.data.columns import ANSWERS, RESPONSES, VERDICTS, Columns
from blink.data.images import Embedded, Encoded, Location, as_images, content
from blink.data.items import Item, Problem
from blink.data.messages import Exchange, as_prompt, first_exchange
from blink.data.prompts import ANSWER_TYPES, number_marks, wording
from blink.data.rollouts import Rollout
from blink.data.rows import FileRow
from blink.data.settings import PromptSettings
from blink.errors import BlinkError
from blink.files import digest

_TEMPLATES = PromptSettings()
_NO_EXCHANGE = Exchange(None, None, None, [], False)


class ItemRow:
    def __init__(self, row: FileRow, columns: Columns, folder: Path) -> None:
        self.number, self.separator, self.folder = row.number, row.separator, folder
        self.layout, self.cells = columns.lay_out(row.fields)
        self.problems: list[Problem] = []
        self.written_answers: tuple[str, ...] = ()

    def take[T](self, field: str, parse: Callable[[Any], T | None]) -> T | None:
        if not self.layout.has(field):
            return None
        return self._attempt(field, lambda: parse(self.layout.value(field, self.cells)))

    def _attempt[T](self, field: str, work: Callable[[], T]) -> T | None:
        try:
            return work()
        except BlinkError as error:
            self.problems.append(Problem(self.number, field, str(error)))
            return None

    def _require(self, field: str, value: Any, *sources: str) -> None:
        """A value is missing, unless a problem with one of its sources already says why."""
        if not value and not any(problem.field in (field, *sources) for problem in self.problems):
            self.problems.append(Problem(self.number, field, "It is missing or empty."))

    @cached_property
    def exchange(self) -> Exchange:
        return (
            self.take("prompt", as_prompt)
            or self.take("conversation", first_exchange)
            or _NO_EXCHANGE
        )

    @cached_property
    def images(self) -> list[Path | bytes | Encoded]:
        def parse(value: Any) -> list[Path | bytes | Encoded]:
            return as_images(value, self.folder)

        return (
            self.take("images", parse)
            or self._attempt("images", lambda: parse(self.exchange.pictures))
            or []
        )

    @cached_property
    def name(self) -> str:
        return self.take("id", fields.as_id) or ""

    @cached_property
    def locations(self) -> tuple[Location, ...]:
        # Digesting every picture is slow, and is needed only where rows are told apart by it.
        needs_keys = not self.name or self.layout.has(*RESPONSES, "conversation")
        return tuple(
            image
            if isinstance(image, Path)
            else Embedded(self.number, place, digest(content(image)) if needs_keys else None)
            for place, image in enumerate(self.images)
        )

    @property
    def index(self) -> str | None:
        """The row's name to VLMEvalKit."""
        return str(self.cells["index"]) if "index" in self.cells else None

    @property
    def borrows_from(self) -> str | None:
        """VLMEvalKit stores a picture once, and in its place other rows hold that row's index."""
        only = self.images[0] if self.index and len(self.images) == 1 else None
        return only.name if isinstance(only, Path) and not only.is_file() else None

    def item(self) -> Item:
        """Its id is empty if the row gives none."""
        brought = self._rollouts()
        # A conversation's reply is the reference answer, unless the row judges it as a rollout.
        is_exact = self.layout.has("prompt") or (self.layout.has("conversation") and bool(brought))
        prompt = self.exchange.user if is_exact else None
        question = self.take("question", fields.as_given_text)
        if not is_exact:
            question = question or fields.as_text(self.exchange.user)
        self._require("question", question or prompt, "prompt", "conversation")
        self._require("images", self.locations, "prompt", "conversation")

        choices, lettered = self.take("choices", fields.read_choices) or ((), False)
        precision = self.take("precision", fields.as_precision)
        answer_type = (self.take("answer_type", fields.as_text) or "").lower()
        right = self._answers(choices, lettered, precision, answer_type == "list", brought)
        shown = self._attempt("question", lambda: self._shown(question, choices, is_exact))
        question, *options = shown or ["", *choices]
        renamed = dict(zip(choices, options, strict=True))

        item = Item(
            id=self.name,
            images=self.locations,
            question=question,
            answers=tuple(renamed.get(answer, answer) for answer in right),
            choices=tuple(options),
            precision=precision,
            answer_type=answer_type if answer_type in ANSWER_TYPES else None,
            category=self.take("category", fields.as_text),
            group=self.take("group", fields.as_text),
            boxes=self.take("boxes", fields.as_boxes) or (),
            prompt=prompt,
            system=self.exchange.system or self.take("system", fields.as_exact_text),
            rollouts=brought,
            row=self.number,
        )
        if self.locations and shown:
            field = "prompt" if is_exact else "question"
            turn = self._attempt(field, lambda: item.turn(_TEMPLATES))
            if turn and not question:
                return replace(item, question=wording(turn))
        return item

    def _shown(self, question: str | None, choices: tuple[str, ...], is_exact: bool) -> list[str]:
        """The question with its hint, and the options, all with numbered picture marks."""
        texts = [question or "", *choices]
        if not self.locations:
            return texts
        if is_exact:  # only people will read them
            with suppress(BlinkError):
                return number_marks(texts, len(self.locations))
            return texts
        question, *options = number_marks(texts, len(self.locations))
        hint = self.take("hint", fields.as_text)
        return [f"{hint}\n{question}" if hint and hint != "nan" else question, *options]

    def _answers(
        self,
        choices: tuple[str, ...],
        lettered: bool,
        precision: int | None,
        is_list: bool,
        brought: tuple[Rollout, ...],
    ) -> tuple[str, ...]:
        field = next((field for field in ANSWERS if self.layout.has(field)), "answer")
        is_vlmevalkit = bool(self.index) and "a" in self.layout.fields.get("choices", ())
        letter_first = lettered or is_vlmevalkit or field == "answer_letter"

        def parse(value: Any) -> tuple[str, ...]:
            if field == "answer_index":
                return answers.by_index(value, choices)
            if isinstance(value, str) and value in choices:  # even "#N/A" can be an option
                written: tuple[str, ...] = (value,)
            else:
                value = answers.listed_answers(value) if field == "answers" else value
                written = answers.as_answers(value, is_list=is_list, in_sheet=bool(self.separator))
            self.written_answers = written
            if choices:
                return tuple(
                    answers.option_of(a, choices, letter_first=letter_first) for a in written
                )
            for answer in written if self.separator else ():
                answers.refuse_decimal_comma(answer, str(self.separator), precision)
            return written

        if self.layout.has(field) or brought:
            right = self.take(field, parse)
        else:
            right = self._attempt(field, lambda: parse(self.exchange.assistant))
        judged = brought and all(r.correct is not None or r.reward is not None for r in brought)
        self._require(field, right or judged, "conversation", *RESPONSES, *VERDICTS)
        return right or ()

    def _rollouts(self) -> tuple[Rollout, ...]:
        lists: dict[str, list[Any]] = {
            "token_ids": self.take("token_ids", rollouts.as_token_ids) or [],
            "correct": self.take("correct", rollouts.as_verdicts) or [],
            "reward": self.take("reward", rollouts.as_rewards) or [],
        }
        plural = (self.layout.column("response") or "").endswith("s")
        several = plural or any(len(values) > 1 for values in lists.values())
        texts = self.take("response", lambda value: rollouts.as_responses(value, several)) or []
        if self.layout.has(*VERDICTS) and not self.layout.has(*RESPONSES):
            texts = [self.exchange.assistant] if self.exchange.assistant else []
        count = len(texts or lists["token_ids"])
        for field, values in lists.items():
            if count and len(values) not in (0, count):
                message = f"It has {len(values)} values for {count} responses."
                self.problems.append(Problem(self.number, field, message))
        entries = zip_longest(texts, *lists.values())
        return tuple(Rollout(self.number, *entry) for entry in islice(entries, count))
