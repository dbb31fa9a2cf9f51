"""Models that answer the same items with known differences, for tests and benchmarks."""

from dataclasses import dataclass

import numpy as np
import polars as pl

UP_TO = 2 ** np.arange(4, 14)
_VISUAL, _TEXT = 64, 40  # tokens of the prompt


@dataclass(frozen=True)
class Items:
    """Items in groups that share their difficulty, their picture and how they take to a change."""

    group: np.ndarray
    traits: np.ndarray
    """Ease, log length, log weight of the image, and gain from a change. Each is N(0, 1)."""

    @classmethod
    def draw(cls, rng, n, group_size=1):
        group = np.repeat(np.arange(n), 1 + rng.poisson(group_size - 1, n))[:n]
        return cls(group, (rng.normal(size=(n, 4)) + rng.normal(size=(n, 4))[group]) / np.sqrt(2))


@dataclass(frozen=True)
class Condition:
    """Its attention ignores content, but for the image's `weight`, so V falls by dilution."""

    skill: float = 0.5
    tokens: float = 300
    weight: float = 1
    uneven: float = 0
    """How much its skill, length and weight vary with an item's gain."""

    def answer(self, rng, items, model, responses=1, dataset="d"):
        item = np.repeat(np.arange(len(items.group)), responses)
        ease, wordiness, pull, gain = items.traits[item].T
        luck = rng.normal(size=(4, len(item)))
        shift = self.uneven * gain
        length = np.round(self.tokens * np.exp(0.4 * wordiness + 0.3 * luck[0] + 0.2 * shift)) + 1
        image = _VISUAL * self.weight * np.exp(0.3 * pull + 0.1 * luck[1] + 0.2 * shift)

        def mean_v(tokens):
            return image / tokens * np.log1p(tokens / (image + _TEXT))

        columns = {
            "item": item.astype(str),
            "id": [f"{name}#{index % responses}" for index, name in enumerate(item)],
            "group": items.group[item].astype(str),
            "correct": self.skill + ease + shift + luck[2] > 0,
            "length": length + 5,
            "reasoning_length": length,
            "h_full": np.exp(-1 - 0.2 * ease + 0.2 * luck[3]),
            "v_thinking_mean": mean_v(length),
            **{f"v_upto_{n}": np.where(length >= n, mean_v(n), np.nan) for n in UP_TO},
        }
        names = {"model": model, "dataset": dataset, "termination": "normal_stop"}
        return pl.DataFrame(columns | names).fill_nan(None)
