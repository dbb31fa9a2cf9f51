"""Is a response right? Its answer is read without the reference, and then compared with it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import get_args

from blink.data.fields import MAX_PRECISION
from blink.data.settings import Match
from blink.errors import BlinkError
from blink.grading import paper, scores
from blink.grading.free_form import Comparison, is_right, read_free_form
from blink.grading.options import Options, letter, reference_index
from blink.grading.phrases import read_phrase, without_lead_in
from blink.grading.statements import Reply
from blink.reasoning import answer_part

Reference = str | float | Iterable[str | float]


@dataclass(frozen=True)
class Grade:
    correct: bool
    extracted: str | None
    """The answer that was read: with choices, the option's letter. None if there was none."""
    score: float = field(default=0.0, repr=False, compare=False)
    """From 0 to 1. Only the matches "anls" and "vqa" give anything between."""


def grade(
    response: str,
    answer: Reference,
    choices: Sequence[str] | None = None,
    precision: int | None = None,
    rule: str = "robust",
    *,
    answer_type: str | None = None,
    match: str = "exact",
    tags: Sequence[str] | None = None,
) -> Grade:
    """Judge a response against the reference `answer`, or against a list of acceptable ones.

    With `choices`, an answer is the right option's text or its letter. `precision` is the number
    of decimal places to which numbers must agree, and `answer_type` is "integer" or "list" if the
    question asks for one. `rule` is "robust", or "paper" for the paper's Appendix A.4. `match`
    is "exact", or a benchmark's own: "relaxed", "anls" or "vqa".

    Only what follows the reasoning counts. `tags` are the two marks around it, if they are not
    common ones such as `<think>` and `</think>`.
    """
    text = answer_part(_text(response), tags)
    return grade_answer(
        text, answer, choices, precision, rule, answer_type=answer_type, match=match
    )


def extract(
    response: str,
    choices: Sequence[str] | None = None,
    precision: int | None = None,
    rule: str = "robust",
    *,
    answer_type: str | None = None,
    tags: Sequence[str] | None = None,
) -> str | None:
    """What `grade` extracts, which takes no reference. None means unparsed."""
    text = answer_part(_text(response), tags)
    return read_answer(text, choices, precision, rule, answer_type=answer_type)


def grade_answer(
    text: str,
    answer: Reference,
    choices: Sequence[str] | None = None,
    precision: int | None = None,
    rule: str = "robust",
    *,
    answer_type: str | None = None,
    match: str = "exact",
) -> Grade:
    """`grade` for text that is already apart from its reasoning, as `answer_text` is."""
    if match not in get_args(Match):
        raise BlinkError(f"The match is one of {', '.join(get_args(Match))}, not {match!r}.")
    reply, options = Reply(text), _options(choices, precision, rule)
    references = _references(answer)
    extracted = _read(reply, options, precision, rule, answer_type)
    if options and rule == "paper" and extracted is None:  # The last fallback of A.4.
        named = [reference for reference in references if paper.same_text(text, reference)]
        extracted = letter(reference_index(named[0], options)) if named else None
    if options:
        score = float(_is_an_option(extracted, references, options, rule))
    elif rule == "paper":
        score = float(any(paper.is_right(text, reference) for reference in references))
    else:
        places = None if precision is None else int(precision)
        score = _score(reply, references, Comparison(places, answer_type == "list"), match)
    return Grade(score > scores.PASS_MARK, extracted, score)


def read_answer(
    text: str,
    choices: Sequence[str] | None = None,
    precision: int | None = None,
    rule: str = "robust",
    *,
    answer_type: str | None = None,
) -> str | None:
    """`extract` for text that is already apart from its reasoning, as `answer_text` is.

    It knows only the question's side, so a study, a trace and a monitor all read the same.
    """
    return _read(Reply(text), _options(choices, precision, rule), precision, rule, answer_type)


def _read(
    reply: Reply, options: list[str], precision: int | None, rule: str, answer_type: str | None
) -> str | None:
    if options:
        robust = rule == "robust"
        index = Options(options).read(reply) if robust else paper.last_option(reply.raw, options)
        return None if index is None else letter(index)
    if rule == "paper":
        return paper.last_integer(reply.raw) or paper.normalised(reply.raw) or None
    numeric = precision is not None or answer_type == "integer"
    return read_free_form(reply, numeric, listed=answer_type == "list")


def _is_an_option(picked: str | None, references: list[str], options: list[str], rule: str) -> bool:
    right = {reference_index(reference, options) for reference in references}
    if rule == "robust":  # An option that is listed twice is right under either letter.
        texts = {options[index].strip() for index in right}
        right = {index for index, text in enumerate(options) if text.strip() in texts}
    return picked in {letter(index) for index in right}


def _score(reply: Reply, references: list[str], comparison: Comparison, match: str) -> float:
    if match == "relaxed":
        comparison = Comparison(None, comparison.is_list, scores.RELAXED_TOLERANCE)
    agrees = {text: is_right(reply, text, comparison) for text in set(references)}
    if match == "vqa":
        return scores.vqa_accuracy([agrees[text] for text in references])
    if match == "anls" and not any(agrees.values()) and (phrase := read_phrase(reply)):
        return scores.anls(without_lead_in(phrase), references)
    return float(any(agrees.values()))


def _text(response: str) -> str:
    if not isinstance(response, str):
        raise BlinkError(f"A response is text, not {type(response).__name__}.")
    return response


def _references(answer: Reference) -> list[str]:
    if isinstance(answer, Mapping | bytes):
        raise BlinkError(f"The reference answer is text, a number or a list, not {answer!r}.")
    several = isinstance(answer, Iterable) and not isinstance(answer, str)
    answers = list(answer) if several else [answer]  # type: ignore[arg-type]
    # NaN, which a data frame has for an empty cell, is not equal to itself.
    references = [
        str(one) for one in answers if one is not None and one == one and str(one).strip()
    ]
    if not references:
        raise BlinkError("The reference answer is empty, so no response can be judged.")
    return references


def _options(choices: Sequence[str] | None, precision: int | None, rule: str) -> list[str]:
    if rule not in ("robust", "paper"):
        raise BlinkError(f"The grading rule is 'robust' or 'paper', not {rule!r}.")
    if precision is not None and precision not in range(MAX_PRECISION + 1):
        raise BlinkError(f"Precision is 0 to {MAX_PRECISION} decimal places, not {precision!r}.")
    if isinstance(choices, str | Mapping):
        raise BlinkError(f"Choices are a list of options, not {choices!r}.")
    return [] if choices is None else [str(choice) for choice in choices]
