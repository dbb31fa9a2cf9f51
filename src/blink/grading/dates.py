"""Dates, in figures or with the month's name."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from blink.grading.statements import Reply, read

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?)"
)
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_YEAR = r"(?:\d{4}|'?\d\d)"
_DATE = re.compile(
    rf"(?<![\da-z])(?:\d{{4}} ?[-/.年] ?(?:\d\d?|{_MONTH}) ?[-/.月] ?\d\d?"
    rf"|\d\d? ?(?P<mark>[-/.]) ?\d\d? ?(?P=mark) ?{_YEAR}"
    rf"|{_DAY}(?: of)?[-/ ]?{_MONTH}[.,]?[-/ ]?{_YEAR}"
    rf"|{_MONTH}\.?[-/ ]{_DAY},?[-/ ]{_YEAR}"
    r"|\d{4}(?:19|20)\d\d|(?:19|20)\d{6})(?!\d)",
    re.I,
)


@dataclass(frozen=True)
class Date:
    text: str
    day_first: date
    month_first: date
    """The two readings of 03/04/2018. They are one and the same where the form settles it."""


def as_date(text: str) -> Date | None:
    match = _DATE.fullmatch(text.rstrip(". "))
    return _date(match[0]) if match else None


def read_date(reply: Reply) -> Date | None:
    return read(reply, _only_date, _unstated)


def same_date(given: Date, reference: Date) -> bool:
    """Both are read in the same order, so 03/04/2018 is 3 April or March 4, but not 04/03/2018."""
    return given.day_first == reference.day_first or given.month_first == reference.month_first


def _date(text: str) -> Date | None:
    parts = re.findall(rf"\d+|{_MONTH}", text.lower())
    if len(parts) == 1:
        year_last = text[4:6] in ("19", "20")
        parts = [text[:2], text[2:4], text[4:]] if year_last else [text[:4], text[4:6], text[6:]]
    a, b, c = parts
    if len(a) == 4 and a.isdigit():
        first = second = _calendar(a, b, c)
    else:
        first, second = _calendar(c, b, a), _calendar(c, a, b)
    either = first or second
    return Date(text, either, second or either) if either else None


def _calendar(year: str, month: str, day: str) -> date | None:
    with suppress(ValueError):
        century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
        number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
        return date(century + int(year), number, int(day))
    return None


def _only_date(text: str) -> Date | None:
    """The first date of a text, if any others are the same day written another way."""
    dates = [found for match in _DATE.finditer(text) if (found := _date(match[0]))]
    return dates[0] if dates and all(same_date(other, dates[0]) for other in dates) else None


def _unstated(reply: Reply) -> Date | None:
    if reply.has_a_box:
        return None
    places = [reply.text, " ; ".join(reply.bold), *reply.conclusions()]
    return next(filter(None, map(_only_date, places)), None)
