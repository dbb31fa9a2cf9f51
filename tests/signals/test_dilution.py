from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from blink.attention.schema import RECENT_KEYS
from blink.signals.dilution import enrichment, measures, window_edges
from tests.simulated_study import attention_masses

Masses = partial(SimpleNamespace, key_counts=None, again_index=None)
NO_BOXES = np.zeros(1, bool)


def test_measures_match_sums_over_whole_attention_rows():
    rng = np.random.default_rng(0)
    prompt, tokens, visual = 50, 60, np.r_[3:12, 30:44]
    keys = np.arange(prompt + tokens)
    seen = keys < prompt + np.arange(tokens)[:, None]
    rows = rng.random(seen.shape) * seen
    rows /= rows.sum(axis=1, keepdims=True)
    image = np.isin(keys, visual)
    text = ~image & (keys > 0) & (keys < prompt)
    recent = seen & (keys >= seen.sum(axis=1, keepdims=True) - RECENT_KEYS)
    distant = seen & ~recent & (keys > 0)
    segments = {"image": image, "text": text, "response": keys >= prompt, "recent": recent}
    segments["recent_image"] = recent & image
    attention = {name: (rows * where).sum(axis=1) for name, where in segments.items()}
    attention |= {"prompt_length": prompt, "visual_index": visual}

    mass_share = (rows * (distant & image)).sum(axis=1) / (rows * distant).sum(axis=1)
    expected = {
        "v": rows[:, image].sum(axis=1),
        "uniform": image.sum() / seen.sum(axis=1),
        "share": rows[:, image].sum(axis=1) / rows[:, 1:prompt].sum(axis=1),
        "lift": mass_share / ((distant & image).sum(axis=1) / distant.sum(axis=1)),
    }
    found = measures(Masses(**attention), NO_BOXES)
    for name, values in expected.items():
        np.testing.assert_allclose(found[name].over(np.arange(tokens + 1)), values, err_msg=name)


def test_dilution_moves_v_but_neither_share_nor_lift():
    found = measures(Masses(**attention_masses(np.ones(2000), recency=0)), NO_BOXES)
    early, _, late = np.array([found[name].over(window_edges(0, 1999)) for name in found]).T
    assert dict(zip(found, late / early, strict=True)) == pytest.approx(
        {"v": 0.163, "uniform": 0.082, "share": 1, "lift": 1}, abs=0.001
    )
    assert found["lift"].over(np.array([0, 2000])) == pytest.approx(1)


def test_lift_is_undefined_while_no_visual_token_is_distant():
    attention = attention_masses(np.ones(40), visual_tokens=4, text=(0, 2))
    lift = measures(Masses(**attention), NO_BOXES)["lift"].over(np.arange(41))
    assert np.isnan(lift).tolist() == [True] * 27 + [False] * 13


def test_enrichment_weighs_each_bin_by_its_tokens_in_the_span():
    attention = {
        "bin_edges": np.array([0, 2, 6]),
        "bin_maps": np.array([[0.1, 0.1, 0.1, 0.1], [0.3, 0.1, 0, 0]]),
    }
    ratio = enrichment(Masses(**attention), np.array([True, False, False, False]))
    assert ratio.over(np.array([0, 1, 3, 6])) == pytest.approx([1, 2, 3])


@pytest.mark.parametrize(
    ("start", "end_think", "edges"),
    [
        (0, 54, None),
        (0, 55, [32, 40, 48, 56]),
        (3, 129, [32, 64, 98, 130]),
        (50, 109, [50, 70, 90, 110]),
        (0, 8191, [32, 96, 8128, 8192]),
    ],
)
def test_windows_begin_once_the_prompt_has_left_the_recent_keys(start, end_think, edges):
    np.testing.assert_equal(window_edges(start, end_think), edges)
