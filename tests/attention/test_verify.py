import numpy as np
import pytest
import torch
from transformers import AttentionInterface, GenerationMixin

from blink.attention.reference import stretches
from blink.attention.reliance import score
from blink.attention.replay import replay
from blink.attention.verify import compare, judge
from blink.errors import BlinkError, ResponsesRefused
from blink.generation.response import Response
from blink.models import hook
from tests.reference import EVERY_TYPE, eager, item, made_up, made_up_response, prompt_for, respond

PICTURES = ["wide", "wide-too"]


def generated(model, pictures=PICTURES):
    rows = respond(model, [item(str(seed), pictures) for seed in range(2)])
    row = max(rows.values(), key=lambda row: len(row["token_ids"]))
    return Response.of(row), row["positions"]


def scored(model, length):
    prompt = prompt_for(model, pictures=PICTURES)
    return made_up_response(prompt, length, score(model, prompt, made_up(length)[0]).logprob)


def check(model, generation, replayed=None):
    prompt, (response, positions) = prompt_for(model, pictures=PICTURES), generation
    attention = replay(model, replayed or prompt, response.token_ids, positions, [3, 7])
    found = compare(model, prompt, response, positions, attention)
    judge("x7", found, "float32")
    return found


@pytest.mark.parametrize("family", ["qwen3_vl", "idefics3"])
def test_sound_results_pass(load, family):
    model = load(family, reasoning="prompted")
    found = check(model, generated(model))
    assert max(found.mass, found.place, found.worst_logprob) < 3e-5


@pytest.mark.parametrize("family", EVERY_TYPE)
def test_a_long_response_scored_by_the_replay_passes_with_few_rows_of_weights(
    load, family, monkeypatch
):
    model = load(family)
    prompt = prompt_for(model, pictures=PICTURES)
    generation = scored(model, 300)
    softmax, rows = torch.nn.functional.softmax, []

    def watched(logits, *args, **kwargs):
        if logits.ndim == 4 and logits.shape[-1] > len(prompt.ids):
            rows.append(logits.shape[-2])
        return softmax(logits, *args, **kwargs)

    monkeypatch.setattr(torch.nn.functional, "softmax", watched)
    found = check(model, generation)
    assert max(found.mass, found.place, found.worst_logprob) < 3e-5
    assert max(rows) == 64


def test_the_reference_runs_without_the_readers_attention_function(load, monkeypatch):
    model = load("gemma4")
    prompt = prompt_for(model)
    monkeypatch.setitem(AttentionInterface._global_mapping, hook.NAME, None)
    (stretch,) = stretches(model, prompt.inputs, [40, 41, 42], [3])
    weights, _ = eager(model, prompt, [40, 41])
    expected = weights[3].mean(0)[-3:, prompt.visual_index]
    np.testing.assert_allclose(stretch.maps, expected, atol=1e-6)


@pytest.mark.parametrize("family", ["qwen2_5_vl"])
def test_broken_mrope_fails_even_if_generation_shares_the_fault(load, family, monkeypatch):
    model = load(family)
    plain = GenerationMixin._prepare_position_ids_for_generation
    monkeypatch.setattr(type(model.network), plain.__name__, plain)
    with pytest.raises(ResponsesRefused, match=r"x7 failed.*log-probabilit"):
        check(model, generated(model))


@pytest.mark.parametrize("family", ["glm4v", "idefics3"])
def test_pictures_swapped_at_generation_fail(load, family):
    model = load(family)
    with pytest.raises(ResponsesRefused, match="stored at generation"):
        check(model, generated(model, PICTURES[::-1]))


def test_pictures_swapped_in_the_reader_fail(load):
    model = load("qwen3_vl")
    with pytest.raises(BlinkError, match="map over visual tokens") as raised:
        check(model, generated(model), prompt_for(model, pictures=PICTURES[::-1]))
    assert not isinstance(raised.value, ResponsesRefused)


def test_a_wrong_picture_is_refused_though_only_the_first_of_2048_tokens_show_it(load):
    model = load("qwen3_vl")
    prompt = prompt_for(model, pictures=PICTURES)
    response, positions = scored(model, 2048)
    attention = replay(model, prompt, response.token_ids, positions, [1])
    judge("x7", compare(model, prompt, response, positions, attention), "float32")
    response.logprob[:64] += 0.3  # a mean of 0.01 over the whole
    with pytest.raises(ResponsesRefused, match=r"first 64 tokens.*blank picture"):
        judge("x7", compare(model, prompt, response, positions, attention), "bfloat16")
