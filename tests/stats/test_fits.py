import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy.stats import zscore

from blink.stats.confounds import length_confound
from blink.stats.interaction import SIGNALS, fit_interaction, sign_flip
from blink.stats.logistic import fit_logistic
from blink.stats.probes import deal, fit_probes, inner_folds, split_probes
from blink.stats.study import Cell, Study
from tests.stats.planted import QUICK, World
from tests.stats.reference import grid_search


def equation_8(values, correct):
    e, v, length = zscore(values).T
    return sm.Logit(correct, np.column_stack([np.ones(len(e)), e, v, e * v, length])).fit(disp=0)


def test_interaction_and_its_resamples_match_statsmodels():
    rng = np.random.default_rng(0)
    cell = World().cell(rng, 200)
    fit, values, correct = fit_interaction(cell), cell.matrix(*SIGNALS), cell["correct"]
    expected = equation_8(values, correct).params
    at_low_entropy = expected[2] + expected[3] * np.quantile(zscore(values[:, 0]), 0.2)
    assert fit.values == pytest.approx([*expected, at_low_entropy], abs=1e-7)
    counts = rng.poisson(1, (3, 200))
    for row, found in zip(counts, fit.refit(counts.astype(float)), strict=True):
        expected = equation_8(values.repeat(row, axis=0), correct.repeat(row)).params
        assert found[:5] == pytest.approx(expected, abs=1e-7)


def test_planted_coefficients_are_recovered():
    fit = fit_interaction(World().cell(np.random.default_rng(1), 20_000))
    assert fit.beta == pytest.approx([1.5, -0.8, 0.3, -0.4, -0.1], abs=0.07)


def test_separated_fits_are_nan_and_leave_the_others_alone():
    design = np.column_stack([np.ones(6), [-2, -1, 0, 0, 1, 2]])
    labels = np.array([0, 1, 0, 1, 1, 0])
    whole, complete, quasi = [1.0] * 6, [1, 0, 0, 0, 1, 0], [1, 0, 1, 1, 1, 0]
    fits = fit_logistic(design, labels, np.array([whole, complete, quasi]))
    assert fits[0] == pytest.approx(sm.Logit(labels, design).fit(disp=0).params, abs=1e-8)
    assert np.isnan(fits[1:]).all()


def test_probe_matches_a_grid_search():
    cell = World(group_size=3).cell(np.random.default_rng(2), 150)
    fitted, values = split_probes(cell, "length_vision"), cell.matrix("length", "v_thinking_auc")
    search = grid_search(values, cell["correct"], inner_folds(cell, fitted.training)[1])
    assert 1 / fitted.c[1] == search.best_params_["logisticregression__alpha"]
    assert fitted.logits(values)[1] == pytest.approx(search.decision_function(values), abs=1e-5)
    standardised = search.best_estimator_[-1].coef_[0]
    assert fitted.slopes[1] * fitted.scales[1] == pytest.approx(standardised, abs=1e-5)


def test_a_probe_learns_nothing_from_held_out_items():
    cell = World().cell(np.random.default_rng(3), 120)
    training = (np.arange(120) < 90)[None]
    held = pl.int_range(120) >= 90
    changed = cell.frame.with_columns(
        correct=pl.col("correct") ^ held, h_full=pl.col("h_full") + 50 * held
    )
    before, after = (
        fit_probes(sample, SIGNALS, training) for sample in (cell, Cell("m", "d", changed, QUICK))
    )
    assert after.slopes == pytest.approx(before.slopes)
    assert after.intercepts == pytest.approx(before.intercepts)


def test_folds_keep_groups_whole_and_spread_the_errors():
    groups = np.arange(50).repeat(3)
    correct = groups % 5 > 0
    fold = deal(groups, correct, 10, np.random.default_rng(0))
    assert (fold.reshape(50, 3) == fold[::3, None]).all()
    assert np.bincount(fold, ~correct).tolist() == [3] * 10


def study(*worlds):
    rng = np.random.default_rng(4)
    return Study(tuple(w.cell(rng, 500, dataset=str(i)) for i, w in enumerate(worlds)), QUICK)


def test_a_sign_flip_is_found_only_where_it_was_planted():
    same, flipped, _ = sign_flip(study(World(), World(), World(beta_ev=0.5))).to_dicts()
    assert same["ci_low"] < 0 < same["ci_high"]
    assert flipped["ci_low"] < -0.9 < flipped["ci_high"] < 0


@pytest.mark.parametrize(("beta_v", "beta_l", "dominant"), [(1, 0, 2), (0, -1, 0)])
def test_permutation_importance_names_the_cause(beta_v, beta_l, dominant):
    world = World(beta_e=0, beta_ev=0, beta_v=beta_v, beta_l=beta_l)
    row = length_confound(study(world, world)).row(0, named=True)
    assert (row["dominant"], row["transfers"]) == (dominant, 2)
    assert row["ci_low"] < -0.38 < row["ci_high"]
