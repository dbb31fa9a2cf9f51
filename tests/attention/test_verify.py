import pytest
from transformers import GenerationMixin

from blink.attention.reliance import score
from blink.attention.replay import replay
from blink.attention.verify import compare, judge
from blink.errors import BlinkError, ResponsesRefused
from tests.reference import item, made_up_response, prompt_for, respond
from tests.tiny import FAMILIES

PICTURES = ["wide", "wide-too"]


def generated(model, pictures=PICTURES):
    rows = respond(model, [item(str(seed), pictures) for seed in range(4)])
    return max(rows.values(), key=lambda row: len(row["token_ids"]))


def check(model, generation, replayed=None):
    prompt = prompt_for(model, pictures=PICTURES)
    attention = replay(
        model, replayed or prompt, generation["token_ids"], generation["positions"], [1, 2]
    ).row()
    found = compare(model, prompt, generation, attention, [1, 2])
    judge("x7", found, "float32")
    return found


@pytest.mark.parametrize("reasoning", ["native", "prompted"])
@pytest.mark.parametrize("family", FAMILIES)
def test_sound_results_pass(load, family, reasoning):
    model = load(family, reasoning=reasoning)
    found = check(model, generated(model))
    assert max(found.mass, found.place, found.worst_logprob) < 1e-5


@pytest.mark.parametrize("family", ["qwen3_vl", "qwen2_5_vl", "glm4v"])
def test_broken_mrope_fails_even_if_generation_shares_the_fault(load, family, monkeypatch):
    model = load(family)
    plain = GenerationMixin._prepare_position_ids_for_generation
    monkeypatch.setattr(type(model.network), plain.__name__, plain)
    with pytest.raises(ResponsesRefused, match=r"x7 failed.*log-probabilit"):
        check(model, generated(model))


@pytest.mark.parametrize("family", FAMILIES)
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
    generation = made_up_response(prompt, 2048)
    tokens = generation["token_ids"].tolist()
    generation["logprob"] = score(model, prompt, tokens).logprob.copy()
    attention = replay(model, prompt, tokens, generation["positions"], [1]).row()
    judge("x7", compare(model, prompt, generation, attention, [1]), "float32")
    generation["logprob"][:64] += 0.3  # a mean of 0.01 over the whole
    with pytest.raises(ResponsesRefused, match=r"first 64 tokens.*blank picture"):
        judge("x7", compare(model, prompt, generation, attention, [1]), "bfloat16")
