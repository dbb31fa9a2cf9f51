import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

import blink
from blink.stats.engagement import adjusted_d

RNG = np.random.default_rng(0)
WRONG = RNG.random(500) < 0.4


def effects(length, weight):
    v = weight * RNG.lognormal(0, 0.2, 500) * 64 / (100 + length)
    frame = pl.DataFrame({"correct": ~WRONG, "v_thinking_mean": v, "reasoning_length": length})
    found = blink.analyze(frame, tables=["engagement", "trajectory"], resamples=400)
    raw = found["trajectory"].filter(position="thinking_mean")
    return raw.row(0, named=True), found["engagement"].row(0, named=True)


def test_wrong_answers_that_are_only_longer_do_not_look_less():
    raw, adjusted = effects(RNG.lognormal(5.5 + 0.6 * WRONG, 0.6).round(), 1)
    assert raw["ci_high"] < -0.5
    assert adjusted["ci_low"] < 0 < adjusted["ci_high"]


def test_a_real_difference_shows_when_all_lengths_are_equal():
    raw, adjusted = effects(np.full(500, 128), np.exp(-0.2 * WRONG))
    assert adjusted["d"] == pytest.approx(raw["d"], abs=0.05)
    assert adjusted["ci_high"] < -0.5


def test_the_adjustment_is_least_squares():
    held, values, copies = RNG.normal(size=(500, 2)), RNG.normal(WRONG), np.arange(500) % 3
    design = sm.add_constant(np.column_stack([WRONG, held]))
    fit = sm.OLS(values.repeat(copies), design.repeat(copies, axis=0)).fit()
    expected = fit.params[1] / np.sqrt(fit.scale)
    assert adjusted_d(1.0 * copies[None], values, WRONG, held) == pytest.approx([expected])
