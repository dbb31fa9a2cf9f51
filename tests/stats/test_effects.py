import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from blink.stats.bootstrap import percentile_interval, resample, weighted_mean
from blink.stats.effects import cohens_d, pearson, welch_p, wilson
from blink.stats.rows import Undefined, table

RNG = np.random.default_rng(0)
FIRST = np.arange(40) < 13
VALUES = RNG.normal(FIRST * 0.8, 1 + FIRST)


def test_cohens_d_by_hand():
    # Means 2 and 6, and squared deviations of 2 and 20 over 5 degrees of freedom.
    d = cohens_d(np.ones((1, 7)), np.array([1.0, 2, 3, 3, 5, 7, 9]), np.arange(7) < 3)
    assert d == pytest.approx([-4 / np.sqrt(22 / 5)])


def test_weights_act_as_copies():
    counts = np.arange(40) % 3
    x, y = VALUES.repeat(counts), (VALUES**2).repeat(counts)
    weights = counts[None].astype(float)
    assert pearson(weights, VALUES, VALUES**2) == pytest.approx([stats.pearsonr(x, y)[0]])
    first = FIRST.repeat(counts)
    t = stats.ttest_ind(x[first], x[~first]).statistic
    d = t * np.sqrt(1 / first.sum() + 1 / (~first).sum())
    assert cohens_d(weights, VALUES, FIRST) == pytest.approx([d])


def test_welch_and_copies_in_a_group_add_no_evidence():
    expected = stats.ttest_ind(VALUES[FIRST], VALUES[~FIRST], equal_var=False).pvalue
    assert welch_p(VALUES, FIRST) == pytest.approx(expected)
    copies = VALUES.repeat(5), FIRST.repeat(5)
    assert welch_p(*copies, np.arange(40).repeat(5)) == pytest.approx(expected)
    assert welch_p(*copies) < expected / 5


@pytest.mark.parametrize("events", [0, 13, 40])
def test_wilson_counts_groups(events):
    expected = proportion_confint(events, 40, method="wilson")
    happened = np.arange(40) < events
    assert wilson(happened.repeat(3), np.arange(40).repeat(3), 0.05) == pytest.approx(expected)


def test_bootstrap_of_copied_items_matches_the_t_interval():
    values, groups = VALUES.repeat(4), np.arange(40).repeat(4)
    draws = resample(lambda w: weighted_mean(w, values), groups, 8000, np.random.default_rng(1))
    found, expected = percentile_interval(draws, 40, 0.05), stats.ttest_1samp(VALUES, 0)
    assert (found.low, found.high) == pytest.approx(expected.confidence_interval(), abs=0.03)
    assert found.p == pytest.approx(expected.pvalue, abs=0.03)


def test_undefined_resamples_widen_the_interval_and_then_withhold_it():
    draws = np.arange(1000.0)
    whole = percentile_interval(draws, 500, 0.05)
    draws[500:510] = np.nan
    assert percentile_interval(draws, 500, 0.05).low == whole.low - 10
    draws[500:530] = np.nan
    with pytest.raises(Undefined, match="30 of 1000"):
        percentile_interval(draws, 500, 0.05)


def test_a_nan_is_never_silent():
    frame = table("x")(lambda: [{"x": np.nan}, {"x": 1.5}])()
    assert frame.rows() == [(None, "undefined for these items: x"), (1.5, None)]
