"""The boost, against eager attention with the bias in its mask."""

from functools import partial

import numpy as np
import pytest

from blink.attention.blindfold import blindfold
from blink.attention.reliance import reliance
from blink.attention.replay import calibrate, replay, replay_and_score
from blink.attention.verify import compare, judge
from blink.errors import BlinkError
from blink.generation.spans import find_spans
from blink.models.settings import ModelSettings
from blink.tracer import Tracer
from tests.reference import (
    EVERY_TYPE,
    assert_equals_the_replay,
    eager,
    item,
    made_up,
    outcomes,
    prompt_for,
    stock_logprobs,
    stock_model,
)

ITEMS = [item(str(n), ["wide", "tall"][: 1 + n % 2], "Why" + "?" * 9 * n) for n in range(4)]
HOLD = {"by": "hold", "window": 4}


def biased(model, prompt, keys, by, layers):
    def add(module, args, kwargs):
        mask = kwargs["attention_mask"].clone()
        mask[..., len(prompt.ids) - 1 :, keys] += by
        return args, kwargs | {"attention_mask": mask}

    network = stock_model(model)
    for layer in layers:
        attention = network.get_decoder().layers[layer].self_attn
        attention.register_forward_pre_hook(add, with_kwargs=True)
    return network


@pytest.mark.parametrize("by", [0, 1e-9])
def test_a_boost_of_zero_changes_no_token(load, by):
    plain, boosted = (
        outcomes(load("qwen3_vl", **own), ITEMS) for own in ({}, {"boost": {"by": by}})
    )
    for (_, expected, _), (_, found, _) in zip(plain, boosted, strict=True):
        assert found.token_ids.tolist() == expected.token_ids.tolist()


@pytest.mark.parametrize("placebo", [False, True])
@pytest.mark.parametrize("family", EVERY_TYPE)
def test_a_boost_equals_eager_attention_with_that_bias(load, family, placebo):
    model = load(family, boost={"by": 1.5, "layers": [3, 7], "placebo": placebo})
    prompt, (tokens, positions) = prompt_for(model), made_up(40)
    image = prompt.visual_index.tolist()
    text = [place for place in range(1, len(prompt.ids)) if place not in image]
    network = biased(model, prompt, text[-len(image) :] if placebo else image, 1.5, [3, 7])
    weights, logprobs = eager(model, prompt, tokens[:-1], network)
    rows = np.mean([weights[layer].mean(0)[-40:, image] for layer in (3, 7)], axis=0)
    attention, scores = replay_and_score(model, prompt, tokens, positions, [3, 7], every_token=True)
    np.testing.assert_allclose(attention.token_maps, rows, rtol=0, atol=1e-5)
    np.testing.assert_allclose(attention.image, rows.sum(1), rtol=0, atol=1e-5)
    np.testing.assert_allclose(scores.logprob, logprobs[-40:][range(40), tokens], rtol=0, atol=2e-5)

    blind = stock_logprobs(network, model.chat, prompt, tokens, image)
    np.testing.assert_allclose(reliance(model, prompt, tokens), scores.logprob - blind, atol=1e-4)


@pytest.mark.parametrize(
    ("family", "boost"),
    [("qwen3_vl", {"by": 2}), ("qwen3_5", HOLD), ("gemma4", HOLD | {"placebo": True})],
)
def test_decoding_the_replay_and_verify_apply_the_same_boost(load, family, boost):
    model = load(family, boost=boost, reasoning="prompted", reasoning_tokens=16, answer_tokens=4)
    for prompt, response, reader in outcomes(model, ITEMS, batch_size=3, temperature=1.5):
        attention = assert_equals_the_replay(model, prompt, response, reader)
    checked = response, find_spans(response).positions, attention
    judge("0", compare(model, prompt, *checked), "float32")
    plain = load(family, reasoning="prompted")
    with pytest.raises(BlinkError, match="failed verification"):
        judge(
            "0",
            compare(plain, plain.chat.prompt(ITEMS[3].texts, ITEMS[3].pictures), *checked),
            "float32",
        )


def test_holding_keeps_v_at_its_early_level_where_it_would_collapse(load):
    def windows(**settings):
        model = load("qwen3_vl", **settings)
        v = replay(model, prompt_for(model), *made_up(640), range(2, 8)).image
        return v[16:].reshape(-1, 48).mean(1) / v[:16].mean()

    assert windows()[-1] < 0.25
    np.testing.assert_allclose(windows(boost={"by": "hold"}), 1, atol=0.1)


@pytest.mark.parametrize("family", ["qwen3_vl", "qwen3_5"])
def test_the_blindfold_goes_on_with_the_boost(load, family, monkeypatch):
    """With nothing to hide, every cut must give the sighted pass again."""
    model = load(family, boost=HOLD | {"placebo": True})
    prompt = prompt_for(model)
    blind = partial(blindfold, model, prompt, *made_up(30), [], "seed")
    assert np.abs(blind()["mid"] - blind()["seeing"]).max() > 1e-4
    monkeypatch.setattr("blink.models.model.Inputs.hiding", lambda self, _: self)
    found = blind()
    for cut in ("start", "mid", "ans_start"):
        np.testing.assert_allclose(found[cut], found["seeing"], atol=2e-5)


def test_calibration_and_the_keys_of_other_conditions_know_nothing_of_it(load):
    plain, boosted = load("glm4v"), load("glm4v", boost={"by": 3})
    maps = [calibrate(model, prompt_for(model))["layer_maps"] for model in (plain, boosted)]
    np.testing.assert_array_equal(*maps)
    assert ModelSettings(checkpoint="m").response_settings() == {
        "reasoning": "native",
        "max_image_tokens": None,
        "context_length": 32768,
        "dtype": "auto",
    }
    assert boosted.chat.settings.forward_settings() != plain.chat.settings.forward_settings()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"boost": {"by": 1, "layers": [0]}}, "`boost.layers` names layer 0 .* window"),
        ({"boost": {"by": -1}}, "boost.by"),
        ({"boost": {"by": 1}, "look_again": {}}, "not both"),
        ({"boost": {"by": 1}, "engine": "server", "server": {"url": "x"}}, "only on transformers"),
        ({"look_again": {"text": "Look."}}, "must hold {pictures}"),
        ({"look_again": {"text": "{pictures}<image>"}}, "stands for a picture"),
    ],
)
def test_an_intervention_that_cannot_be_made_is_refused(checkpoint, settings, message):
    with pytest.raises(BlinkError, match=message):
        Tracer(checkpoint("gemma4"), **settings)
