"""The ways in which a response names an option by its letter, or says yes or no.

Each pattern is put together from named parts, and comes with examples of what it matches.
"""

import re

# "Option ", "most likely ", "it must be ", an opening quote
_FILLER = (
    r"(?:(?i:option|choice|letter|(?:most )?likely|probably|clearly|therefore|thus|indeed"
    r"|actually|the|only|it(?:'s| is| must be| has to be)|选项),? ?|[-\"'✅ ])*+"
)
_BRACKETED = r"[(\[] ?(?P<bracketed>[A-Za-z]{1,2}) ?[)\]]"  # "(b)", "[C]"
# "B" and "AB", but not the start of "Blue", "I'm", "T-shirt" or "U.S."
_CAPITAL = r"(?P<bare>[A-Z]{1,2})(?![A-Za-z\d_]|['-]\w|\.[A-Z]\.)"
_SMALL = r"(?P<lower>[a-z])(?=[.)]?$|[.)] )"  # "b" and "b) red", but not "a cat"

LETTER = re.compile(rf"{_FILLER}(?:{_BRACKETED}|{_CAPITAL}|{_SMALL})")
"""At the start of an answer: "B", "Option (b)", "probably C"."""

_AND_OR = r" ?(?:[,;/]|,? ?\(?(?:and|or|&|或|和|、)) ?(?:maybe |possibly |perhaps )?"
SECOND_LETTER = re.compile(
    rf"(?:{_AND_OR}(?:option )?| |(?=\())\(?([A-Z])\)?(?=[.,]|$| (?:and|or|are|[A-Z])\b)",
)
"""After a letter, another: " or B", ", C.", " (or maybe D)", " B C D". Not ", C is wrong"."""

NEXT_OPTION = re.compile(r"[,;]? (?:or |and )?\(?([A-Z])[.):] ")
"""Where a line goes on to another option: the " (B) " of "(A) red (B) green"."""

_IS_WRONG = r" (?:is|are|seems|looks) (?:not|incorrect|wrong|too|false|ruled out|impossible)\b"
_CANNOT_BE = r" (?:can ?not|can't|isn't|does not|doesn't|fails)\b"
REJECTED = re.compile(rf"{_IS_WRONG}|{_CANNOT_BE}| ?[=+<>^]")
"""After a letter that is not being picked: " is wrong", " cannot be", and the " =" of "F = ma"."""

AFTER_A_LETTER = re.compile(r" (?:is|because|since|as|which|and|with|based|for|given)\b")
"""After an "A" or "I" that is a letter and no word: "A because …", unlike "A triangle"."""

WHAT_REMAINS = re.compile(
    r".*(?:[,;] (?:and )?(?:so|thus|hence|therefore|but|leaving|which leaves)|;| so"
    r"|(?<!anything)(?<! all) but),? "
    r"|(?i:so|thus|hence|therefore|(?:since|as|because) [^,]*+),? "
)
"""All that leads up to the pick, when options are ruled out: "it cannot be A, so ", "Hence "."""

_CHOICE_IS = r"\b(?:option|choice|match|letter)\b[^.\n:]{0,60}?(?: is| be|:)"  # "the best match is"
_PICKS = (  # "which corresponds to", "I choose"
    r"\b(?:correspond(?:s|ing)? (?:to|with)|match(?:es|ing)|aligns with|closest to|choose|select"
    r"|pick|go with|leaves|which is|it is|it's|i\.e\.,?|so(?= option| choice))|对应|选"
    r"|,(?= (?:option|choice) [A-Z]\W*\Z)"
)
_A_LETTER_FOLLOWS = (
    r"(?=(?P<after>(?:option |choice |选项|项)? ?\(?(?-i:[A-Z])(?![A-Za-z\d]).{0,80}))"
)
_A_LETTER = r"(?<![\w(])(?P<before>\(?(?-i:[A-Z])\)?)"
_IS_RIGHT = r" is (?:the )?(?:correct|right answer|best|answer|closest)|(?:选项)?正确"
_IS_TICKED = r"[.):] .{0,200}?(?:\bis (?:the )?correct|[-(:] ?correct|✓|✅)"  # ". green ✓"
ENDORSED = re.compile(
    rf"(?:{_CHOICE_IS}|{_PICKS})\s{{0,3}}:?\s{{0,3}}{_A_LETTER_FOLLOWS}"
    rf"|{_A_LETTER}(?:{_IS_RIGHT}|{_IS_TICKED})",
    re.I,
)
"""A pick in prose: "which matches option C" (`after`), or "B is correct" (`before`)."""

LISTED = re.compile(r"^[-* (]*+(?:Option )?([A-Z])\**[.):].*", re.M)
"""A line of a list of the options: "A. red", "- Option B: too small"."""

PRAISED = re.compile(
    r"answer(?: is|\W*:)|boxed|_of_box|(?<!not )(?<!not the )\bcorrect\b|✓|✅", re.I
)
"""In such a line, a sign that it is the pick: "correct", a tick, a box. Not "not correct"."""

IN_A_SENTENCE = re.compile(r"(?<!not )(?<!\w)\(([A-Z])\)|(?:\b(?:is|as|be) |: )([A-Z])[.)] ")
"""A letter that a sentence cites: "… shown in (C)", "… is best described as F. green"."""

ENDS_IN_A_LETTER = re.compile(r" is ([A-Z])\.?$")
"""A sentence such as "The nearest is C."."""

_OPENING = r"^(?:(?i:therefore|thus|so|hence|conclusion|based on [^,]{1,60})[,:]? )?\W*"
_BEFORE_THE_LAST_WORD = r"(?:(?<![Yy]es)[,:]|\bso|\b(?:statement|claim) is) (?=\w+\W*$)"
# "Yes, …", but not "yes or no" or "true size".
_YES = r"yes\b(?! ?(?:or|and|/) ?no\b|,? no\W*$)|true\b(?! \w)|是的|是\W*$"
# "No, …" and "No it is not", but not "No gap is visible".
_NO = r"(?:no|false)\b(?![-/]\w| (?!(?:it|the|they|there|because|since|as)\b)\w)|(?:不是|否)(?!\w)"
YES_OR_NO = re.compile(rf"(?:{_OPENING}|{_BEFORE_THE_LAST_WORD})(?i:(?P<yes>{_YES})|(?P<no>{_NO}))")
"""A sentence's first or last word: "Therefore, yes, …", "They differ, so no."."""

SUBCLAUSE = re.compile(r"^(?:if|when) [^,]+, |,? (?:because|since|while|whereas) .*", re.I)
"""A clause whose options are not picks: " because the red one is smaller"."""
