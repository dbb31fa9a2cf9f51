"""Short text: equal but for letter case, accents, spacing and punctuation."""

import re
import unicodedata
from collections.abc import Iterator

from blink.grading.statements import Reply, first_sentence, read, refuses

# Punctuation counts where it changes the meaning: 2.5, −4, C++, A−, x < 1.
_TOKEN = re.compile(
    r"\d+(?:\.\d+)?|[\u3040-\u9fff]|[^\W\d_\u3040-\u9fff]+|[+<>=≤≥√±∞]|(?<!\w)-(?=\w)|(?<=\w)[-#]$"
)
_ARTICLE = re.compile(r"^(?:the|an?) (?=(?!and\b|or\b)[a-z]{2})")
_DENIED = re.compile(
    r"(?:\b(?:(?:can)?not|no|never|neither|nor|than|or|except|unlike|instead of)|n't|不是)"
    r"(?: (?:be|the|a|an|in|on|at))* ?[\"'(]?$"
)
_VERB = r"(?:is|are|was|were|be|it's|reads?|says?|shows?)"
_OPENS = re.compile(
    rf"(?:^|[:\"'=是为]|\b(?:{_VERB}(?: \w+ed| written| shown)?(?: (?:as|at|by|from|in|on|of))?"
    r"|called|named) )\W*(?:(?:the|a|an) )?$"
)
_CLOSES = re.compile(
    r"$| ?[.,;:!\"'()。\n]| - | (?:is|are|was|were|has|which|that|as|because|since|located|based"
    r"|according|in|on|at|with)\b"
)
_PROSE = re.compile(rf"\b(?:{_VERB}|has|have|can|The|It|This|I|you|me|[Nn]ote)\b|[:?!|]")
# After "cat": " or dog", ", dog and horse", ", dog, horse". Not the ", France" of "Paris, France".
_ONE_OF_SEVERAL = re.compile(r"[\"']?(?:(?:, \w+)*,? or |(?:, \w+)+(?:,|,? and) \w+\W*$)")
_LEAD_IN = re.compile(
    r"^(?:(?:therefore|thus|so|based on [^,]{1,60}), )?"
    r"(?:the|it|this)\b[^:\"\n]{0,100}?(?: (?:is|are|was|reads|says)\b:?|:)\s",
    re.I,
)
# A full stop alone does not end a name or an address: "Acme Co. Ltd.", "No. 9, St. Anne Road".
_NEXT_SENTENCE = re.compile(r"(?<=[.!])\s+(?=(?:The|It|This|That|There|These|I|We|You|Let)\b)")


def key(text: str) -> str:
    """Equal keys mean the same phrase."""
    text = _ARTICLE.sub("", _folded(text).strip(". "))
    return "".join(map(_delimited, _TOKEN.findall(text)))


def mentions(text: str, phrase: str) -> Iterator[tuple[str, str]]:
    """What comes before and after each whole-word mention of `phrase` that is not denied."""
    wanted, text = key(phrase), _folded(text)
    tokens = list(_TOKEN.finditer(text))
    for start, first in enumerate(tokens):
        seen = ""
        for last in tokens[start:]:
            seen += _delimited(last[0])
            if not wanted.startswith(seen):
                break
            if seen == wanted and not _DENIED.search(text[: first.start()][-30:]):
                yield text[: first.start()], text[last.end() :]


def read_phrase(reply: Reply) -> str | None:
    """The sentence that gives the answer, with any further lines of the same name or address."""
    return read(reply, _stated, _unstated, joined=True)


def is_prose(phrase: str) -> bool:
    return bool(_PROSE.search(phrase))


def without_lead_in(phrase: str) -> str:
    """ "The shop is Acme." becomes "Acme"."""
    return " ".join(_LEAD_IN.sub("", phrase).split()).strip('."。') or phrase


def same_phrase(given: str, reference: str) -> bool:
    """Whether `given` names the reference as a phrase of its own: "York" is not in "New York"."""
    if not key(reference):
        return given.rstrip(". ") == reference.rstrip(". ")
    return key(given) == key(reference) or any(
        len(before) <= len(first_sentence(given))
        and _OPENS.search(before)
        and _CLOSES.match(after)
        and not _ONE_OF_SEVERAL.match(after)
        for before, after in mentions(given, reference)
    )


def _stated(statement: str) -> str | None:
    return None if refuses(statement) else _NEXT_SENTENCE.split(statement)[0] or None


def _unstated(reply: Reply) -> str | None:
    if not (conclusions := reply.conclusions()):
        return None
    emphasised = (s for s in conclusions if any(phrase in s for phrase in reply.bold))
    sentence = next(emphasised, conclusions[0])
    prose, _, last = reply.text.rpartition(".\n\n")
    if prose and not _PROSE.search(last):  # The answer follows on a line of its own.
        return _stated(reply.paragraph(len(prose) + 1))
    start = re.search(r"\s+".join(map(re.escape, sentence.split())), reply.text)
    return _stated(reply.paragraph(start.start()) if start else sentence)


def _folded(text: str) -> str:
    text = text.casefold().replace("&", " and ")
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))


def _delimited(token: str) -> str:
    """Spaces between words do not count, but 1 23 is not 12 3."""
    return f"[{token}]" if token[0].isdigit() else token
