"""Features of models whose habit of looking is known. No model is involved.

In all of them V falls by dilution, and wrong answers are longer, so both traps are set.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit

_VISUAL, _TEXT = 64, 40  # tokens of the prompt


@dataclass(frozen=True)
class Habit:
    kept: float
    """The share of the image's weight that a typical item has left when the reasoning ends."""
    harm: float = 0
    """What looking one standard deviation less adds to the log-odds of an error."""

    def features(self, rng, items, tokens=300, dataset="d"):
        group = np.arange(items) // 2
        steadiness, difficulty = (
            rng.normal(size=(2, items)) + rng.normal(size=(2, items))[:, group]
        ) / np.sqrt(2)
        wrong = rng.random(items) < expit(-0.4 + difficulty - self.harm * steadiness)
        length = np.round(tokens * np.exp(0.4 * difficulty + rng.normal(0, 0.2, items)))
        kept = self.kept * np.exp(0.5 * steadiness)

        def weight(progress):
            return kept**progress * rng.lognormal(0, 0.1, items)

        def v(progress):
            image = _VISUAL * weight(progress)
            return image / (image + _TEXT + progress * length)

        columns = {"correct": ~wrong, "reasoning_length": length, "group": group}
        columns |= {"v_start": v(0), "v_end_think": v(1), "v_ans_end": v(1)}
        columns["v_thinking_mean"] = np.mean([v(at) for at in np.linspace(0, 1, 20)], axis=0)
        width = np.minimum(64, (length - 32) / 3)
        middles = {"early": (32 + width / 2) / length, "late": 1 - width / 2 / length}
        for side, middle in middles.items():
            share = 1 / (1 + _TEXT / _VISUAL / weight(middle))
            columns[f"share_window_{side}"] = np.where(width >= 8, share, np.nan)
        columns |= {"window_reach": middles["late"] - middles["early"], "image_nearness": 0.5}
        for third, middle in {"early": 1 / 6, "mid": 1 / 2, "late": 5 / 6}.items():
            measured = np.arange(items) < 60
            columns[f"reliance_{third}"] = np.where(measured, 0.7 * weight(middle), np.nan)
        return pl.DataFrame(columns | {"model": "m", "dataset": dataset})


KEEPS_LOOKING = Habit(kept=1)
LOOKS_LESS = Habit(kept=0.4)
STOPS_HARMLESSLY = Habit(kept=0.01)
STOPS_HARMFULLY = Habit(kept=0.01, harm=1)
