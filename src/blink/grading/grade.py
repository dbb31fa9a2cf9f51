"""Is a response right? The answer is read first, without the reference's value, then compared."""

from collections.abc import Sequence
from dataclasses import dataclass

from blink.data.fields import MAX_PRECISION
from blink.errors import BlinkError
from blink.grading import paper
from blink.grading.free_form import judge, read_any
from blink.grading.options import Options, letter, reference_index
from blink.reasoning import answer_part


@dataclass(frozen=True)
class Grade:
    correct: bool
    extracted: str | None
    """The answer that was read: with choices, the option's letter. None if there was none."""


def grade(
    response: str,
    answer: str | float,
    choices: Sequence[str] | None = None,
    precision: int | None = None,
    rule: str = "robust",
    *,
    tags: Sequence[str] | None = None,
) -> Grade:
    """Judge a response against the reference `answer`.

    With `choices`, `answer` is the right option's text or its letter. `precision` is the number
    of decimal places to which numbers must agree. `rule` is "robust", or "paper" for the paper's
    Appendix A.4. Only what follows the reasoning counts. `tags` are the two marks around it,
    if they are not common ones such as `<think>` and `</think>`.
    """
    return grade_answer(answer_part(response, tags), answer, choices, precision, rule)


def grade_answer(
    text: str,
    answer: str | float,
    choices: Sequence[str] | None = None,
    precision: int | None = None,
    rule: str = "robust",
) -> Grade:
    """`grade` for text that is already apart from its reasoning, as `answer_text` is."""
    options = _options(choices, precision, rule)
    reference = str(answer)
    if options:
        return _grade_choice(text, reference, options, rule)
    if answer is None or not reference.strip():
        raise BlinkError("The reference answer is empty, so no response can be judged.")
    if rule == "paper":
        return Grade(*paper.judge(text, reference))
    return Grade(*judge(text, reference, None if precision is None else int(precision)))


def extract(
    response: str,
    choices: Sequence[str] | None = None,
    precision: int | None = None,
    rule: str = "robust",
    *,
    answer_type: str | None = None,
    tags: Sequence[str] | None = None,
) -> str | None:
    """The answer that a response gives, when there is no reference. None means unparsed."""
    text = answer_part(response, tags)
    return read_answer(text, choices, precision, rule, answer_type=answer_type)


def read_answer(
    text: str,
    choices: Sequence[str] | None = None,
    precision: int | None = None,
    rule: str = "robust",
    *,
    answer_type: str | None = None,
) -> str | None:
    """`extract` for text that is already apart from its reasoning, as `answer_text` is."""
    options = _options(choices, precision, rule)
    if options:
        index = _option(text, options, rule)
        return None if index is None else letter(index)
    if rule == "paper":
        return paper.last_integer(text) or paper.normalised(text) or None
    return read_any(text, numeric=precision is not None or answer_type == "integer")


def _options(choices: Sequence[str] | None, precision: int | None, rule: str) -> list[str]:
    if rule not in ("robust", "paper"):
        raise BlinkError(f"The grading rule is 'robust' or 'paper', not {rule!r}.")
    if precision is not None and precision not in range(MAX_PRECISION + 1):
        raise BlinkError(f"Precision is 0 to {MAX_PRECISION} decimal places, not {precision!r}.")
    if isinstance(choices, str):
        raise BlinkError(f"Choices are a list of options, not the one string {choices!r}.")
    return [] if choices is None else [str(choice) for choice in choices]


def _option(text: str, options: list[str], rule: str) -> int | None:
    return paper.last_option(text, options) if rule == "paper" else Options(options).read(text)


def _grade_choice(text: str, reference: str, options: list[str], rule: str) -> Grade:
    right = reference_index(reference, options)
    index = _option(text, options, rule)
    if index is None and rule == "paper" and paper.same_text(text, reference):
        index = right  # The last fallback of A.4.
    if index is None:
        return Grade(False, None)
    if rule == "paper":
        return Grade(index == right, letter(index))
    return Grade(options[index].strip() == options[right].strip(), letter(index))
