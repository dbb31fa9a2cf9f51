"""Whether two formulas say the same: expressions, equations, inequalities, intervals and lists."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from itertools import accumulate

from blink.grading.notation import WORD, has_no_words, is_formula
from blink.grading.phrases import key
from blink.grading.quantities import Quantity, as_quantity

MOST_ELEMENTS = 64
SameNumber = Callable[[Quantity, Quantity], bool]

_JOINING_WORDS = ("and", "or", "to", "和", "或")
# Tried in this order, so that "1,000, 2,000" has two elements.
_SEPARATORS = (" ?∪ ?", r",? (?:and|or) |[,;] | to | ?[和或、] ?", "[,;]")
# What names a list: "x ∈ ", "(x, y) = ", and the P of "P(2, 3)".
_LIST_NAME = re.compile(r"^(?:(?:\w|\([a-z, ]+\)) ?[=∈] ?|[A-Z]'? ?)(?=[(\[{].*,)")
_NAME = re.compile(r" ?(?:[^\W\d](?:_\w+)?|[A-Z]{2,3}|[a-zA-Z]'?\([a-z]\)) ?")  # y, AB, f(x)
_RELATION = re.compile("([=<>≤≥≠])")
_MIRRORED = str.maketrans("<>≤≥", "><≥≤")


@dataclass(frozen=True)
class Collection:
    elements: list[str]
    brackets: str
    """Such as "(]". A bare list has none, and a union has "∪"."""
    ordered: bool


def formulas_in(sentence: str) -> list[str]:
    """The stretches between a sentence's words. "2 and 5" is one, and a denied one is left out."""
    words = [word for word in WORD.finditer(sentence) if word[0] not in _JOINING_WORDS]
    starts = [(0, ""), *((word.end(), word[0].lower()) for word in words)]
    stops = [*(word.start() for word in words), len(sentence)]
    stretches = (
        re.sub(r"^[\s,:]*(?:(?:and|or|to) )?|(?: (?:and|or|to|a))?[\s,.:;(。]*$", "", part)
        for (start, word), stop in zip(starts, stops, strict=True)
        if word not in ("not", "than", "isn't") and (part := sentence[start:stop])
    )
    return [stretch for stretch in stretches if stretch]


def formula_in(sentence: str) -> str | None:
    """The last formula of a sentence: the "y = 2x + 1" of "So the line is y = 2x + 1."."""
    if has_no_words(sentence):
        return sentence.rstrip(". ") or None
    return next(filter(is_mathematics, reversed(formulas_in(sentence))), None)


def is_mathematics(text: str) -> bool:
    """A formula, an interval, or several formulas that "and" or "or" joins."""
    text = re.sub(" (?:and|or) ", ", ", text)
    return is_formula(text) or bool(has_no_words(text) and re.fullmatch(r"[(\[{].+,.+[)\]}]", text))


def as_collection(text: str) -> Collection | None:
    text = _LIST_NAME.sub("", text.strip().rstrip(". "))
    depths = list(accumulate((c in "([{") - (c in ")]}") for c in text))
    enclosed = len(text) > 2 and text[0] in "([{" and depths[-1] == 0 and min(depths[:-1]) > 0
    inner, brackets = (text[1:-1], text[0] + text[-1]) if enclosed else (text, "")
    for separator in _SEPARATORS:
        cuts = [
            cut
            for cut in re.finditer(separator, inner)
            if depths[cut.start() + enclosed] == enclosed
        ]
        if cuts:
            edges = [0, *(edge for cut in cuts for edge in cut.span()), len(inner)]
            elements = [
                inner[a:b].strip(" \"'") for a, b in zip(edges[::2], edges[1::2], strict=True)
            ]
            brackets = "∪" if "∪" in cuts[0][0] else brackets
            names = {element.partition("=")[0] for element in elements if "=" in element}
            any_order = brackets in ("∪", "{}") or "or" in cuts[-1][0] or len(names) > 1
            return Collection(elements, brackets, not any_order)
    return None


def same_formula(given: str, reference: str, same_number: SameNumber) -> bool:
    if _squeezed(given) == _squeezed(reference):
        return True
    ours, theirs = as_collection(given), as_collection(reference)
    if ours and theirs:
        return _same_collection(ours, theirs, same_number)
    if ours or theirs:
        return False
    number, expected = as_quantity(given), as_quantity(reference)
    if number and expected:
        return same_number(number, expected)
    if not (is_formula(given) or is_formula(reference)):
        return key(given) == key(reference)
    return has_no_words(given) and has_no_words(reference) and _same_relation(given, reference)


def _same_collection(given: Collection, reference: Collection, same_number: SameNumber) -> bool:
    ours, theirs = given.elements, reference.elements
    if len(ours) != len(theirs) or len(ours) > MOST_ELEMENTS:
        return False
    brackets = {given.brackets, reference.brackets}
    # Square or round brackets around a list are a matter of taste. Around an interval they are not.
    if len(brackets) > 1 and (
        brackets & {"(]", "[)", "∪"} or _may_be_an_interval(reference, given)
    ):
        return False
    if reference.ordered and (given.ordered or reference.brackets or "=" not in ours[0]):
        in_order = all(same_formula(a, b, same_number) for a, b in zip(ours, theirs, strict=True))
        return in_order and (given.ordered or not reference.brackets)
    left = list(theirs)
    for element in ours:
        if (twin := next((b for b in left if same_formula(element, b, same_number)), None)) is None:
            return False
        left.remove(twin)
    return True


def _may_be_an_interval(reference: Collection, given: Collection) -> bool:
    """Whether both are in brackets, and hold two ends that are not known to fall."""
    if not (given.brackets and reference.brackets) or len(reference.elements) != 2:
        return False
    low, high = map(as_quantity, reference.elements)
    falls = low and high and low.value >= high.value
    return not falls and all(map(has_no_words, reference.elements))


def _same_relation(given: str, reference: str) -> bool:
    """Sides and signs alternate: "0 < x ≤ 2" is ["0 ", "<", " x ", "≤", " 2"]."""
    ours, theirs = (_RELATION.split(_tidy(text)) for text in (given, reference))
    # "y = 2x" and "2x" are one answer. "2x + y = 0" and "0" are not.
    if len(theirs) == 1:
        ours = _without_name(ours)
    elif len(ours) == 1:
        theirs = _without_name(theirs)
    if len(ours) != len(theirs):
        return False
    if len(ours) == 1:
        return _ratio(ours[0], theirs[0]) == 1
    backwards = [part.translate(_MIRRORED) for part in reversed(ours)]
    return any(
        all(_same_step(chain[n : n + 3], theirs[n : n + 3]) for n in range(0, len(chain) - 2, 2))
        for chain in (ours, backwards)
    )


def _same_step(given: list[str], reference: list[str]) -> bool:
    """One equation or inequality is another if, moved to one side, it is a multiple of it."""
    (left, sign, right), (their_left, their_sign, their_right) = given, reference
    if sign == their_sign and all(
        _squeezed(a) == _squeezed(b) or _ratio(a, b) == 1
        for a, b in ((left, their_left), (right, their_right))
    ):
        return True
    difference = f"{their_left}-({their_right})"
    if as_quantity(difference) or _ratio(difference, "0"):  # 2 + 3 = 5 is not 1 + 4 = 5.
        return False
    factor = _ratio(f"{left}-({right})", difference)
    return bool(factor) and their_sign == (sign if (factor or 0) > 0 else sign.translate(_MIRRORED))


def _without_name(parts: list[str]) -> list[str]:
    named = len(parts) > 1 and set(parts[1::2]) == {"="} and _NAME.fullmatch(parts[0])
    return parts[-1:] if named and parts[0].strip() not in parts[-1] else parts


def _ratio(given: str, reference: str) -> Decimal | None:
    from blink.grading.evaluation import ratio

    return ratio(given.strip(), reference.strip())


def _tidy(text: str) -> str:
    return text.replace("<=", "≤").replace(">=", "≥").rstrip(". ")


def _squeezed(text: str) -> str:
    """Spaces count only between figures. ∞ is +∞."""
    return re.sub(r"(?<!\d) | (?!\d)|^\+", "", _tidy(text).strip())
