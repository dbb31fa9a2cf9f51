import numpy as np
import polars as pl
import pytest
from scipy import stats

import blink


def table(early, late, items=200):
    rng = np.random.default_rng(0)
    level = rng.lognormal(0, 0.4, items)
    thirds = {"early": early, "mid": (early + late) / 2, "late": late}
    columns = {f"reliance_{k}": v * level + rng.normal(0, 0.01, items) for k, v in thirds.items()}
    frame = pl.DataFrame(columns)
    unmeasured = pl.DataFrame({"h_full": [0.5] * 30})
    found = blink.analyze(pl.concat([frame, unmeasured], how="diagonal"), tables="reliance")
    return frame, {row["span"]: row for row in found["reliance"].to_dicts()}


def test_the_change_is_paired_and_counts_only_measured_items():
    frame, rows = table(0.7, 0.6)
    expected = stats.ttest_rel(frame["reliance_late"], frame["reliance_early"])
    row = rows["late_minus_early"]
    assert row["n"] == 200
    assert (row["ci_low"], row["ci_high"]) == pytest.approx(
        expected.confidence_interval(), abs=1e-3
    )
    assert rows["answer"]["reason"] == "the features have no column reliance_answer"


@pytest.mark.parametrize(
    ("early", "late", "verdict"),
    [
        (0.7, 0.7, "keeps relying"),
        (0, 0.5, "keeps relying"),
        (0.7, 0.2, "relies less"),
        (0.7, 0.07, "inconclusive"),
        (0.7, 0, "stops relying"),
        (0, 0, "never relies"),
    ],
)
def test_verdict(early, late, verdict):
    assert table(early, late)[1]["late"]["verdict"] == verdict
