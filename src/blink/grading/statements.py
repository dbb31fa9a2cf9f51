"""Where a response gives its answer. Nothing here knows the reference or the kind of answer."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from blink.grading.markup import BOX_CLOSE, BOX_OPEN, plain

T = TypeVar("T")

SPAN_CHARACTERS = 400
"""How far an answer may run. With LAST_STATEMENTS, it bounds the work on a looping response."""
LAST_STATEMENTS = 16

_ASIDE = (
    r"(?:,? (?:to|for|from|among|of|based|given|that|in|here|as|which|closest)\b[^.\n:]{0,80}?)?"
)
_IS = (
    r"(?: (?:therefore|thus|then|actually))?"
    r" (?:is|are|(?:would|should|must|will|appears to|seems to) be)\b"
    r"(?! (?:based|shown|found|supported|derived|obtained|determined|visible|written)\b) ?:?"
)
_CUE = re.compile(
    rf"{BOX_OPEN}(?P<box>[^{BOX_OPEN}{BOX_CLOSE}]*+){BOX_CLOSE}"
    rf"|\b(?:answer{_ASIDE}{_IS}|ans(?:wer)?\"? ?(?:[:=]|- )"
    rf"|(?:correct|right|best|final) (?:answer|option|choice|letter)s?(?: letter| choice)?"
    rf"(?:{_ASIDE}{_IS}| ?:)"
    r"|final(?: value| result)?(?: ?:| is\b)"
    # A change of mind: "No wait, it's C."
    r"|(?:wait|actually|correction|sorry|i mean)[,:.!]? (?:(?:no|actually),? )?"
    r"(?:it(?:'s| is| should be| must be) (?=.{1,14}$)|(?=\S{1,8}$)))"
    r"|^ ?(?:final |correct )?answer(?= ?$| \S{1,8}$)"
    r"|答案(?:应该|应|就)?(?:[是为為選选]:?|:|】)|正确的?选项(?:[是为]:?|:)|(?:故|所以|因此|应),?选择?:?",
    re.I | re.M,
)
_NOT_ASSERTED = re.compile(
    r"\b(?:if|whether|unless|wrong|incorrect|previous|earlier|initial)(?: the| my)? $", re.I
)
_CONDITIONAL = re.compile(r"\b(?:if|unless|otherwise|had)\b[^.\n]*$", re.I)
_NOT_THIS_BUT = re.compile(r"^not [^\n.]{1,30}?(?:,? but(?: rather)?|[,;] it(?:'s| is)) ")
_HEDGE = re.compile(r"(?:either )?(?:option )?\S{1,20} or ", re.I)
_REFUSAL = re.compile(
    r"\b(?:can ?not|can't|unable to|impossible to|not possible to|not able to|no way to) (?:be )?"
    r"(?:tell|know|determine|answer|say|see|read|provide|help|identif|calculate)"
    r"|\b(?:do not|don't) know|\b(?:no|not enough|insufficient) (?:information|answer|image)"
    r"|\bnone of (?:the|these) (?:\w+ )?(?:options|choices|above|answers)"
    r"|\bnot (?:sure|among|listed|one of|in the (?:options|choices))|无法(?:确定|判断|回答)",
    re.I,
)
_SENTENCE_END = re.compile(r"(?<=[.!?]) (?=[A-Z])(?<![ (\n][A-Za-z]\. )(?<!^[A-Z]\. )|(?<=。)|\n")
_STEP_NUMBER = re.compile(r"^ ?\d\d?[.)] ", re.M)
_CHATTER = re.compile(
    r"sure[,.!]|i hope|hope this|(?:please )?let me know|note(?::| that)|.*\?$"
    r"|\|.*\||[^|=]* \| [^=]*$|[^\w°√∞]*$",
    re.I,
)
_CONCLUSION = re.compile(
    r"\W*(?:(?:therefore|thus|so|hence|in conclusion|conclusion|in total|overall|finally)\b"
    r"|所以|因此|故|综上)|∴",
    re.I,
)
_WORKINGS = re.compile(
    r"(?:to|let|first|step|looking|we|i|given|the (?:image|picture|figure) (?:shows|is))\b", re.I
)
_BOLD = re.compile(r"\*\*([^*\n]{1,200})\*\*(?!:)")


@dataclass(frozen=True)
class Response:
    """The part of a response that is graded: what follows its reasoning."""

    raw: str

    @cached_property
    def text(self) -> str:
        return plain(self.raw)

    @cached_property
    def sentences(self) -> list[str]:
        """Without greetings, offers of help, tables and the numbers of steps."""
        text, steps = _STEP_NUMBER.subn("", self.text)
        parts = _SENTENCE_END.split(re.sub(r" is:\s+", " is: ", text if steps > 1 else self.text))
        # A sentence that runs past the span is a loop. Cutting it could cut a number in two.
        kept = (part.strip() for part in parts if len(part) <= 2 * SPAN_CHARACTERS)
        return [part for part in kept if not _CHATTER.match(part)]

    @cached_property
    def bold(self) -> list[str]:
        """The emphasised phrases that are not headings."""
        phrases = _BOLD.findall(self.raw)[-LAST_STATEMENTS:]
        return [plain(phrase) for phrase in phrases if not phrase.endswith(":")]

    @cached_property
    def inferences(self) -> list[str]:
        """The closing sentences that start with "therefore" or the like, the last first."""
        return list(filter(_CONCLUSION.match, self.sentences[:-4:-1]))

    def statements(self) -> Iterator[str]:
        """What each box holds, and the paragraph that follows each answer cue, the last first."""
        for cue in reversed([*_CUE.finditer(self.text)][-LAST_STATEMENTS:]):
            if cue["box"] is not None:
                yield cue["box"].strip()[:SPAN_CHARACTERS]
                continue
            before = self.text[max(0, cue.start() - 120) : cue.start()]
            if _NOT_ASSERTED.search(before) or ("would" in cue[0] and _CONDITIONAL.search(before)):
                continue
            yield _NOT_THIS_BUT.sub("", self.paragraph(cue.end()))

    def paragraph(self, start: int) -> str:
        """From `start` to the next blank line that does not follow a colon."""
        text = self.text[start : start + SPAN_CHARACTERS].lstrip(": \n")
        text = re.split(r"\n ?\n", re.sub(r":\s+", ": ", text), maxsplit=1)[0]
        return text.replace(BOX_OPEN, "").replace(BOX_CLOSE, "").strip()

    def conclusions(self) -> list[str]:
        """The sentences in which prose gives its answer, the likeliest first.

        Prose either works towards its answer, or gives it first and then explains.
        """
        if not self.sentences:
            return []
        ends = [self.sentences[0], self.sentences[-1]]
        if _WORKINGS.match(ends[0]):
            ends.reverse()
        return [*self.inferences, *ends]


def refuses(text: str) -> bool:
    return bool(_REFUSAL.search(first_sentence(text)))


def first_sentence(text: str) -> str:
    return _SENTENCE_END.split(text, maxsplit=1)[0].strip()


def read(
    response: Response,
    stated: Callable[[str], T | None],
    unstated: Callable[[Response], T | None],
) -> T | None:
    """The last answer that is stated as such; failing that, the one that the prose gives.

    A refusal or an "A or B" takes back what came before. Prose never outvotes a box.
    """
    for statement in response.statements():
        if (answer := stated(statement)) is not None:
            return answer
        if refuses(statement) or _HEDGE.match(statement):
            return None
    return None if BOX_CLOSE in response.text else unstated(response)


def read_prose(response: Response, reader: Callable[[str], T | None]) -> T | None:
    """What `reader` finds in the likeliest concluding sentence that holds anything."""
    for sentence in response.conclusions():
        if refuses(sentence):
            return None
        if (answer := reader(sentence)) is not None:
            return answer
    return None
