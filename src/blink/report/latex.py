"""A table as LaTeX, for a document that loads array, booktabs and longtable."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from math import floor, log10

from blink.report.captions import TABLES
from blink.report.run import KEYS
from blink.report.wording import EMPTY, show
from blink.tables import Row

# In characters of \footnotesize on a line of 6.5 inches.
_LINE, _PARAGRAPH, _GAP = 118, 40, 2
_SPECIAL = {
    **{letter: f"\\{letter}" for letter in "#$%&_{}"},
    **{letter: f"${letter}$" for letter in "<>|"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "−": "$-$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "β": r"$\beta$",
    "Δ": r"$\Delta$",
}


@dataclass(frozen=True)
class _Column:
    heading: str
    cells: list[str]
    numeric: bool

    @property
    def width(self) -> int:
        return min(max(map(len, [*self.heading.split(), *self.cells])), _PARAGRAPH)

    @property
    def alignment(self) -> str:
        if self.numeric or max(map(len, self.cells), default=0) <= _PARAGRAPH:
            return "r" if self.numeric else "l"
        return rf">{{\raggedright\arraybackslash}}p{{{_PARAGRAPH / 2:g}em}}"


def escape(text: str) -> str:
    escaped = "".join(_SPECIAL.get(c, c) if c.isprintable() else " " for c in text)
    # Empty braces keep a pair from becoming a ligature, and [ or * from joining the last row's \\.
    return re.sub(r"(?<=-)(?=-)|(?<=')(?=')|(?<=,)(?=,)|^(?=\s*[\[*])", "{}", escaped)


def latex_table(name: str, names: Sequence[str], rows: list[Row]) -> str:
    """An interval joins its estimate. A wide table comes in parts, which each repeat the keys."""
    used = [name for name in names if any(row[name] is not None for row in rows)] or names
    leading = {*KEYS, "coverage"} if name == "risk_coverage" else KEYS
    keys = [_column(key, rows) for key in used if key in leading]
    values = list(_estimates([column for column in used if column not in leading], rows))
    first, *rest = _parts(values, _LINE - _width(keys))
    title = TABLES[name].title.partition(" (")[0] if name in TABLES else name
    caption = rf"\caption{{{escape(title)}}} \\"
    parts = [_longtable(keys + first, caption), *(_continuation(keys, part) for part in rest)]
    preamble = r"\usepackage{array,booktabs,longtable}"
    opening = r"\begingroup\footnotesize\setlength{\tabcolsep}{4pt}"
    return "\n".join([f"% {name}.csv. Needs {preamble}", opening, *parts, r"\endgroup", ""])


def _style(name: str, rows: list[Row]) -> str:
    """One number of decimals for a whole column, so that its points line up."""
    sizes = [abs(row[name]) for row in rows if isinstance(row[name], float)]
    if not sizes or name in ("p", "p_robust", "q", "this_run", "published"):
        return ""
    return f".{min(max(2 - floor(log10(max(sizes) or 1)), 1), 6)}f"


def _column(name: str, rows: list[Row]) -> _Column:
    numeric, style = not any(isinstance(row[name], str) for row in rows), _style(name, rows)
    return _Column(name.replace("_", " "), [show(row[name], style) for row in rows], numeric)


def _estimates(names: list[str], rows: list[Row]) -> Iterator[list[_Column]]:
    """Each value's column, followed by that of its interval if it has one."""
    for name, following in zip(names, [*names[1:], ""], strict=False):
        if name.endswith(("_low", "_high")):
            continue
        columns = [_column(name, rows)]
        if following.endswith("_low"):
            ends = ((row[following], row[following.removesuffix("low") + "high"]) for row in rows)
            style = _style(name, rows)
            cells = [
                EMPTY if a is None else f"[{show(a, style)}, {show(b, style)}]" for a, b in ends
            ]
            columns.append(_Column("interval", cells, True))
        yield columns


def _width(columns: list[_Column]) -> int:
    return sum(column.width + _GAP for column in columns)


def _parts(values: list[list[_Column]], room: int) -> list[list[_Column]]:
    parts: list[list[_Column]] = [[]]
    for columns in values:
        if parts[-1] and _width(parts[-1] + columns) > room:
            parts.append([])
        parts[-1] += columns
    return parts


def _continuation(keys: list[_Column], part: list[_Column]) -> str:
    """A later part has only the rows with something to say, and takes no number of its own."""
    filled = [set(row) != {EMPTY} for row in zip(*(column.cells for column in part), strict=True)]
    columns = [replace(c, cells=list(compress(c.cells, filled))) for c in keys + part]
    return _longtable(columns) + "\n" + r"\addtocounter{table}{-1}"


def _longtable(columns: list[_Column], caption: str = "") -> str:
    def heading(column: _Column) -> str:
        if len(column.heading) <= column.width:
            return escape(column.heading)
        side, words = "r" if column.numeric else "l", map(escape, column.heading.split())
        return rf"\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}" + r"\\".join(words) + r"\end{tabular}"

    rows = zip(*(column.cells for column in columns), strict=True)
    head = r"\toprule " + " & ".join(map(heading, columns)) + r" \\ \midrule"
    lines = [
        rf"\begin{{longtable}}{{{''.join(column.alignment for column in columns)}}}",
        *([caption, rf"{head}\endfirsthead"] if caption else []),
        rf"{head}\endhead",
        r"\bottomrule\endfoot",
        *(" & ".join(map(escape, row)) + r" \\" for row in rows),
        r"\end{longtable}",
    ]
    return "\n".join(lines)
