"""Whether an answer is like those that a monitor was fitted on."""

from collections.abc import Iterable, Mapping

import numpy as np

from blink.monitor.inputs import Answers, family_of
from blink.settings import Settings
from blink.signals.schema import COUNTS

ALWAYS_WATCHED = (
    *("v_thinking_auc", "v_thinking_mean", "v_answer_mean", "h_full"),
    *("guess_rate", "visual_tokens", "prompt_length"),
)
"""These show another kind of picture or question, even where they do not predict errors."""


class Range(Settings):
    """The values of one signal that were seen, and those that still count as familiar."""

    lowest: float
    highest: float
    floor: float
    ceiling: float


def familiar_ranges(answers: Answers, used: Iterable[str]) -> dict[str, Range]:
    """Single heads are not watched: among hundreds, one is always out of its range."""
    wanted = dict.fromkeys((*ALWAYS_WATCHED, *used))
    present = set(answers.names)
    names = [name for name in wanted if name in present and family_of(name) != "heads"]
    seen = zip(names, answers.columns(names).T, strict=True)
    return {name: _range(name, values) for name, values in seen if not np.isnan(values).all()}


def outside(ranges: Mapping[str, Range], values: np.ndarray) -> np.ndarray:
    """`values` is (answers, ranges), and so is the result. An unknown value is not outside."""
    floors, ceilings = [r.floor for r in ranges.values()], [r.ceiling for r in ranges.values()]
    return (values < floors) | (values > ceilings)


def _range(name: str, values: np.ndarray) -> Range:
    """Wide, since an ordinary answer has to pass on a hundred signals at once."""
    lowest, highest = np.nanmin(values), np.nanmax(values)
    floor, ceiling = lowest - (highest - lowest), highest + (highest - lowest)
    if lowest > 0:  # A mass or an entropy cannot fall below 0, so it is far by its ratio.
        floor = lowest * np.sqrt(lowest / highest)
    if name in COUNTS:  # Questions from one template hardly differ in length.
        floor, ceiling = min(floor, lowest / 2), max(ceiling, 2 * highest)
    return Range(lowest=lowest, highest=highest, floor=floor, ceiling=ceiling)
