"""Multiple choice: which option a response picks, by its letter or by its text."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from string import ascii_uppercase

from blink.errors import BlinkError
from blink.grading import letters
from blink.grading.formulas import formula_in, is_mathematics, same_formula
from blink.grading.markup import BOX_CLOSE, plain
from blink.grading.numbers import number_in
from blink.grading.phrases import key, mentions
from blink.grading.quantities import Quantity, as_quantity, same_quantity
from blink.grading.statements import (
    LAST_STATEMENTS,
    SPAN_CHARACTERS,
    Reply,
    first_sentence,
    read,
    read_prose,
    refuses,
)

_POLARITY = {"yes": "yes", "true": "yes", "是": "yes", "no": "no", "false": "no", "否": "no"}


def letter(index: int) -> str:
    """A to Z, then AA, AB and so on."""
    return (letter(index // 26 - 1) if index >= 26 else "") + ascii_uppercase[index % 26]


def reference_index(answer: str, choices: Sequence[str]) -> int:
    """Text goes before letters, because options can themselves be letters in another order."""
    labels = [letter(index) for index in range(len(choices))]
    for wanted, names in (
        (answer, choices),
        (answer.strip().casefold(), [choice.strip().casefold() for choice in choices]),
        (answer.strip(" ().").upper(), labels),
    ):
        if wanted in names:
            return names.index(wanted)
    raise BlinkError(f"The answer {answer!r} is neither one of {list(choices)} nor its letter.")


class Options:
    """Reads responses to one question. An option is its index."""

    def __init__(self, choices: Sequence[str]) -> None:
        self.choices = choices
        self.indices = {letter(index): index for index in range(len(choices))}

    @cached_property
    def texts(self) -> list[str]:
        return [plain(choice) for choice in self.choices]

    @cached_property
    def keys(self) -> list[str]:
        return [key(text) for text in self.texts]

    @cached_property
    def numbers(self) -> list[Quantity | None]:
        return [as_quantity(text) for text in self.texts]

    @cached_property
    def formulas(self) -> list[bool]:
        return [is_mathematics(text) for text in self.texts]

    def read(self, reply: Reply) -> int | None:
        shorter = _without_lists(reply.raw, self.choices)
        return read(reply if shorter == reply.raw else Reply(shorter), self._stated, self._unstated)

    def _stated(self, statement: str) -> int | None:
        """The pick in a box, or after a cue such as "Answer:"."""
        line = statement.partition("\n")[0].strip()
        if (index := self._named(line, stated=True)) is not None:
            return index
        sentence = first_sentence(line)
        if (index := self._remaining(sentence)) is not None:
            return index
        return None if self._several(line) or refuses(line) else self._in(sentence)

    def _unstated(self, reply: Reply) -> int | None:
        """The pick in prose. The places to look are tried from the surest to the least sure."""
        sentences = reply.sentences or [""]
        endorsed = [*letters.ENDORSED.finditer(reply.text)][-LAST_STATEMENTS:]
        picks = [match["after"] or match["before"] for match in reversed(endorsed)]
        last_line = reply.text.rpartition("\n")[2].strip()[:SPAN_CHARACTERS]
        if reply.has_a_box:  # It holds no option, so only an outright pick counts.
            return self._only(
                map(self._named, picks if BOX_CLOSE in last_line else [*picks, last_line])
            )
        for text in (last_line, sentences[-1], *picks, sentences[0]):
            if (index := self._named(text)) is not None:
                return index
        if (index := self._remaining(sentences[-1])) is not None:
            return index
        if (index := self._only(map(self._named, reply.bold))) is not None:
            return index
        if (index := read_prose(reply, self._yes_or_no)) is not None:
            return index
        return read_prose(reply, self._in)

    def _remaining(self, sentence: str) -> int | None:
        """The C of "it cannot be A, so C"."""
        lead_up = letters.WHAT_REMAINS.match(sentence)
        if not lead_up or self._several(sentence):
            return None
        return self._named(sentence[lead_up.end() :])

    def _named(self, text: str, stated: bool = False) -> int | None:
        """The option that `text` is, or whose letter it starts with."""
        match = letters.LETTER.match(text)
        label = match and (match["bracketed"] or match["bare"] or match["lower"])
        if not match or not label or (index := self.indices.get(label.upper())) is None:
            return self._by_text(text)
        rest = text[match.end() :]
        stands_alone = not rest.strip(".。)\"'} ")
        has_its_text = not rest.startswith(",") and key(rest) == self.keys[index]  # "B. green"
        if stands_alone or has_its_text:
            return index
        if (whole := self._by_text(text)) is not None:  # An option such as "A dog".
            return whole
        is_a_subject = rest.startswith(" is ") and not stated  # "B is darker"
        if is_a_subject or letters.REJECTED.match(rest) or self._several(text):
            return None
        if match["bare"] and re.match(r" \w", rest):
            # "A triangle" and "I think" start with a word, and "B is left of C" with a name.
            is_word = label in "AI" and rest[1].islower() and not letters.AFTER_A_LETTER.match(rest)
            return index if stated and not is_word else None
        return index

    def _several(self, text: str) -> bool:
        """Whether it starts as "A or B" does, or as "(A) red (B) green"."""
        if not (first := letters.LETTER.match(text)):
            return False
        second = letters.SECOND_LETTER.match(text, first.end())
        if second and second[1] in self.indices:
            return True
        following = letters.NEXT_OPTION.search(text, first.end())
        return bool(following and key(text[first.end() : following.start()]) in self.keys)

    def _by_text(self, text: str) -> int | None:
        """The option that is spelt like `text`, has its value, or differs only in punctuation."""
        bare = _squeezed(text)
        same = [n for n, option in enumerate(self.texts) if bare and _squeezed(option) == bare]
        if not same and (number := as_quantity(text)):
            return self._by_value(number)
        if not same and is_mathematics(text.rstrip(". ")):
            same = [n for n, x in enumerate(self.texts) if same_formula(text, x, same_quantity)]
        elif not same and (wanted := key(text)):
            same = [n for n, x in enumerate(self.keys) if x == wanted and not self.formulas[n]]
        return self._only(same)

    def _by_value(self, number: Quantity) -> int | None:
        same = [(n, x) for n, x in enumerate(self.numbers) if x and same_quantity(number, x)]
        return self._only([n for n, x in same if x.value == number.value] or [n for n, _ in same])

    def _yes_or_no(self, sentence: str) -> int | None:
        """A leading yes or no decides, whatever follows: "Yes, there is no gap"."""
        if not (match := letters.YES_OR_NO.search(sentence)):
            return None
        return self._only(n for n, k in enumerate(self.keys) if _POLARITY.get(k) == match.lastgroup)

    def _in(self, sentence: str) -> int | None:
        """The one option that a sentence names."""
        if (index := self._yes_or_no(sentence)) is not None:
            return index
        cited = [
            self.indices.get(match[1] or match[2])
            for match in letters.IN_A_SENTENCE.finditer(sentence)
            if not letters.REJECTED.match(sentence, match.end())
        ]
        if cited:
            return self._only(cited)
        number = number_in(sentence) if any(self.numbers) else None
        if number and (index := self._by_value(number)) is not None:
            return index
        final = letters.ENDS_IN_A_LETTER.search(sentence)
        if final and not self._about_letters(final[1]):
            return self.indices.get(final[1])
        formula = formula_in(sentence) if any(self.formulas) else None
        if formula and (index := self._by_text(formula)) is not None:
            return index
        return self._mentioned(letters.SUBCLAUSE.sub("", sentence))

    def _about_letters(self, label: str) -> bool:
        """Whether a letter could be a name in another option, as A is in "(B) point A"."""
        others = (text for n, text in enumerate(self.texts) if letter(n) != label)
        return any(re.search(rf"\b{label}\b", text) for text in others)

    def _mentioned(self, sentence: str) -> int | None:
        named = {
            index: self.keys[index]
            for index, text in enumerate(self.texts)
            if len(self.keys[index]) > 1
            and self.keys[index] not in _POLARITY
            and not self.numbers[index]
            and not self.formulas[index]
            and any(not after.startswith(" or ") for _, after in mentions(sentence, text))
        }
        # "dark red" holds "red", and does not name it.
        inside = {a for a in named.values() for b in named.values() if a != b and a in b}
        return self._only(index for index, name in named.items() if name not in inside)

    def _only(self, indices: Iterable[int | None]) -> int | None:
        """The option that all of them mean. An option that is listed twice is one option."""
        distinct = {self.choices.index(self.choices[n]) for n in indices if n is not None}
        return distinct.pop() if len(distinct) == 1 else None


def _squeezed(text: str) -> str:
    return text.replace(" ", "").rstrip(".")


def _without_lists(text: str, choices: Sequence[str]) -> str:
    """Going through the options in order, a line each, picks none but the one it praises."""
    lines = list(letters.LISTED.finditer(text))
    kept, end, in_list = [], 0, False
    names, own_text = [line[1] for line in lines], dict(zip(ascii_uppercase, choices, strict=False))
    for place, (name, line) in enumerate(zip(names, lines, strict=True)):
        goes_on = in_list and ord(name) == ord(names[place - 1]) + 1
        in_list = goes_on or names[place : place + 2] == ["A", "B"]
        remark = line[0].replace(own_text.get(name, ""), "", 1)
        if in_list and not letters.PRAISED.search(remark):
            kept.append(text[end : line.start()])
            end = line.end()
    return "".join(kept) + text[end:]
