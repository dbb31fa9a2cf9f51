"""Where a response gives its answer. Nothing here knows the reference or the kind of answer."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from blink.grading.containers import unpacked
from blink.grading.markup import BOX_CLOSE, BOX_OPEN, plain, unboxed

SPAN_CHARACTERS = 400
"""How far an answer may run. With LAST_STATEMENTS, it bounds the work on a looping response."""
LAST_STATEMENTS = 16

# What may stand between "answer" and "is": " to the question".
_QUALIFIER = (
    r"(?:,? (?:to|for|from|among|of|based|given|that|in|here|as|which|closest)\b[^.\n:]{0,80}?)?"
)
# " is", " must be:", but not " is shown".
_IS = (
    r"(?: (?:therefore|thus|then|actually))?"
    r" (?:is|are|(?:would|should|must|will|appears to|seems to) be)\b"
    r"(?! (?:based|shown|found|supported|derived|obtained|determined|visible|written)\b) ?:?"
)
_CUE = re.compile(
    rf"{BOX_OPEN}(?P<box>[^{BOX_OPEN}{BOX_CLOSE}]*+){BOX_CLOSE}"
    # "The answer is", "Ans:"
    rf"|\b(?:answer{_QUALIFIER}{_IS}|ans(?:wer)?\"? ?(?:[:=]|- )"
    # "The correct option is", "Best choice:"
    rf"|(?:correct|right|best|final) (?:answer|option|choice|letter)s?(?: letter| choice)?"
    rf"(?:{_QUALIFIER}{_IS}| ?:)"
    r"|final(?: value| result)?(?: ?:| is\b)"
    # A change of mind: "No wait, it's C."
    r"|(?:wait|actually|correction|sorry|i mean)[,:.!]? (?:(?:no|actually),? )?"
    r"(?:it(?:'s| is| should be| must be) (?=.{1,14}$)|(?=\S{1,8}$)))"
    # A heading or a label: "Final answer", "Answer C", "[Answer]", "Output:"
    r"|^ ?(?:final |correct )?answer(?= ?$| \S{1,8}$)|\[(?:final )?answer\]|^ ?output:"
    r"|答案(?:应该|应|就)?(?:[是为為選选]:?|:|】)|正确的?选项(?:[是为]:?|:)|(?:故|所以|因此|应),?选择?:?",
    re.I | re.M,
)
# The box of an instruction that is restated: "\boxed{}", "\boxed{your answer here}".
_PLACEHOLDER = re.compile(
    rf"{BOX_OPEN}[ .…<\[]*+(?:(?:your |the |final )*+answer(?: here)?|\\[lc]?dots)?"
    rf"[ >\]]*+{BOX_CLOSE}",
    re.I,
)
_OR = re.compile(r"\b(?:or|maybe|possibly|perhaps|could|might)\b|或")
# Between two boxes that are one answer: ", ", " or x = ", " (b) ", " and the height is ".
_TOGETHER = re.compile(
    r"[\s,;&、]*+(?:\((?-i:[b-e2-5]|i{2,3})\) ?)?(?:\w{1,3} ?= ?)?"
    r"|(?!.*\b(?:so|thus|therefore|hence|but|wait|actually|answer|option|not|rather)\b)"
    rf"[^.\n]{{0,20}}?(?:\band\b|和|{_OR.pattern})[^.\n]{{0,30}}",
    re.I,
)
# A second guess beside a box: the " or 6" of "\boxed{5} or 6."
_OR_AFTER = re.compile(r",? \(?or (?:maybe |possibly |perhaps )?(\S{1,12}?)\)?\.?(?=\n|$| [A-Z])")
_OR_BEFORE = re.compile(r"(?<!\S)(-?[\d./]+|\(?[A-Z]\)?),? or $")
# Before a cue that gives no answer: "whether the ", "my previous ", "the second-".
_NOT_ASSERTED = re.compile(
    r"\b(?:(?:if|whether|unless|wrong|incorrect|previous|earlier|initial)(?: the| my)? "
    r"|(?:second|next)-)$",
    re.I,
)
# After a cue, a guess that is dropped: " A? No, …"
_DOUBTED = re.compile(r"\S{1,12}\? (?:No|But|Hm+|Wait)\b")
_DENIED_BOX = re.compile(r"(?:\b(?:not|than|instead of)|n't)(?: be)? $", re.I)
_CONDITION = re.compile(r"\b(?:if|unless|otherwise|had)\b", re.I)
# A sentence about another reading of the question: "(Note: with the hidden cubes, …)".
_ASIDE = re.compile(
    r"(?:^|\. )\W*(?:note|n\.?b|p\.?s|aside|alternatively|had|were|should (?:you|the))\b"
    r"|^ ?\((?!\w\))|\b(?:if|unless|otherwise|assuming|suppos(?:e|ing)|in case"
    r"|some (?:say|may)|mistake(?:nly)?|tempting"
    r"|(?:textbook|printed|book's) answer|(?:other|another|different) (?:\w+ )?"
    r"(?:question|reading|case))\b|如果|假如|若|注:",
    re.I,
)
# After "Answer: 12", a sentence about another case: "With the hidden cubes, the answer is 14."
_OTHER_CASE = re.compile(
    r"(?:^|\. )(?:for|with|without|including|excluding|counting|ignoring|when) [^,]+, "
    r"|\b(?:could|may) (?:think|say|argue)\b|\b(?:would be|might)\b",
    re.I,
)
# The same, taken back at once: "By day the answer is C, but this is night."
_TAKEN_BACK = re.compile(r", (?:but|though|although|yet)\b")
_OWN_QUESTION = re.compile(r"\b(?:follow-up|next|bonus) question:", re.I)
_SECOND_THOUGHT = re.compile(r"\b(?:wait|actually|correction|sorry|oops|hmm+|but no)\b", re.I)
_NOT_THIS_BUT = re.compile(r"^not [^\n.]{1,30}?(?:,? but(?: rather)?|[,;] it(?:'s| is)) ")
_HEDGE = re.compile(r"(?:either )?(?:option )?\S{1,20} or |[A-Z]; [A-Z]\W*$", re.I)
_REFUSAL = re.compile(
    r"\b(?:can ?not|can't|unable to|impossible to|not possible to|not able to|no way to) (?:be )?"
    r"(?:tell|know|determine|answer|say|see|read|provide|help|identif|calculate)"
    r"|\b(?:do not|don't) know|\b(?:no|not enough|insufficient) (?:information|answer|image)"
    r"|\bnone of (?:the|these) (?:\w+ )?(?:options|choices|above|answers)"
    r"|\bnot (?:sure|among|listed|one of|in the (?:options|choices))|无法(?:确定|判断|回答)",
    re.I,
)
_SENTENCE_END = re.compile(r"(?<=[.!?]) (?=[A-Z])(?<![ (\n][A-Za-z]\. )(?<!^[A-Z]\. )|(?<=。)|\n")
# A last word that is run on to its sentence: "one ball.Three"
_RUN_ON = re.compile(r"(?<=[a-z]{3}[.!])(?=(?:[A-Z][a-z]*+|\d++)\.?\Z)")
_STEP_NUMBER = re.compile(r"^ ?\d\d?[.)] ", re.M)
_CHATTER = re.compile(
    r"sure[,.!]|(?:i'm |i am )?sorry (?:about|for) |i apologi[sz]e(?: for .*|\W*$)"
    r"|i hope|hope this|(?:please )?let me know|note(?::| that)|.*\?$"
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
class Statement:
    """An answer that is given as such: in a box, or after a cue such as "Answer:"."""

    parts: list[str]
    """Several, where boxes stand side by side."""
    either: bool = False
    """Whether "or" joins them."""

    @property
    def text(self) -> str:
        return (" or " if self.either else " and ").join(self.parts)


@dataclass(frozen=True)
class Reply:
    """The part of a response that is graded: what follows its reasoning."""

    raw: str

    @cached_property
    def text(self) -> str:
        return _PLACEHOLDER.sub("", plain(unpacked(self.raw))).strip()

    @property
    def has_a_box(self) -> bool:
        return BOX_CLOSE in self.text

    @cached_property
    def sentences(self) -> list[str]:
        """Without greetings, offers of help, tables and the numbers of steps."""
        text, steps = _STEP_NUMBER.subn("", self.text)
        text = _RUN_ON.sub("\n", text if steps > 1 else self.text)
        parts = _SENTENCE_END.split(re.sub(r" is:\s+", " is: ", unboxed(text)))
        # A sentence that runs past the span is a loop. Cutting it could cut a number in two.
        kept = (part.strip() for part in parts if len(part) <= 2 * SPAN_CHARACTERS)
        return [part for part in kept if not _CHATTER.match(part)]

    @cached_property
    def bold(self) -> list[str]:
        """The emphasised phrases that are not headings."""
        phrases = _BOLD.findall(unpacked(self.raw))[-LAST_STATEMENTS:]
        return [plain(phrase) for phrase in phrases if not phrase.endswith(":")]

    @cached_property
    def inferences(self) -> list[str]:
        """The closing sentences that start with "therefore" or the like, the last first."""
        return list(filter(_CONCLUSION.match, self.sentences[:-4:-1]))

    @cached_property
    def statements(self) -> list[Statement]:
        """The last first, and asides only after all the others."""
        firm: list[Statement] = []
        asides: list[Statement] = []
        previous, given = None, firm
        for cue in [*_CUE.finditer(self.text)][-LAST_STATEMENTS:]:
            since = self.text[previous.end() if previous else 0 : cue.start()]
            if (statement := self._statement(cue)) is None:
                continue
            side_by_side = previous and previous["box"] and cue["box"]
            if side_by_side and not since.strip() and statement == given[-1]:
                pass  # The same answer, said again.
            elif side_by_side and _TOGETHER.fullmatch(since):
                either = given[-1].either or statement.either or bool(_OR.search(since))
                given[-1] = Statement([*given[-1].parts, *statement.parts], either)
            else:
                is_aside = self._is_aside(cue, previous) and not _SECOND_THOUGHT.search(since)
                given = asides if is_aside or (firm and _OWN_QUESTION.search(since)) else firm
                given.append(statement)
            previous = cue
        opening = self.text.partition("\n")[0].strip()
        if asides and not firm and len(opening.split()) <= 2 and not opening.endswith(":"):
            firm.append(Statement([unboxed(opening)]))  # "B", and then "If …, the answer is A."
        return [*reversed(firm), *reversed(asides)]

    def _statement(self, cue: re.Match[str]) -> Statement | None:
        before = self._sentence_before(cue)
        if cue["box"] is not None:
            if _DENIED_BOX.search(before):
                return None
            guesses = [_OR_BEFORE.search(before), _OR_AFTER.match(self.text, cue.end())]
            others = [guess[1] for guess in guesses if guess and BOX_OPEN not in guess[1]]
            return Statement([cue["box"].strip()[:SPAN_CHARACTERS], *others], bool(others))
        if _NOT_ASSERTED.search(before) or ("would" in cue[0] and _CONDITION.search(before)):
            return None
        following = self.text[cue.end() : cue.end() + SPAN_CHARACTERS].lstrip(": \n")
        if following.startswith(BOX_OPEN) and BOX_CLOSE in following:
            return None  # The box speaks for itself.
        if _DOUBTED.match(following):
            return None
        text = _NOT_THIS_BUT.sub("", self.paragraph(cue.end()))
        # "The answer is 5!" is an exclamation.
        return Statement([text if cue[0].endswith(":") else re.sub(r"!+(?=\s|$)", ".", text)])

    def _sentence_before(self, cue: re.Match[str]) -> str:
        return _SENTENCE_END.split(self.text[max(0, cue.start() - 160) : cue.start() + 1])[-1][:-1]

    def _is_aside(self, cue: re.Match[str], previous: re.Match[str] | None) -> bool:
        before = self._sentence_before(cue) + cue[0]
        rest = first_sentence(self.text[cue.end() : cue.end() + 80])
        after_a_label = previous and (previous["box"] or previous[0].endswith(":"))
        if "final" in before.lower():  # "So if we add both, the final answer is 7."
            return not _CONCLUSION.match(before) and bool(_ASIDE.search(before))
        other_case = after_a_label and (_OTHER_CASE.search(before) or _TAKEN_BACK.search(rest))
        return bool(other_case or _ASIDE.search(before) or _CONDITION.search(rest))

    def paragraph(self, start: int) -> str:
        """From `start` to the next blank line that does not follow a colon."""
        text = self.text[start : start + SPAN_CHARACTERS].lstrip(": \n")
        text = re.split(r"\n ?\n", re.sub(r":\s+", ": ", text), maxsplit=1)[0]
        return unboxed(text).strip()

    def conclusions(self) -> list[str]:
        """The sentences in which prose gives its answer, the likeliest first.

        Prose either works towards its answer, or gives it first and then explains.
        It never outvotes a box.
        """
        if not self.sentences or self.has_a_box:
            return []
        ends = [self.sentences[0], self.sentences[-1]]
        if _WORKINGS.match(ends[0]):
            ends.reverse()
        return [*self.inferences, *ends]


def refuses(text: str) -> bool:
    return bool(_REFUSAL.search(first_sentence(text)))


def first_sentence(text: str) -> str:
    return _SENTENCE_END.split(text, maxsplit=1)[0].strip()


def read[T](
    reply: Reply,
    stated: Callable[[str], T | None],
    unstated: Callable[[Reply], T | None],
    joined: bool = False,
) -> T | None:
    """The last answer that is stated as such; failing that, the one that the prose gives.

    A refusal or an "A or B" takes back what came before.
    Boxes side by side must agree, unless they are to be `joined` into one answer.
    """
    for statement in reply.statements:
        answers = [stated(part) for part in ([statement.text] if joined else statement.parts)]
        found = [answer for answer in answers if answer is not None or statement.either]
        if found:
            return found[0] if all(answer == found[0] for answer in found) else None
        if refuses(statement.text) or _HEDGE.match(statement.text):
            return None
    return unstated(reply)


def read_prose[T](reply: Reply, reader: Callable[[str], T | None]) -> T | None:
    """What `reader` finds in the likeliest concluding sentence that holds anything."""
    for sentence in reply.conclusions():
        if refuses(sentence):
            return None
        if (answer := reader(sentence)) is not None:
            return answer
    return None
