"""An answer that comes in a container: between `<answer>` tags, or as a field of JSON."""

import re

from blink.reasoning import ANSWER_TAG

LONGEST_BOXED = 80  # characters

# "<answer>5</answer>". One that is never closed must start a line or a sentence, unlike the one
# in "I will use <answer> tags".
_BLOCK = re.compile(
    rf"<({ANSWER_TAG})>(?P<closed>(?:(?!</?\1>).)*+)</\1>"
    rf"|(?:^|(?<=[\n.!?:。>]))[ ]{{0,4}}<{ANSWER_TAG}>(?P<open>(?:(?!</?{ANSWER_TAG}>).)*+)"
    rf"(?!</{ANSWER_TAG}>)",
    re.I | re.S,
)
# "</ answer >", "&lt;answer&gt;", and "answer>" without its opening bracket.
_UNTIDY_TAG = re.compile(
    rf"(?:< ?|&lt;|(?<![a-z_<])(?=/?answer>))(/?) ?({ANSWER_TAG}) ?(?:>|&gt;)", re.I
)
# What strays in at either end of an answer: ": 4", "4<", and a line break that is spelt out.
_STRAY = re.compile(r"\A(?::|\\n(?![a-z]))+|(?:<|\\n)\Z")
# What stands between two answers that are given together: nothing, ", " or " or ".
_JOINT = re.compile(r"\s*+,?\s*+(?:and|or)?\s*+")
# '"B"', "'B'", "[3, 8]", "5", "true"
_VALUE = r"""\s*:\s*("(?:[^"\\]|\\.)*+"|'[^']*+'|\[[^\[\]]*+\]|[-\w.]++)(?=\s*+[,}]|\s*+$)"""
_FIELDS = [
    re.compile(rf"""[{{,]\s*+["']?(?:{names})["']{_VALUE}""", re.I)
    for names in ("final[_ ]?answer", "answer", "choice|option|result|prediction|count|total")
]
_ONLY_FIELD = re.compile(rf"""\A\W*\{{\s*["']\w+["']{_VALUE}\s*\}}\W*\Z""")  # {"cubes": 5}


def unpacked(text: str) -> str:
    """Only what the container holds counts, whatever is said around it. A short one is boxed."""
    text = _UNTIDY_TAG.sub(r"<\1\2>", text) if ">" in text or "&gt;" in text else text
    blocks = [block for block in _BLOCK.finditer(text) if _content(block)] if "<" in text else []
    if not blocks:
        return _field(text) or text
    parts = [_contents(blocks[-1])]
    for earlier, later in zip(blocks[-2::-1], blocks[::-1], strict=False):
        joint = text[earlier.end() : later.start()]
        if not _JOINT.fullmatch(joint):
            break
        parts += [joint, _contents(earlier)]
    return "".join(reversed(parts))


def _content(block: re.Match[str]) -> str:
    content = _STRAY.sub("", (block["closed"] or block["open"] or "").strip()).strip()
    lines = list(dict.fromkeys(content.splitlines()))
    # Guesses on lines of their own are a list, and the last of them is no answer.
    return ", ".join(lines) if all(line.strip().isalnum() for line in lines) else content


def _contents(block: re.Match[str]) -> str:
    content = _content(block)
    return _field(content) or _boxed(content)


def _field(text: str) -> str | None:
    for field in (*_FIELDS, _ONLY_FIELD) if "{" in text else ():
        if values := field.findall(text):
            value = values[-1][1:-1] if values[-1][0] in "\"'" else values[-1]
            if value[:1] == "[" and "," not in value:
                value = value.strip("[] \"'")
            return _boxed(re.sub(r'\\([\\"])', r"\1", value)) if value != "null" else " "
    return None


def _boxed(content: str) -> str:
    """Several sentences, or one that has a box or a cue of its own, are read like any prose."""
    if len(content) > LONGEST_BOXED or re.search(
        r"\n|box|(?i:answer)|答案|[a-z]\. ?[A-Z]", content
    ):
        return f"\n{content}\n"
    return f"<|begin_of_box|>{content}<|end_of_box|>"
