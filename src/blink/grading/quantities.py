"""A number as people write it, with its unit, and whether two are the same."""

import re
from dataclasses import dataclass, field, replace
from decimal import ROUND_HALF_UP, Context, Decimal, localcontext

from blink.grading.notation import FUNCTIONS, has_no_words, is_variable

_EXACT = Context(prec=250)

_SMALL = (
    "zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|thirteen|fourteen"
    "|fifteen|sixteen|seventeen|eighteen|nineteen"
)
_TENS = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
_WORD_VALUES = {
    **{word: n for n, word in enumerate(_SMALL.split("|"))},
    **{word: 10 * n for n, word in enumerate(_TENS.split("|"), 2)},
}
_CHINESE = "零一二三四五六七八九十"
_SCALES = {"thousand": 3, "million": 6, "billion": 9, "trillion": 12, "万": 4, "亿": 8}
_UNITS = {
    "%": "percent|per cent",
    "°": "deg|degree|度|°c|°f",
    "mm": "millimeter|millimetre|毫米",
    "cm": "centimeter|centimetre|厘米",
    "m": "meter|metre|米",
    "km": "kilometer|kilometre|千米",
    "inch": "inche",
    "ft": "foot|feet",
    "mi": "mile",
    "g": "gram",
    "kg": "kilogram",
    "lb": "pound",
    "ml": "milliliter|millilitre",
    "l": "liter|litre",
    "s": "sec|second",
    "min": "minute",
    "h": "hr|hour",
    "n": "newton",
    "j": "joule",
    "v": "volt",
    "a": "amp|ampere",
    "w": "watt",
    "hz": "hertz",
    "ω": "ohm",
}
_UNIT_OF = {name: unit for unit, names in _UNITS.items() for name in [unit, *names.split("|")]}

_GROUPED = r"\d{1,3}(?:[, ]\d{3}(?![\d-]))++"
_DECIMAL_COMMA = r"\d++,\d\d?(?!,?\d)"
_LITERAL = (
    rf"(?:{_DECIMAL_COMMA}|(?:{_GROUPED}|\d++)(?:\.\d++)?|\.\d++)(?:[eE](?:-|\+(?=\d\d))?\d++)?"
)
_ATOM = rf"(?:√ ?)?(?:{_LITERAL}|π|\([-+*/×^√π\d. ()!]{{1,60}}\))"
_BELOW_100 = rf"(?:(?:{_TENS})(?:[- ](?:{_SMALL}))?|{_SMALL})\b"
# "−$1,250.5", "2√3/3", "2 1/2", "twenty-one", "1.2 million", and a look at the unit after it.
NUMBER = re.compile(
    r"(?<![A-Za-z\d_^.])(?<![A-Za-z]-)(?<!\d[,:])(?P<sign>-|minus |negative )?"
    r"(?:(?i:[€£¥₹]|RM|MYR|USD?|EUR|Rs\.?) ?)?"
    rf"(?:(?P<formula>-?{_ATOM}(?:°? ?[-+*/×^] ?-?{_ATOM}| \d++/\d++|(?: ?(?=[π√])|(?=\()){_ATOM})"
    r"{0,12})"
    rf"|(?P<words>(?i:{_BELOW_100}(?: hundred(?: (?:and )?{_BELOW_100})?)?)))"
    rf"(?: ?(?P<scale>k|{'|'.join(_SCALES)})(?![A-Za-z]))?"
    r"(?=(?P<unit> ?(?:%|per cent|° ?[CF]\b|°|度|[毫厘千]?米|(?:square |cubic )?[A-Za-zμΩ]++"
    r"(?:[/×][a-z]++)?(?:\^\d)?))?)"
)
_NOT_A_UNIT = re.compile(
    r"in|is|are|as|at|and|or|to|of|for|because|since|which|so|on|by|from|when|with|after|if"
)
_POWERS = {"square": "^2", "cubic": "^3"}


# What stands between two parts of one value: "5 ft 3 in", "1 hour and 5 minutes", "7 remainder 2".
LARGER_UNIT = r"(?:(?:hour|hr|minute|min|year|lb|pound|dollar)s?(?: and)?|h|ft|feet|foot|remainder)"
# After a number, more of its value: " thirds", " plus x", "erf(1)", " hours 30 minutes".
_GOES_ON = re.compile(
    rf" {LARGER_UNIT} \d|"
    r" (?:squared|cubed|factorial|dozen|hundred|plus|minus|divided by|multiplied|and a half)\b"
    r"|[- ](?:half|thirds?|quarter|fourths?|fifths?)\b"
    r"| (?:over|times) (?:\d|ln|log|sin|cos|[b-zπ√]\b)| ?[a-z]+\((?!s\))"
)
# "x = ", "∠ABC ≈ ", "a_1 = "
_NAME = re.compile(r"(?:m ?(?=∠))?([∠△]? ?(?![xyz]{2})[^\W\d]\w{0,3}) ?[=≈] ?")
# The unit after a formula: the " cm^2" of "3 ln 2 cm^2".
_LAST_UNIT = re.compile(r"(?: (?:square |cubic )?[A-Za-z]+(?:\^\d)?)?$")
_PLAIN = re.compile(
    r"(-?[\d.]{1,200}(?:[eE](?:-?\d|\+\d\d)\d?)?)(?:/([\d.]{1,200}))?"
)  # -1.5e3, 2/3


@dataclass(frozen=True)
class Quantity:
    """Two are equal if they have one value, however they are written."""

    text: str = field(compare=False)
    value: Decimal
    places: int | None = field(compare=False)
    """The decimal places as written. A fraction or a root has none: it is exact."""
    unit: str = field(default="", compare=False)
    scale: int = 0
    """The power of ten in a word such as "million"."""
    name: str = field(default="", compare=False)
    """The x of "x = 5"."""


def as_quantity(text: str) -> Quantity | None:
    """The number that all of `text` is, with at most a currency, a unit and a name: `x = 5 cm`."""
    text = text.strip().rstrip(". 。")
    if numeral := re.fullmatch(f"([{_CHINESE}])个?", text):
        return Quantity(text, Decimal(_CHINESE.index(numeral[1])), 0)
    name = _NAME.match(text)
    text = re.sub(r"^\+|(?<=^-) ", "", text[name.end() :] if name else text)
    match = NUMBER.match(text)
    if match and text[match.end() :] == (match["unit"] or ""):
        found = quantity(match)
    else:
        found = _constant(text)
    return replace(found, name=name[1].replace(" ", "").casefold()) if found and name else found


def quantity(match: re.Match[str]) -> Quantity | None:
    """The meaning of a match of NUMBER. None for 2x, a range such as 3-4, a date, and 1/0."""
    formula = _figures(match["words"]) if match["words"] else match["formula"]
    if re.fullmatch(r"[\d.]+°?(?:-[\d.]+)+|\d+/\d+/\d+", formula) or is_only_a_part(match):
        return None
    if (ends := re.fullmatch(r"(\d+)°? - (\d+)", formula)) and int(ends[1][:99]) < int(
        ends[2][:99]
    ):
        return None
    formula = re.sub(_DECIMAL_COMMA, lambda m: m[0].replace(",", "."), formula)
    formula = re.sub(r"(?<=\d)[, ](?=\d{3}(?![\d/]))|°", "", formula)
    if (value := _value("-" * bool(match["sign"]) + formula)) is None:
        return None
    written = re.fullmatch(r"-?\d*\.?(\d*)(?:[eE]([-+]?\d+))?", formula)
    unit = _unit(match["unit"] or "")
    return Quantity(
        text=match[0] + "%" * (unit == "%"),
        value=value.scaleb(3, _EXACT) if match["scale"] == "k" else value,
        places=len(written[1]) - int(written[2] or 0) if written else None,
        unit=unit,
        scale=_SCALES.get(match["scale"], 0),
    )


def is_only_a_part(match: re.Match[str]) -> bool:
    """Whether what follows a match of NUMBER changes its value: "2x", "3 squared"."""
    following = match.string[match.end() : match.end() + 16]
    if _GOES_ON.match(following):
        return True
    is_a_word = re.match(r" [aI] [a-z]{2}", following)  # "5 a day", "5 I think"
    return not match["words"] and not is_a_word and is_variable(match["unit"] or "")


def _constant(text: str) -> Quantity | None:
    """A formula that NUMBER does not cover: 3 ln 2, 5!, 2 sin 40°, |−3|."""
    unit = _LAST_UNIT.search(text[-40:])
    letters = unit[0] if unit and not is_variable(unit[0]) else ""
    formula = text.removesuffix(letters)
    if not re.search(r"[a-z(|!^√]|^\[", formula):
        return None
    if not has_no_words(formula) or not re.search(r"[\dπe]", formula) or _has_a_variable(formula):
        return None
    value = _value(formula)
    return None if value is None else Quantity(text, value, None, _unit(letters))


def _has_a_variable(formula: str) -> bool:
    return bool(re.search(r"[^\W\d_πe]", re.sub(FUNCTIONS, "", formula)))


def _value(formula: str) -> Decimal | None:
    """Most answers are a literal or a fraction, which need no library."""
    if not (plain := _PLAIN.fullmatch(formula)):
        from blink.grading.evaluation import number

        return number(formula)
    try:
        return _EXACT.divide(Decimal(plain[1]), Decimal(plain[2] or 1))
    except ArithmeticError:
        return None


def same_quantity(
    given: Quantity, reference: Quantity, precision: int | None = None, tolerance: str = "1e-200"
) -> bool:
    """Units and names are compared where both sides have one. Units are never converted.

    `tolerance` is a share of the reference. Its default allows only for the rounding of `_value`.
    """
    units = {given.unit, reference.unit}
    if len(units - {""}) == 2 or len({given.name, reference.name} - {""}) == 2:
        return False
    shifts = {given.scale - reference.scale}
    if not (given.scale and reference.scale):
        shifts.add(0)  # The question may have asked for the answer in millions.
    if units == {"%", ""} and reference.value and precision != 0:
        shifts.add(-2 if given.unit else 2)
    if precision is None and (given.places is None) != (reference.places is None):
        precision = _places_of_an_approximation(reference if given.places is None else given)
    with localcontext(_EXACT):
        expected = _rounded(reference.value, precision)
        gaps = (abs(_rounded(given.value.scaleb(n), precision) - expected) for n in shifts)
        return min(gaps) <= abs(expected) * Decimal(tolerance)


def _places_of_an_approximation(decimal: Quantity) -> int | None:
    """1/3 is 0.33: a decimal that stands for an exact value says how far to round it.

    It needs two places and two figures that are not padding, so 0.3, 0.01 and 2.00 are exact.
    """
    figures = len(decimal.value.as_tuple().digits)
    rounded = (decimal.places or 0) >= 2 and figures >= 2 and decimal.value != int(decimal.value)
    return decimal.places if rounded else None


def _rounded(value: Decimal, places: int | None) -> Decimal:
    if places is None:
        return value
    return value.scaleb(places).to_integral_value(ROUND_HALF_UP).scaleb(-places)


def _figures(words: str) -> str:
    value = 0
    for word in re.split("[- ]", words.lower()):
        value = value * 100 if word == "hundred" else value + _WORD_VALUES.get(word, 0)
    return str(value)


def _unit(text: str) -> str:
    text = text.strip().lower().replace("° ", "°")
    if _NOT_A_UNIT.fullmatch(text):
        return ""
    first, _, name = text.partition(" ")
    if first in _POWERS:
        return _unit(name) + _POWERS[first]
    return _UNIT_OF.get(text) or _UNIT_OF.get(singular := text.removesuffix("s"), singular)
