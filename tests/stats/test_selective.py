import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from blink.stats.cutoffs import Veto, quadrant
from blink.stats.selective import COVERAGES, Ranking, selective_ece
from tests.stats.planted import World, true_delta_risk


@pytest.mark.parametrize("digits", [0, 9])
def test_auc_matches_scikit_learn_with_ties_and_weights(digits):
    rng = np.random.default_rng(0)
    scores, correct = rng.normal(size=50).round(digits), rng.random(50) < 0.6
    weights = rng.poisson(1, (3, 50)).astype(float)
    expected = [roc_auc_score(correct, scores, sample_weight=row) for row in weights]
    assert Ranking(scores, correct).metrics(weights, 0.9)[:, 0] == pytest.approx(expected)


def test_risks_match_a_sorted_list_of_copies():
    rng = np.random.default_rng(1)
    scores, correct, counts = rng.random(60), rng.random(60) < 0.6, rng.poisson(1, (4, 60))
    found = Ranking(scores, correct).metrics(counts.astype(float), 0.73)
    for row, (_, aurc, risk) in zip(counts, found, strict=True):
        wrong = ~correct.repeat(row)[np.argsort(-scores.repeat(row))]
        curve = [wrong[: int(c * len(wrong) + 0.5001)].mean() for c in (*COVERAGES, 0.73)]
        assert (aurc, risk) == pytest.approx((np.mean(curve[:-1]), curve[-1]))


def test_tied_answers_share_the_last_places():
    ranking = Ranking(np.array([2.0, 1, 1, 1]), np.array([True, False, True, True]))
    assert ranking.risks(np.ones((1, 4)), np.array([0.5])).item() == pytest.approx(1 / 3 / 2)


def test_selective_ece_by_hand():
    probability = np.array([0.95, 0.91, 0.65, 0.61, 0.2])
    found = selective_ece(probability, np.array([True, True, True, False, True]), 0.8)
    assert found == pytest.approx((abs(2 - 1.86) + abs(1 - 1.26)) / 4)


def accepted(vision, coverage, rate):
    policy = Veto(np.arange(10.0), np.array(vision, float), coverage, rate)
    return np.flatnonzero(policy.accepted(np.ones((1, 10)))[1]).tolist()


def test_veto_by_hand():
    # Item 1 is vetoed. Item 5 is next in line but looked even less, so item 6 takes the place.
    assert accepted([9, 2, 9, 9, 9, 1, 9, 9, 9, 9], 0.5, 0.2) == [0, 2, 3, 4, 6]
    # No deferred item clears the bar, so the vetoed one returns.
    assert accepted([9, 2, 9, 9, 9, 9, 9, 9, 1, 1], 0.8, 0.1) == list(range(8))


def test_veto_keeps_coverage_item_for_item_in_every_resample():
    rng = np.random.default_rng(2)
    weights = rng.poisson(1, (200, 37)).astype(float)
    plain, vetoed = Veto(rng.random(37), rng.random(37).round(1), 0.9, 0.2).accepted(weights)
    assert (plain.sum(axis=1) == vetoed.sum(axis=1)).all()
    assert ((vetoed >= 0) & (vetoed <= weights)).all()
    assert (plain != vetoed).any()


@pytest.mark.parametrize(("beta_v", "sign"), [(1.2, -1), (-0.2, 1)])
def test_delta_risk_matches_the_truth(beta_v, sign):
    world = World(beta_e=-0.4, beta_v=beta_v)
    h_full, vision, _, _, correct, _ = world.draw(np.random.default_rng(3), 60_000)
    found = Veto(h_full, vision, 0.9, 0.05).risks(np.ones((1, 60_000)), correct)[0, 2]
    truth = true_delta_risk(world, 100_000)
    assert sign * truth > 0.005
    assert found == pytest.approx(truth, abs=0.002)


def test_the_frozen_bar_is_the_last_engagement_vetoed():
    # Eight of ten are accepted, and of those the two with 3 and 4 looked least.
    vision = np.array([9.0, 3, 8, 7, 4, 6, 5, 10, 1, 2])
    assert Veto(np.arange(10), vision, 0.8, 0.25).bar() == 4
    assert Veto(np.arange(10), vision, 0.8, 0.01).bar() == -np.inf


def test_quadrants_by_hand():
    found = quadrant([1, 2, 3, 4, 0], [4, 1, 3, 2, None], 0.5)
    assert found.tolist() == [1, 2, 3, 4, 0]
    assert quadrant([], [], 0.2).tolist() == []
