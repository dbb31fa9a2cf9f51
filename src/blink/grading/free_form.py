"""Answers without choices: reading one, and comparing it with a reference of any kind."""

import re
from dataclasses import dataclass
from functools import partial

from blink.grading.containers import unpacked
from blink.grading.dates import as_date, read_date, same_date
from blink.grading.formulas import (
    as_collection,
    formula_in,
    formulas_in,
    is_mathematics,
    same_formula,
)
from blink.grading.markup import plain, unboxed
from blink.grading.notation import has_no_words, is_formula
from blink.grading.numbers import read_number
from blink.grading.options import Options
from blink.grading.phrases import is_prose, key, read_phrase, same_phrase, without_lead_in
from blink.grading.quantities import as_quantity, same_quantity
from blink.grading.statements import Reply, first_sentence, read, read_prose, refuses

_BRACKETED = re.compile(r"[\[({][^\[\](){},]*+,[^\[\](){}]*+[\])}]")  # "[red, green]"
_FIGURE = r"-?\d++(?:[./]\d++)?"
_ENUMERATED = re.compile(rf"{_FIGURE}(?:(?:,? and |,? or |[,;] ?| to ){_FIGURE})+")  # "2, 5 and 7"
_YES_NO = {"yes": 0, "true": 0, "no": 1, "false": 1}
# Signs that "(0, 2)" is meant as an open interval, and not as the list [0, 2].
_INTERVAL = re.compile(r"[$\\∈]|_of_box|interval|range|domain", re.I)


@dataclass(frozen=True)
class Comparison:
    """How closely an answer must agree with the reference."""

    precision: int | None = None
    is_list: bool = False
    """The question asks for a list, so its brackets do not make it an interval."""
    tolerance: str = "1e-200"
    """A share of the reference."""


def read_free_form(reply: Reply, numeric: bool, listed: bool) -> str | None:
    """The answer that a reply gives, with no reference to say what to look for."""
    if listed:
        return read_list(reply)
    number = read_number(reply)
    if numeric and number:
        return number.text
    if numeric:  # A precision can also apply to each number of a list.
        items = read_list(reply)
        return items if items and items[0] in "[(" else None
    phrase = read_phrase(reply)
    short = phrase and without_lead_in(phrase)
    if short and re.search(r"\b(?:yes|no)[,.]", short, re.I):  # "Yes, there is a gap"
        index = Options(["Yes", "No"]).read(reply)
        short = short if index is None else ("Yes", "No")[index]
    if number and (not short or _is_about_a_number(short, reply)):
        return number.text
    return short or _formula(reply) or read_list(reply)


def _is_about_a_number(phrase: str, reply: Reply) -> bool:
    """Such as "There are 4 cups" and "x = 4", but not the address "4 Mill Lane"."""
    if as_quantity(phrase) or is_prose(phrase) or has_no_words(phrase):
        return not as_date(phrase)
    return not reply.statements and bool(reply.inferences)


def read_list(reply: Reply) -> str | None:
    return read(reply, _list_in, lambda reply: read_prose(reply, _list_in), joined=True)


def is_right(reply: Reply, answer: str, comparison: Comparison) -> bool:
    """The form of the reference says what kind of answer to look for. Its value plays no part."""
    reference = unboxed(plain(unpacked(answer)))  # Training sets keep it in its tags or box.
    same_number = partial(
        same_quantity, precision=comparison.precision, tolerance=comparison.tolerance
    )
    if refuses(reference):  # The question has no answer, and saying so is right.
        claims = [statement.text for statement in reply.statements] or reply.conclusions()
        if claims and refuses(claims[0]):
            return True
    day = as_date(reference)
    number = None if re.match(r"0\d", reference) else as_quantity(reference)  # 007 is a code
    # 24062021 is a date or a number, and 1,5 a number or a list: the response settles which.
    if day and (given_day := read_date(reply)):
        return same_date(given_day, day)
    if number and (given := read_number(reply)):
        return same_number(given, number)
    if _is_list(reference):
        items = read_list(reply) or without_lead_in(read_phrase(reply) or "")
        if comparison.is_list or not _INTERVAL.search(reply.raw):
            items = _in_square_brackets(items) if reference[0] == "[" else items
        return same_formula(items, reference, same_number)
    if is_mathematics(reference) and not day:
        formula = _formula(reply)
        return formula is not None and same_formula(formula, reference, same_number)
    if day or number:
        return False
    if key(reference) in _YES_NO:
        return Options(["Yes", "No"]).read(reply) == _YES_NO[key(reference)]
    if (phrase := read_phrase(reply)) is None:
        return False
    formula = formula_in(phrase) if has_no_words(reference) else None
    if formula and is_formula(formula) and key(reference) in key(formula):
        # It may be a part of the formula, or differ only in its signs, as xy does from x/y.
        return same_formula(formula.rpartition("= ")[2], reference, same_number)
    return same_phrase(phrase, reference)


def _is_list(reference: str) -> bool:
    if _BRACKETED.fullmatch(reference) or _ENUMERATED.fullmatch(reference):
        return True
    return is_mathematics(reference) and as_collection(reference) is not None


def _list_in(text: str) -> str | None:
    """All of a list, so that neither (3, 4) is read from (0, 2) ∪ (3, 4), nor 2, 5 from √2, 5."""
    sentence = first_sentence(text)
    with_words = [found for found in _BRACKETED.findall(sentence) if not has_no_words(found)]
    lists = [found for found in formulas_in(sentence) if as_collection(found)]
    bracketed = [found for found in lists if found[0] in "[({"]
    return next(reversed(bracketed or with_words or lists), None)


def _in_square_brackets(items: str) -> str:
    found = as_collection(items)
    return f"[{', '.join(found.elements)}]" if found and found.brackets == "()" else items


def _formula(reply: Reply) -> str | None:
    def stated(text: str) -> str | None:
        return formula_in(first_sentence(text))

    def unstated(reply: Reply) -> str | None:
        last = reply.sentences[-1:] if reply.conclusions() else []
        return stated(last[0]) if last and is_formula(last[0]) else read_prose(reply, stated)

    return read(reply, stated, unstated, joined=True)
