"""Which of the numbers in a response is its answer."""

import re
from dataclasses import replace

from blink.grading.notation import FUNCTIONS, GREEK, WORD, has_no_words, is_formula, is_variable
from blink.grading.quantities import (
    LARGER_UNIT,
    NUMBER,
    Quantity,
    as_quantity,
    is_only_a_part,
    quantity,
    same_quantity,
)
from blink.grading.statements import Reply, first_sentence, read, read_prose, refuses

# A bracket that does not go on with the sum: " (see above)", " (50%)", " (C)". Not " (x + 1)".
_REMARK = (
    rf" \((?=(?:[A-Z]|[≈=]? ?(?:\d*\.\d+|\d+/\d+|\d+(?=%))%?|[a-z]m(?:\^\d)?)\)"
    rf"|(?![^()]*(?:{FUNCTIONS}))[^()]*(?:[A-Za-z]{{3}}|\bi\.e|[^\x00-\u2fff]))"
)
_NEVER_BEFORE = re.compile(
    # A bound, a denial or a label: "larger than 4", "not 5", "step 2".
    r"(?:\b(?:than|not|no|nearest|between|between \S+ and|out of|per|figure|image|step|case|row"
    r"|column|each|every|at (?:least|most)|[a-z] (?:approaches|tends to))"
    # A denial with a verb: "cannot be 5", "isn't 5".
    r"|(?:\b(?:can)?not|n't|\bnever)(?: (?:be|equal(?: to)?|exactly))?"
    # The end of a measure in two units: "2 hours 30 minutes".
    rf"|\d {LARGER_UNIT}"
    # The end of a sum in words: "the root of 3", "3 over 4".
    r"|\b(?:root of|times|plus|divided by|multiplied by|power of|\d over)"
    # The end of a formula: "x + 2", "x^2 - 3", "f(2", "sin 30", "\int 2", "(1, 2".
    rf"|[<>≤≥≠±√^∈⌊⌈&]|[\w)|!°] ?[+*/×]|(?:\b[a-z]|[\d)|!π{GREEK}][a-z]?) ?-|[\w^√]\(|[\w)]_\(?"
    rf"|\b(?:{FUNCTIONS}|mod)(?:[_^]\(?\w+\)?)? ?\(?|\\[a-z]+|[(\[{{][^\s(\[{{]{{1,12}},) ?$",
    re.I,
)
_NEVER_AFTER = re.compile(
    # "2 decimal places", "2 + x", "2 = ", "20% - 5", "2 - x"
    rf" ?(?:decimal|significant|d\.p|[°%!]? ?[+*/×=≈] ?[\w(√.|\\-]|% ?- ?\d|- ?[a-z{GREEK}]\b"
    r"|°? ?- ?[(|]"
    # "3 ln 2", "2√x", "2θ", "2 < x", "1 ± √2", "2 \cdots"
    rf"|-? ?(?:(?:{FUNCTIONS}|mod)[ (_^]+(?![a-z]{{2}})[\w(]|[√\\])|[{GREEK}](?![A-Za-z])"
    r"|[<>≤≥≠] ?[\w(-]|± ?(?!\d*\.\d))"
    # "3:1", "2(x", "2^x", "5!/2", and the 1 of "(1, x)"
    rf"|(?!{_REMARK}) \(| ?&"
    r"|[:,.]\d|[(^_]|![\w!(/]|\|\S|\.\\|, ?[^\s(\[]{1,12}[)\]}](?<![a-z]{3}.)"
)
# A number that sets the scene is the answer only if there is no other: "in 2019", "the 3 bars".
_SCENE = re.compile(
    r"\b(?:in|year|day|the|this|that|which|below|above|from|under|over|(?:at|when) \w+ ?(?:=|is))"
    r" ?$",
    re.I,
)
# What announces a result: "= ", "there are about ", "a total of ".
_RESULT = re.compile(
    r"(?:[=≈:是为有]|\b(?:is|are|was|were|be|equals?|equal to|has|have|had|gets?|gives?|makes?"
    r"|leaves?|leaving|left with|total of|totall?ing|adds? up to))"
    r"(?: (?:about|approximately|around|roughly|only|exactly|also|still|a|an))* ?$",
    re.I,
)
# What leads from one guess to another: " cm or ", ", maybe ".
_ALTERNATIVE = re.compile(
    r"(?: ?[^\s\d]{1,12})??,? (?:(?:or|to|maybe|possibly|perhaps) )+(?:\w ?= ?)?(?=-?\w)"
)
# "x = 2 or x = 3", "x = 2 and y = 3"
_SEVERAL = re.compile(r"(.+?),? (?:or|and) (.+)")
_VERB = re.compile(r" (?:is|be|equals):? ")
_LIST = re.compile(r"[\[(]?-?[\d.]+(?:(?:, | and )-?[\d.]+)+[\])]?\.?")
# Where the main clause ends.
_REASON = re.compile(
    r",? (?:because|since|as|which|where|given|rounded|not|including|namely)\b|, with "
    r"|, \w+ of (?:which|them)\b|; (?=.*[A-Za-z]{3})"
    rf"|(?<![-+*/×=≈])(?<! is){_REMARK}"
)
# What leads up to the main clause: "After removing 2 spheres, " and "There are 3 and 2, so ".
_LEAD_UP = re.compile(
    r".*[,;] (?:and )?(?:so|thus|hence|therefore|for a|making|giving|leaving|which (?:makes|gives"
    r"|leaves|adds))\b|.*; (?=[^;]*(?:total|left|remain))"
    r"|(?:after|if|when|once|since|of the|out of|[a-z]{3,}ing)\b[^,]*, ",
    re.I,
)
# The number is called the result: "5 in total", "6 objects are left".
_RESULT_AFTER = re.compile(
    r"(?: [a-z]+){0,3}? "
    r"(?:(?:in )?total|in all|altogether|(?:are|is) left(?! of)|remain(?:s|ing)?)\b"
)
# A total and then its parts: "There are 4 things: 2 cubes and 2 balls".
_PARTS = re.compile(r"(?<=[a-z])(?::| -) (?=[^=]*(?:,| and) [^=]*$)")
# What stands between two things that are counted: " red cubes and "
_NEXT_ITEM = re.compile(r"(?: [a-z]+){1,4}(?:,|,? and) ")
# "B. " in "B. 5"
_LABEL = re.compile(r"^(?:\([A-Z]\)|[A-Z][.):]) ")
# " (cubes)" in "4 (cubes) + 2 (balls) = 6"
_TERM_LABEL = re.compile(r"(?<=\d) \([a-z]{4,}(?: [a-z]{3,})*\)(?= [-+×=] )")
_NOTHING = re.compile(r"none\W*$|(?:.*, )?there (?:is|are) (?:no|none)\b", re.I)
_TOTAL = re.compile(
    r"\b(?:total|sum|altogether|makes|left|leaves|remain\w*|difference)\b|^after \w+ing", re.I
)


def read_number(reply: Reply) -> Quantity | None:
    """None if the last word is a formula without a value: no earlier number stands in for it."""
    for last in [statement.text for statement in reply.statements[:1]] or reply.inferences[:1]:
        tail = _VERB.split(first_sentence(last))[-1]
        if is_formula(tail) and _stated(last) is None:
            return None
    return read(reply, _stated, _unstated)


def number_in(sentence: str) -> Quantity | None:
    """The number that the main clause arrives at, or else its only number."""
    if _LIST.fullmatch(sentence):
        return None
    sentence = re.sub(r"(^|= ?|is )- (?=\d)", r"\1-", _LABEL.sub("", sentence))
    sentence = re.sub(r" \((or [^()]*)\)", r" \1", sentence)
    sentence = _TERM_LABEL.sub("", sentence)
    several = _SEVERAL.fullmatch(sentence)
    if several and (first := as_quantity(several[1])) and (second := as_quantity(several[2])):
        return first if same_quantity(second, first) else None
    main = _REASON.split(sentence)[0]
    if main and (has_no_words(main) or as_quantity(main)):
        return _value_of(main)
    tail = _VERB.split(main)[-1]
    if tail != main and is_formula(tail) and (value := _value_of(tail)):
        return value
    lead_up = _LEAD_UP.match(sentence)
    concluded = _REASON.split(sentence[lead_up.end() :])[0] if lead_up else ""
    for part in (concluded, _PARTS.split(main)[0], main, sentence):
        found = [match for match in NUMBER.finditer(part) if _can_answer(match)]
        found = [match for match in found if not _SCENE.search(_before(match))] or found
        totals = [match for match in found if _RESULT_AFTER.match(part, match.end())]
        if results := totals or [match for match in found if _RESULT.search(_before(match))]:
            if totals or not _is_one_of_several(results[-1], found):
                return _unhedged(results[-1])
            continue
        if len(found) == 1 or (found and found[0].start() == 0):
            return _unhedged(found[0])
    return as_quantity("0") if _NOTHING.match(sentence) else None


def _is_one_of_several(match: re.Match[str], found: list[re.Match[str]]) -> bool:
    """The 3 of "There are 3 cubes and 2 balls", but not the 5 of "5 things, 3 red and 2 blue"."""
    later = [other for other in found if other.start() > match.start()]
    if not later or not _NEXT_ITEM.fullmatch(match.string, match.end(), later[0].start()):
        return False
    whole, *parts = (number.value if (number := quantity(m)) else 0 for m in [match, *later])
    return len(parts) < 2 or whole != sum(parts)


def _value_of(formula: str) -> Quantity | None:
    """All of a formula is its value, or all of its last side. No smaller part ever is."""
    formula = re.sub(r" ?± ?\d*\.\d+", "", formula.rpartition("→")[2].strip(" ∴\"',"))  # 5 ± 0.2
    *left, last = re.split("[=≈]", formula)
    if len(left) == 1 and _is_an_expression(left[0]):
        return None
    if any(re.search(r"[<>≤≥≠]|[,;] (?![^()]*\))", side) for side in left):
        return None
    # "5 (3 + 2)" gives a number and then the sum behind it.
    if explained := re.fullmatch(r"([\d.]+) \((.*[-+×].*)\)\.?", last.strip()):
        last = explained[1] if as_quantity(explained[1]) == as_quantity(explained[2]) else last
    return as_quantity(formula if left else last) or as_quantity(last)


def _is_an_expression(side: str) -> bool:
    """2x + y = 0 is an equation, and 0 is not its value. x, f(2), sin x and 2 + 3 name one."""
    side = re.sub(rf"\b[a-z]'?\([^()]*\)|{FUNCTIONS}|_\w+|(?<=\d) x (?=\d)", "", side).strip()
    letters = re.findall(rf"(?<![A-Za-z])[a-z{GREEK}]+", side)
    # A unit follows a number and a space, so the m of "m + 1" is none. 3X is no name of a point.
    has_a_variable = any(map(is_variable, letters)) or re.search(
        r"(?<!\d )(?<![\w/])[mgshl]\b|\d[XYZ]\b", side
    )
    return bool(has_a_variable and re.search(r"[-+^√\d]|[xyz]{2}", side))


def _before(match: re.Match[str]) -> str:
    return match.string[max(0, match.start() - 40) : match.start()]


def _can_answer(match: re.Match[str]) -> bool:
    before = _before(match)
    if match[0][0] == "-" and re.search(r"(?:[)|!]|\b[b-z] )$", before):  # "(x + 1)-3", "x -3"
        return False
    if _NEVER_BEFORE.search(before) or _NEVER_AFTER.match(match.string, match.end()):
        return False
    *left, last = re.split("[,:;] ", WORD.split(before)[-1])[-1].split("=")
    is_an_equation = len(left) == 1 and not last.strip() and _is_an_expression(left[0])
    return not is_an_equation and not is_only_a_part(match)


def _unhedged(match: re.Match[str]) -> Quantity | None:
    """None for "3 or 4", but not for "0.5 or 50%" or "3.14 to 2 decimal places"."""
    number = quantity(match)
    if number and (name := re.search(r"(?<![\w∠])([a-z]) ?= ?$", _before(match))):
        number = replace(number, name=name[1])
    if number and (joint := _ALTERNATIVE.match(match.string, match.end())):
        other = NUMBER.match(match.string, joint.end())
        if other and _can_answer(other) and (second := quantity(other)):
            return number if same_quantity(second, number) else None
    return number


def _stated(statement: str) -> Quantity | None:
    if refuses(statement):
        return None
    return number_in(first_sentence(statement))


def _unstated(reply: Reply) -> Quantity | None:
    if not reply.conclusions():
        return None
    last = reply.sentences[-1]
    if alone := as_quantity(last):
        return alone
    bold = {number.value: number for text in reply.bold if (number := as_quantity(text))}
    for sentence in reply.inferences:
        numbers = map(quantity, NUMBER.finditer(sentence) if bold else ())
        stressed = [number for number in numbers if number and number.value in bold]
        if number := stressed[-1] if stressed else _stated(sentence):
            return number
    if len(bold) == 1:
        return bold.popitem()[1]
    if alone := as_quantity(reply.sentences[0]):
        return alone
    if _TOTAL.search(last) and (total := _stated(last)):
        return total
    # The first sentence sets out several numbers, and the last arrives at one.
    counts = [sum(map(_can_answer, NUMBER.finditer(s))) for s in (reply.sentences[0], last)]
    if len(reply.sentences) == 2 and counts[0] > counts[1] == 1 and last.startswith("There "):
        return _stated(last)
    return read_prose(reply, number_in)
