import subprocess
import sys

import numpy as np
import pytest

from blink.errors import BlinkError
from blink.signals.item import item_signals, stored_trace
from blink.signals.schema import AGREEMENT, DENSE, DROPS, FEATURES, PREFIXES, RELIANCE
from tests.simulated_study import PLANTED_DROPS, simulate_trace

TOP_LEFT = [{"picture": 0, "x0": 0.1, "y0": 0.1, "x1": 0.4, "y1": 0.4}]
NAN = np.nan


def worked_example(positions=(1, 3, 4, 5, 6, 8, 9)):
    """Eleven tokens, of which 0 and 7 were forced, on a picture of four tokens."""
    positions = np.array(positions)
    v = np.array([0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.2, 0.1, 0.3, 0.1, 0.05])
    generation, attention = simulate_trace(np.random.default_rng(0), 11, side=2)
    generation |= {
        "id": "a",
        "prompt_token_ids": np.zeros(9),
        "token_ids": np.zeros(11),
        "entropy": np.array([NAN, 1, 1, 1, 1, 1, 1, NAN, 2, 4, 0]),
        "logprob": np.log([NAN, *[0.25] * 6, NAN, 0.25, 0.25, 0.25]),
        "margin": np.array([NAN, *[0.5] * 6, NAN, 1, 1, 1]),
        "positions": positions,
    }
    maps = np.outer(np.where(positions >= 0, v[positions], NAN), [0.5, 0.25, 0.25, 0])
    attention |= {"prompt_length": 9, "image": v, "position_maps": maps.ravel()}
    return generation, attention


def test_signals_match_a_case_worked_by_hand():
    expected = {
        "length": 11,
        "reasoning_length": 6,
        "answer_length": 2,
        "h_full": 12 / 9,
        "h_ans": 3,
        "h_max": 4,
        "perplexity": 4,
        "margin": 6 / 9,
        "v_start": 0.8,
        "v_early": 0.6,
        "v_ans_end": 0.1,
        "v_thinking_auc": 0.4 + 0.6 + 0.5 + 0.4 + 0.1,
        "v_thinking_mean": 3.2 / 6,
        "v_reengagement": 0.1,
        "evidence_tokens": 1,
        "a_bbox_mid": 0.25,
        "a_bbox_thinking_auc": 1,
        "rvar_ans_end": 0.5,
        "v_dense_00": 0.8,
        "v_dense_02": 0.8 * 2 / 3 + 0.7 / 3,  # tokens 0.75 to 1.125 of the reasoning
        "v_dense_15": 0.2,
    }
    signals = item_signals(*worked_example(), TOP_LEFT)
    assert {name: signals[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("boxes", [None, [], [TOP_LEFT[0] | {"picture": 1}]])
def test_no_evidence_token_gives_null_and_not_zero(boxes):
    signals = item_signals(*worked_example(), boxes)
    assert {signals[name] for name in signals if name.startswith(("a_bbox", "rvar"))} == {None}


def test_a_missing_answer_does_not_read_the_last_token():
    signals = item_signals(*worked_example((1, 3, 4, 5, 6, -1, -1)), TOP_LEFT)
    absent = ("h_ans", "v_ans_start", "v_ans_end", "a_bbox_ans_end", "v_reengagement")
    assert [signals[name] for name in absent] == [None] * len(absent)
    assert signals["v_thinking_auc"] == pytest.approx(2)


def test_missing_reasoning_leaves_the_answer_signals():
    signals = item_signals(*worked_example((-1, -1, -1, -1, -1, 8, 9)))
    assert {signals.get(name) for name in ("v_thinking_auc", "v_thinking_mean", *DENSE)} == {None}
    assert (signals["reasoning_length"], signals["h_ans"]) == (0, 3)


def test_attention_of_another_response_is_refused():
    generation, attention = worked_example()
    with pytest.raises(BlinkError, match=r"'a' has 9 prompt and 11 response .* 9 and 10"):
        item_signals(generation, attention | {"image": attention["image"][:10]})


def test_a_full_item_fills_exactly_the_declared_signals():
    rows = simulate_trace(np.random.default_rng(0), 100, TOP_LEFT)
    signals = stored_trace(*rows, boxes=TOP_LEFT).signals
    assert (signals.pop("termination"), signals.pop("budget_reached")) == ("normal_stop", False)
    declared = FEATURES.schema.names
    assert list(signals) == declared[declared.index("length") :]
    too_long = {name for name in PREFIXES if int(name.split("_")[-1]) > 95}
    unmeasured = {*DROPS, *RELIANCE, *AGREEMENT, "heads"}
    assert {n for n in signals if signals[n] is None} == unmeasured | too_long
    assert {type(value) for value in signals.values()} == {int, float, type(None)}


def test_rows_alone_give_no_signal_that_the_question_would_change():
    rows = simulate_trace(np.random.default_rng(0), 100)
    whole = stored_trace(*rows, choices=["7", "8"], boxes=TOP_LEFT).signals
    assert item_signals(*rows, TOP_LEFT).items() <= whole.items()


def test_reliance_by_span_leaves_out_forced_tokens():
    reliance = np.array([50, 6, 4, 3, 1, 0, -1, 50, 2, 1, 2])
    signals = stored_trace(*worked_example(), reliance=reliance).signals
    assert [signals[name] for name in RELIANCE] == pytest.approx([2, 13 / 6, 5, 2, -0.5, 1.5])
    unreasoned = stored_trace(*worked_example((-1,) * 5 + (8, 9)), reliance=reliance).signals
    assert [unreasoned[name] for name in RELIANCE] == [2, None, None, None, None, 1.5]


@pytest.mark.parametrize(("last", "longest"), [(33, 16), (34, 32)])
def test_prefixes_count_from_the_first_reasoning_token(last, longest):
    generation, attention = simulate_trace(np.random.default_rng(0), 80)
    generation["positions"][[0, 4]] = 3, last
    generation["entropy"][5] = NAN
    signals, first = item_signals(generation, attention), slice(3, 3 + longest)
    v, text = attention["image"][first], attention["text"][first]
    expected = [v.mean(), v.sum() / (v + text).sum(), np.nanmean(generation["entropy"][first])]
    assert [signals[f"{n}_upto_{longest}"] for n in ("v", "share", "h")] == pytest.approx(expected)
    assert signals.get(f"v_upto_{2 * longest}") is None


def test_a_drop_is_the_log_probability_that_the_whole_answer_loses():
    row = dict.fromkeys(PLANTED_DROPS) | {"seeing": np.log([0.5, 0.8]), "mid": np.log([0.25, 0.4])}
    signals = stored_trace(*worked_example(), blindfold=row).signals
    drops = {name: signals[name] for name in DROPS if signals[name] is not None}
    assert drops == pytest.approx({"drop_mid": np.log(4)})


def test_the_monitor_can_import_signals_in_a_lean_environment():
    code = "import sys, blink.signals.item; print({'polars', 'torch', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
