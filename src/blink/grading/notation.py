"""Which plain text is mathematics, and which is words."""

import re

FUNCTIONS = r"(?:arc)?(?:sin|cos|tan)h?|cot|sec|csc|ln|lg|log|exp|sqrt|abs|binom"
GREEK = "α-ορ-ω"  # without π, which is a number

_SHORT_WORDS = "am an as at be by do go he if in is it me my no of on or so to up us we"
_SHORT_UNITS = (
    "m g s h l mm cm dm km nm um μm mg kg ml lb oz ft yd mi sq cu ms hr yr pm st nd rd th"
    " px pt kb mb gb hz kw bn"
)
_NO_VARIABLES = {*_SHORT_WORDS.split(), *_SHORT_UNITS.split()}
_PRODUCTS = "abc|xyz|mgh|pqr"

# "area", "is", "面积"; not "sin", "sinx", "xy", "ABC" in "∠ABC", or the command "\int".
WORD = re.compile(
    rf"(?<![\\A-Za-z∠△_])(?!(?:{FUNCTIONS})[xyz]?(?![A-Za-z])|(?:{_PRODUCTS})\b)"
    rf"(?:[A-Za-z]{{3,}}+|(?i:{'|'.join(_SHORT_WORDS.split())})(?![A-Za-z]))(?:'[a-z]+)?"
    r"|[^\W\d_\x00-\xbf\u0370-\u03ff]++"
)
# "x^2", "a + b", "n!", "ln 2", "2θ"; not "C++", "A-12" or "Hi!".
_SIGNS = re.compile(
    rf"[=<>≤≥≠^√π∞∪∈±×\\{GREEK}]|\|.+\||[\w)] ?\+ ?[\w(]|[\da-z)]!|(?<![A-Za-z])(?:{FUNCTIONS})"
)
# "2x", "x/y", "a-b", "x(y)", "(7 - 10)/12"
_ALGEBRA = re.compile(r"[a-z] ?[-*/(]|[-*/\d)] ?[a-z]|[-\d]\(+[a-z]|\) ?[*/]|[*/] ?\(|\) - | - \(")


def has_no_words(text: str) -> bool:
    return not WORD.search(text)


def is_formula(text: str) -> bool:
    """Whether every sign in `text` counts, as it does not in a code such as AB-12."""
    algebra = _ALGEBRA.search(text) and text == text.lower()
    return has_no_words(text) and bool(algebra or _SIGNS.search(text))


def is_variable(letters: str) -> bool:
    """Whether the letters after a number multiply it, as in 2x, or are its unit, as in 2 cm."""
    name = re.split("[/×^]", letters.strip())[0]
    if re.fullmatch("[A-Z]", name):
        return name not in "ABCFJKLMNTVW"  # amperes, billions, degrees Celsius and so on
    return name not in _NO_VARIABLES and bool(re.fullmatch(f"[a-z]|[a-z]{{2}}|{_PRODUCTS}", name))
