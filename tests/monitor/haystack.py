"""Simulated features in which it is known which signals matter, for tests and benchmarks."""

import json
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit, logit

from blink.monitor.inputs import signal_matrix
from blink.signals.schema import ANSWER_PROBABILITY, DENSE, RELIANCE

# Of every family, the user's own included, since a monitor weighs families against each other.
NOISE = (
    *("h_full", "h_ans", "h_max", "perplexity", "margin", "v_thinking_auc", "v_ans_end"),
    *(*ANSWER_PROBABILITY, *RELIANCE, *DENSE),
    *(f"own_{number}" for number in range(14)),
)


@dataclass(frozen=True)
class Haystack:
    """50 log-normal signals of noise, and `planted` ones that share `strength` between them."""

    strength: float = 0
    """The standard deviation of the log-odds of a right answer."""
    right: float = 0.35
    """The chance of a right answer where those are at their median."""
    planted: tuple[str, ...] = ("needle",)
    group_size: int = 1
    """A group shares half of every signal's variance."""

    def draw(self, rng, n, dataset="d"):
        """The features, and each answer's true chance of being right."""
        names = list(dict.fromkeys([*self.planted, *NOISE]))
        group = np.arange(n) // self.group_size
        normal = rng.normal(size=(2, n, len(names)))
        z = (normal[0] + normal[1][group]) / np.sqrt(2)
        effect = z[:, : len(self.planted)].sum(axis=1) / np.sqrt(len(self.planted))
        chance = expit(logit(self.right) + self.strength * effect)
        frame = pl.DataFrame(np.exp(0.3 * z), names).with_columns(
            model=pl.lit("m"),
            dataset=pl.lit(dataset),
            id=pl.int_range(n).cast(pl.String).str.zfill(6),
            group=group,
            correct=rng.random(n) < chance,
        )
        return frame, chance

    def frame(self, seed, n, dataset="d"):
        return self.draw(np.random.default_rng(seed), n, dataset)[0]


def with_heads(frame, rng, layers, heads, echo=0.0):
    """Add the column `heads`. Head 0 of layer 0 rises by `echo` standard deviations if right."""
    masses = rng.normal(0.3, 0.05, (frame.height, 2, layers, heads))
    masses[:, 1, 0, 0] += 0.05 * echo * frame["correct"].to_numpy()
    keys = [f"{span}_{layer}" for span in ("thinking", "answer") for layer in range(layers)]
    rows = masses.round(5).reshape(frame.height, len(keys), heads).tolist()
    return frame.with_columns(
        heads=pl.Series([json.dumps(dict(zip(keys, row, strict=True))) for row in rows])
    )


def scores(monitor, frame):
    """How the monitor ranks these answers, whether or not it would accept any."""
    scorer = monitor.record.policy.scorer
    return scorer.score(signal_matrix(frame, list(scorer.terms)))
