from dataclasses import replace

import numpy as np
import pytest

import blink
from blink.errors import BlinkError
from tests.simulated_study import simulate_trace
from tests.traces import answering, as_stored, fresh_trace, stored_trace, tiled, without_geometry

BOX = [{"picture": 0, "x0": 0, "y0": 0, "x1": 0.2, "y1": 0.2}]


def test_the_public_names_line_up_with_the_tokens():
    trace = fresh_trace(40, reliance=np.ones(40), opener="Well,")
    assert isinstance(trace, blink.Trace)
    arrays = trace.token_ids, trace.tokens, trace.v, trace.entropy, trace.logprob, trace.reliance
    assert set(map(len, arrays)) == {40}
    assert trace.text == "Well," + "".join(trace.tokens[:-1])
    assert (trace.answer, trace.layers) == ("7", [4, 5])
    assert trace.tokens[trace.answer_span] == ["It", " is", " 7"]
    assert trace.reasoning_span == slice(0, 35)
    assert (trace.heads.shape, trace.layer_mass.shape) == ((2, 3, 40), (2, 40))
    np.testing.assert_allclose(trace.layer_mass.mean(axis=0), trace.v, rtol=1e-5)
    with pytest.raises(ValueError, match="read-only"):
        trace.v[0] = 0


def test_a_tile_is_added_to_the_thumbnail_and_other_pictures_stay_apart():
    rects = [tiled(1, 2, side=1), np.array([[0, 0, 1, 1], [0, 0, 0, 0]], np.float32)]
    trace = fresh_trace(10, rects, token_maps=np.tile([0, 0.1, 0.2, 0.3, 0.05], (10, 1)))
    assert trace.heat_map(3) == pytest.approx(np.array([[0.1, 0.2]]))
    assert trace.heat_map(3, shape=(2, 3))[0] == pytest.approx(np.array([1, 1.5, 2]) / 30)
    assert trace.heat_map(-1, picture=1) == pytest.approx(np.array([[0.3]]))


@pytest.mark.parametrize("seed", range(5))
def test_a_heat_map_equals_painting_each_token_pixel_by_pixel(seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.integers(1, 5, 2)
    trace = fresh_trace(12, [rects := tiled(rows, columns)], seed=seed)
    pixels = np.zeros((120, 120))
    for mass, rect in zip(trace.attention.token_maps[7], rects, strict=True):
        x0, y0, x1, y1 = (rect * 120).round().astype(int)
        pixels[y0:y1, x0:x1] += mass / ((x1 - x0) * (y1 - y0))
    assert trace.heat_map(7).shape == (2 * rows, 2 * columns)
    assert trace.heat_map(7).sum() == pytest.approx(trace.v[7])
    expected = pixels.reshape(5, 24, 3, 40).sum(axis=(1, 3))
    np.testing.assert_allclose(trace.heat_map(7, shape=(5, 3)), expected, rtol=1e-4)


def test_a_stored_trace_is_exact_at_the_positions_and_a_bins_mean_between():
    fresh = fresh_trace(128)
    stored = as_stored(fresh)
    for token in fresh.spans.positions:
        np.testing.assert_array_equal(stored.heat_map(token), fresh.heat_map(token))
        np.testing.assert_array_equal(stored.heads[..., token], fresh.heads[..., token])
    assert stored.heat_map(9) == pytest.approx(fresh.heat_map(slice(8, 12)))
    assert stored.heat_map(9) != pytest.approx(fresh.heat_map(9))
    assert stored.heat_map(slice(8, 20)) == pytest.approx(fresh.heat_map(slice(8, 20)))
    assert stored.heads[..., 9] == pytest.approx(fresh.heads[..., 8:12].mean(axis=2))


@pytest.mark.parametrize("where", [(10,), (-11,), (slice(3, 3),), (1.5,), (0, 1)])
def test_a_token_or_picture_that_does_not_exist_is_refused(where):
    with pytest.raises(BlinkError, match="There is no"):
        fresh_trace(10).heat_map(*where)


def test_without_geometry_only_the_map_and_the_evidence_are_missing():
    whole = fresh_trace(boxes=BOX)
    trace = without_geometry(whole)
    with pytest.raises(BlinkError, match="no heat map"):
        trace.heat_map(0)
    lost = {name for name, value in trace.signals.items() if value != whole.signals[name]}
    assert {name.split("_")[0] for name in lost} == {"a", "rvar", "evidence", "enrichment"}
    assert {trace.signals[name] for name in lost} == {None}


def test_attention_of_format_1_has_no_heads():
    trace = stored_trace(*simulate_trace(np.random.default_rng(0), 20))
    assert trace.heads is None and trace.layer_mass is None


def test_signals_decode_no_picture(tmp_path):
    trace = fresh_trace(sources=[tmp_path / "gone"], boxes=BOX)
    assert trace.signals["a_bbox_start"] > 0
    with pytest.raises(BlinkError, match="cannot be read"):
        trace.pictures[0].load()


def test_reliance_of_another_response_is_refused():
    with pytest.raises(BlinkError, match="reliance was read on 9"):
        replace(fresh_trace(10), reliance=np.ones(9))


@pytest.mark.parametrize(
    ("pieces", "choices", "index"),
    [
        (("Answer", ":", " B"), ["cat", "dog"], 2),
        (("A cat.", " Answer:", " A"), ["cat", "dog"], 2),
        (("(B", ") is the", " answer"), ["cat", "dog"], 0),
        (("It is a", " Dog", "."), ["cat", "dog"], 1),
        (("Not 17 or 7.5: the answer is", " 7", "."), None, 1),
        (("I do", " not", " know"), ["cat", "dog"], None),
    ],
)
def test_the_token_that_carries_the_answer(pieces, choices, index):
    trace = answering(fresh_trace(20, choices=choices), *pieces)
    assert trace.answer_token == (None if index is None else 16 + index)
