"""Which columns of a table of features a monitor may draw on."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from blink.data.rows import column_name
from blink.monitor.settings import MonitorSettings
from blink.signals import schema
from blink.signals.heads import HEAD_PREFIX, unpack_heads
from blink.stats.study import NORMAL_STOP, Cell

# A new question comes without evidence boxes, and is not put through the blindfold.
_UNASKABLE = ("a_bbox_", "rvar_", "enrichment_", "evidence_tokens", "drop_")
_TEXT = {
    *("h_full", "h_ans", "h_max", "h_thinking", "perplexity", "margin"),
    *("length", "reasoning_length", "answer_length", "prompt_length"),
    *("repetition", "answer_in_reasoning"),
    *(name for name in schema.PREFIXES if name.startswith("h_")),
}
_FAMILIES: dict[str, Collection[str]] = {
    "kind": schema.KIND,
    "answer": schema.ANSWER_PROBABILITY,
    "text": _TEXT,
    "reliance": schema.RELIANCE,
    "agreement": schema.AGREEMENT,
    "attention": {*schema.COUNTS, *schema.SIGNALS},  # all that remain
}
TEXT_ONLY = ("kind", "answer", "text")
"""The families that take no look inside the model."""
LEAST_KNOWN = 0.5
"""A signal must have a value for this share of the answers."""


def family_of(name: str) -> str:
    if column_of(name) == "heads":
        return "heads"
    return next((family for family, names in _FAMILIES.items() if name in names), "own")


def column_of(name: str) -> str:
    """The column of features that holds a signal."""
    return "heads" if name.startswith(HEAD_PREFIX) else name


@dataclass(frozen=True)
class Answers:
    """Labelled answers, with the signals that a monitor may use."""

    names: Sequence[str]
    values: np.ndarray
    """(answers, names), with NaN where an answer lacks the signal."""
    correct: np.ndarray
    groups: np.ndarray
    datasets: np.ndarray

    def __len__(self) -> int:
        return len(self.correct)

    @classmethod
    def of(cls, answers: Cell, settings: MonitorSettings) -> Answers:
        names = [name for name in answers.signals if _allowed(name, answers.frame, settings)]
        if "heads" in answers.frame and "heads" not in settings.ignore:
            names += sorted({n for heads in answers.frame["heads"] for n in unpack_heads(heads)})
        found = cls.named(answers, names)
        columns = zip(names, found.values.T, strict=True)
        return found.only([name for name, values in columns if _usable(values, found.correct)])

    @classmethod
    def named(cls, answers: Cell, names: Sequence[str]) -> Answers:
        values = signal_matrix(answers.frame, names)
        return cls(names, values, answers["correct"], answers.groups, answers["dataset"])

    def where(self, keep: np.ndarray) -> Answers:
        _, groups = np.unique(self.groups[keep], return_inverse=True)
        return Answers(
            self.names, self.values[keep], self.correct[keep], groups, self.datasets[keep]
        )

    def columns(self, names: Collection[str]) -> np.ndarray:
        place = {name: index for index, name in enumerate(self.names)}
        return self.values[:, [place[name] for name in names]]

    def only(self, names: Collection[str]) -> Answers:
        return replace(self, names=list(names), values=self.columns(names))

    def of_families(self, *families: str) -> list[str]:
        return [name for name in self.names if family_of(name) in families]


def answered(runs: Cell) -> Cell:
    """The runs that a monitor could accept: those that ended by themselves, with an answer."""
    parsed = pl.col("parsed").fill_null(True) if "parsed" in runs.frame else True
    return runs.where(NORMAL_STOP & parsed)


def signal_matrix(frame: pl.DataFrame, names: Sequence[str]) -> np.ndarray:
    """(rows, names). A signal that a row or the whole table lacks is NaN."""
    values = np.full((frame.height, len(names)), np.nan)
    present = set(frame.columns)
    for index, name in enumerate(names):
        if name in present:
            values[:, index] = frame[name].to_numpy()
    heads = {index: name for index, name in enumerate(names) if name.startswith(HEAD_PREFIX)}
    if heads and "heads" in present:
        for row, masses in zip(values, map(unpack_heads, frame["heads"]), strict=True):
            row[list(heads)] = [masses.get(name, np.nan) for name in heads.values()]
    return values


def _allowed(name: str, frame: pl.DataFrame, settings: MonitorSettings) -> bool:
    family = family_of(name)
    if not {name, family}.isdisjoint(map(column_name, settings.ignore)):
        return False
    if family != "own" and name.startswith(_UNASKABLE):
        return False
    if family == "reliance":  # A study may have measured it on only some of its items.
        return "reliance_mean" in frame and not frame["reliance_mean"].has_nulls()
    return family != "agreement" or settings.budget == "resample"


def _usable(values: np.ndarray, correct: np.ndarray) -> bool:
    """Not if most answers lack it, nor if it is the label under another name."""
    known = ~np.isnan(values)
    if known.mean() < LEAST_KNOWN:
        return False
    right, wrong = (set(values[known & kind].tolist()) for kind in (correct, ~correct))
    return not (len(right) <= 1 and len(wrong) <= 1 and right != wrong)
