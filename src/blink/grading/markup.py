"""LaTeX, Markdown and model markers, reduced to the plain text that a person would read.

Every pattern in this package is bounded or cannot backtrack, so time is linear in the response.
"""

import re
import unicodedata

from blink.grading.notation import FUNCTIONS
from blink.reasoning import ANSWER_MARKERS

BOX_OPEN, BOX_CLOSE = "\x02", "\x03"
"""What stands around a boxed answer in plain text, whichever way the model boxed it."""

_MARKERS = [
    (re.compile(r"<\|begin_of_box\|>"), BOX_OPEN),
    (re.compile(r"<\|end_of_box\|>"), BOX_CLOSE),
    (ANSWER_MARKERS, "\n"),
    (re.compile(r"<\|\w{1,30}\|>|</?(?:s|b|i|u|em|strong)>"), ""),  # <|im_end|>, <b>
    (re.compile(r"</?(?:[A-Za-z_]{2,30}|p) ?/?>"), "\n"),  # any other tag: <step>, <br/>
]
_GREEK = "alpha beta gamma delta epsilon theta lambda mu rho sigma tau phi omega Delta Omega pi"
_SYMBOLS = {
    **dict.fromkeys(["left", "right", "displaystyle", "rm", "bf", "checkmark"], ""),
    **dict.fromkeys(["big", "Big", "bigl", "bigr", "Bigl", "Bigr", "bigg", "Bigg"], ""),
    **dict.fromkeys(["(", ")", "[", "]", "!"], ""),
    **dict.fromkeys([",", ";", ":", " ", "quad", "qquad"], " "),
    **dict.fromkeys(["circ", "degree"], "°"),
    **dict.fromkeys(["times", "cdot"], "×"),
    **dict.fromkeys(["le", "leq", "leqslant"], "≤"),
    **dict.fromkeys(["ge", "geq", "geqslant"], "≥"),
    **dict.fromkeys(["ne", "neq"], "≠"),
    **dict.fromkeys(["vert", "lvert", "rvert", "mid"], "|"),
    **dict.fromkeys(["Rightarrow", "implies", "rightarrow", "to"], "→"),
    **dict(zip(_GREEK.split(), "αβγδεθλμρστφωΔΩπ", strict=True)),
    **{"sqrt": "√", "div": "/", "approx": "≈", "pm": "±", "infty": "∞", "lt": "<", "gt": ">"},
    **{"angle": "∠", "triangle": "△", "in": "∈", "cup": "∪", "therefore": "∴", "varphi": "φ"},
    **{"\\": "\n", "{": "⦃", "}": "⦄"},
}
_COMMAND = re.compile(r"\\([a-zA-Z]+|.)")
# "\begin{aligned}", the & of "x &= 1", and the space of "2 \left(3\right)", which is no aside.
_LAYOUT = re.compile(
    r"\\(?:begin|end)\{(?:align|equation|gather)\w{0,2}\*?\}|&(?==)|(?<=\d) (?=\\left\b)"
)
_GROUP = r"\{([^{}]*+)\}"
_FRACTION = re.compile(rf"\\[dtc]?frac ?(?:{_GROUP}|(\w)) ?(?:{_GROUP}|(\w))")
_BINOMIAL = re.compile(rf"\\[dt]?binom ?{_GROUP} ?{_GROUP}")
_BOX = re.compile(rf"\\(?:boxed|fbox) ?{_GROUP}")
_FONT_NAME = r"\\(?:text[a-z]{0,6}|math[a-z]{2,4}|mbox|boldsymbol|underline|operatorname) ?"
_FONT = re.compile(rf"(?:{_FONT_NAME}|\\overline(?=\{{[A-Z]{{2}}\}})){_GROUP}")
_ARGUMENT = re.compile(rf"([\^√_]) ?{_GROUP}")
_ROOT = re.compile(rf"√\[(\w{{1,2}})\] ?{_GROUP}")
# Braces that only group: "{1+2}^2", "2×{1+2}", and the inner pair of "\frac{{1}}{2}".
_GROUPING = re.compile(rf"(?<=[-+×/({{]){_GROUP}|(?<![\w}}\]]){_GROUP}(?=[\^!])")
# What would take only a part of the fraction that follows it: "1/", "2^", "sin ", "3".
_BINDS = re.compile(rf"(?:[/^√_\d)!}}] ?|\w|(?:{FUNCTIONS})[_^]?\d* ?)$")
_WHOLE_NUMBER = re.compile(r"(?<![\d.^_/√])(?<!\^-)\d+ ?$")
_SUPERSCRIPT = re.compile("[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_VULGAR_FRACTION = re.compile("(?<=\\d)(?=[¼-¾⅐-⅞])")
_PYTHON_POWER = re.compile(r"(?:(?<=[\d)])|(?<=\b[a-z])|(?<=\d[a-z]))\*\*(?=\d)")  # 2**3
_FACTORIAL = re.compile(r"(?<![\d.])\d{1,9}!(?= ?(?:\$|\\[)\]]))")  # "$5!$" is no exclamation
# The space of "3 sin (1/2)" and "2 log_2 (N)", whose bracket would pass for an aside.
_BEFORE_AN_ARGUMENT = re.compile(
    rf"(?<![A-Za-z])((?:{FUNCTIONS})(?:[_^]\w+)?) (?=\([\d./%]+\)|(?<!sec )\([A-Z]\))"
)
# A lone * between two operands is a product. Elsewhere it is emphasis or a bullet.
_EMPHASIS = re.compile(
    r"\*{2,}+|__|```[a-z]{0,10}$|`|(?<![\w)] )(?<![\w)])\*|\*(?! ?-?[\w(\\√])|^ ?#++ |^> ", re.M
)
_LOOKALIKES = str.maketrans("−–‐‑⁄÷·⋅’‘“”~⦃⦄\r\t", "----//××''\"\" {}  ", "${}")
_BULLET = re.compile(r"(?<=\n) ?[-•] ")
_NESTING = 10


def plain(text: str) -> str:
    """`**\\boxed{\\frac{1}{2}}**` becomes `1/2` between BOX_OPEN and BOX_CLOSE.

    A command that is not known keeps its backslash, so that no part of it passes for an answer.
    """
    text = unboxed(text)
    if "<" in text or "[" in text:
        for marker, replacement in _MARKERS:
            text = marker.sub(replacement, text)
    if not text.isascii():
        text = _SUPERSCRIPT.sub(r"^\g<0>", _VULGAR_FRACTION.sub(" ", text))
        text = unicodedata.normalize("NFKC", text.replace("º", "°"))
    text = re.sub(r"  +", " ", text)
    if "!" in text:
        text = _FACTORIAL.sub(r"(\g<0>)", text)
    if "\\" in text or "{" in text:
        text = _latex(text)
    if " (" in text:
        text = _BEFORE_AN_ARGUMENT.sub(r"\1", text)
    if "**" in text:
        text = _PYTHON_POWER.sub("^", text)
    if "pi" in text:
        text = re.sub(r"(?<=[\d*]) ?pi\b|\bpi(?=/)", "π", text)
    text = _BULLET.sub("", _EMPHASIS.sub("", text).translate(_LOOKALIKES))
    return re.sub(r"  +", " ", re.sub(r"[\^*×] ?°", "°", text)).strip()


def unboxed(text: str) -> str:
    return text.replace(BOX_OPEN, "").replace(BOX_CLOSE, "")


def _latex(text: str) -> str:
    text = re.sub(r"(?<=\d)\\,(?=\d{3})", ",", text.replace("{,}", ","))
    text = _COMMAND.sub(_symbol, _LAYOUT.sub("", text))
    for _ in range(_NESTING):  # Innermost braces first.
        before = text
        text = _FONT.sub(r"\1", text)
        text = _ARGUMENT.sub(_argument, text)
        text = _ROOT.sub(r"((\2)^(1/\1))", text)
        text = _BINOMIAL.sub(r" binom(\1,\2)", text)
        text = _FRACTION.sub(_fraction, text)
        text = _BOX.sub(rf"{BOX_OPEN}\1{BOX_CLOSE}", text)
        text = _GROUPING.sub(lambda m: _operand(m[1] or m[2] or ""), text)
        if text == before:
            break
    # What is left of a box holds braces of its own, and ends with its line.
    text = re.sub(r"\\boxed ?\{([^\n]{1,300})\}", rf"{BOX_OPEN}\1{BOX_CLOSE}", text)
    text = re.sub(rf"{_FONT_NAME}|\\boxed\b", "", text).replace("}{", ";")
    return re.sub(r"(\\[a-zA-Z]+)\{", r"\1 ", text)


def _symbol(command: re.Match[str]) -> str:
    name = command[1]
    if name in _SYMBOLS:
        return _SYMBOLS[name]
    if name != "binom" and re.fullmatch(FUNCTIONS, name):
        # A space keeps the name apart from a letter or a figure on either side.
        before, after = (command.string[n : n + 1] for n in (command.start() - 1, command.end()))
        return " " * (before not in "|(") + name + " " * after.isalnum()
    return command[0] if name.isalpha() else name


def _operand(text: str) -> str:
    text = text.strip()
    return text if re.fullmatch(r"-?[\d.]+|.?", text) else f"({text})"


def _argument(match: re.Match[str]) -> str:
    """Brackets also keep 2^{3}4 from becoming 2^34."""
    runs_on = re.match(r" ?\d|[!^]", match.string[match.end() : match.end() + 2])
    return match[1] + (f"({match[2].strip()})" if runs_on else _operand(match[2]))


def _fraction(match: re.Match[str]) -> str:
    """Top over bottom, in brackets wherever its neighbours would change its meaning."""
    top, bottom = _operand(match[1] or match[2] or ""), _operand(match[3] or match[4] or "")
    before = match.string[max(0, match.start() - 12) : match.start()]
    after = match.string[match.end() : match.end() + 8]
    if re.match(r" ?(?:[\d^!]|\\[dtc]?frac)", after):
        return f"({top}/{bottom})"
    if _WHOLE_NUMBER.search(before) and top.isdigit() and bottom.isdigit():
        return f" {top}/{bottom}"  # two and a half
    return f"({top}/{bottom})" if _BINDS.search(before) else f"{top}/{bottom}"
