"""LaTeX, Markdown and model markers, reduced to the plain text that a person would read.

Every pattern in this package is bounded or cannot backtrack, so time is linear in the response.
"""

import re
import unicodedata

from blink.reasoning import ANSWER_MARKERS, ANSWER_TAG

BOX_OPEN, BOX_CLOSE = "\x02", "\x03"
"""What stands around a boxed answer in plain text, whichever way the model boxed it."""

_MARKERS = [
    (re.compile(r"<\|begin_of_box\|>"), BOX_OPEN),
    (re.compile(r"<\|end_of_box\|>"), BOX_CLOSE),
    (ANSWER_MARKERS, "\n"),
    (re.compile(r"<\|\w{1,30}\|>|<end_of_utterance>|</?(?:s|b|i|u|em|strong|think)>"), ""),
]
_SHORT_ANSWER_TAG = re.compile(rf"<{ANSWER_TAG}>\s*+([^<\n]{{1,80}})\s*+</{ANSWER_TAG}>", re.I)
_SYMBOLS = {
    **dict.fromkeys(["left", "right", "displaystyle", "big", "Big", "rm", "bf"], ""),
    **dict.fromkeys(["(", ")", "[", "]", "!"], ""),
    **dict.fromkeys([",", ";", ":", " ", "quad", "qquad"], " "),
    **dict.fromkeys(["circ", "degree"], "°"),
    **dict.fromkeys(["times", "cdot"], "×"),
    **dict.fromkeys(["le", "leq"], "≤"),
    **dict.fromkeys(["ge", "geq"], "≥"),
    **{"pi": "π", "sqrt": "√", "div": "/", "approx": "≈", "pm": "±", "infty": "∞", "\\": "\n"},
    **{"angle": "∠", "triangle": "△", "Omega": "Ω", "mu": "μ", "{": "⦃", "}": "⦄"},
}
_COMMAND = re.compile(r"\\([a-zA-Z]+|.)")
_GROUP = r"\{([^{}]*+)\}"
_FRACTION = re.compile(rf"(\d ?)?\\[dtc]?frac ?(?:{_GROUP}|(\d)) ?(?:{_GROUP}|(\d))")
_BOX = re.compile(rf"\\(?:boxed|fbox) ?{_GROUP}")
_FONT_NAME = r"\\(?:text[a-z]{0,6}|math[a-z]{2,4}|mbox|boldsymbol|underline) ?"
_FONT = re.compile(_FONT_NAME + _GROUP)
_ARGUMENT = re.compile(rf"(\^|\\sqrt|_) ?{_GROUP}")
_CUBE_ROOT = re.compile(rf"\\sqrt\[(\d)\]{_GROUP}")
_SUPERSCRIPT = re.compile("[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_VULGAR_FRACTION = re.compile("(?<=\\d)(?=[¼-¾⅐-⅞])")
# A lone * between two operands is a product. Elsewhere it is emphasis or a bullet.
_EMPHASIS = re.compile(r"\*{2,}+|__|`|(?<![\w)] )(?<![\w)])\*|\*(?! ?[\w(\\√])|^ ?#++ |^> ", re.M)
_LOOKALIKES = str.maketrans("−–‐‑⁄÷·’‘“”~⦃⦄\r\t", "----//×''\"\" {}  ", "${}")
_BULLET = re.compile(r"(?<=\n) ?[-•] ")
_NESTING = 6


def plain(text: str) -> str:
    """`**\\boxed{\\frac{1}{2}}**` becomes `1/2` between BOX_OPEN and BOX_CLOSE."""
    text = text.replace(BOX_OPEN, "").replace(BOX_CLOSE, "")
    if "<" in text:
        text = _SHORT_ANSWER_TAG.sub(rf"{BOX_OPEN}\1{BOX_CLOSE}", text)
        for marker, replacement in _MARKERS:
            text = marker.sub(replacement, text)
    if not text.isascii():
        text = _SUPERSCRIPT.sub(r"^\g<0>", _VULGAR_FRACTION.sub(" ", text))
        text = unicodedata.normalize("NFKC", text.replace("º", "°"))
    text = re.sub(r"  +", " ", text)
    if "\\" in text or "{" in text:
        text = _latex(text)
    text = _BULLET.sub("", _EMPHASIS.sub("", text).translate(_LOOKALIKES))
    return re.sub(r"  +", " ", re.sub(r"[\^*×] ?°", "°", text)).strip()


def _latex(text: str) -> str:
    text = text.replace("{,}", ",").replace(r"\{", "⦃").replace(r"\}", "⦄")
    text = re.sub(r"(?<=\d)\\,(?=\d{3})", ",", text)
    for _ in range(_NESTING):  # Innermost braces first.
        before = text
        text = _FONT.sub(r"\1", text)
        text = _ARGUMENT.sub(lambda m: f"{_symbol(m[1])}{_operand(m[2])}", text)
        text = _CUBE_ROOT.sub(r"(\2)^(1/\1)", text)
        text = _FRACTION.sub(_fraction, text)
        text = _BOX.sub(rf"{BOX_OPEN}\1{BOX_CLOSE}", text)
        if text == before:
            break
    # What is left of a box holds braces of its own, and ends with its line.
    text = re.sub(r"\\boxed ?\{([^\n]{1,300})\}", rf"{BOX_OPEN}\1{BOX_CLOSE}", text)
    return _symbol(re.sub(_FONT_NAME, "", text))


def _symbol(text: str) -> str:
    return _COMMAND.sub(lambda m: _SYMBOLS.get(m[1], m[1]), text)


def _operand(text: str) -> str:
    text = text.strip()
    return text if re.fullmatch(r"-?[\d.]+|\\[a-zA-Z]+|.", text) else f"({text})"


def _fraction(match: re.Match[str]) -> str:
    whole = f"{match[1].strip()} " if match[1] else ""
    return f"{whole}{_operand(match[2] or match[3] or '')}/{_operand(match[4] or match[5] or '')}"
