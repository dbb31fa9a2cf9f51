from functools import partial

import numpy as np
import pytest
import torch

from blink.attention import cuts
from blink.attention.blindfold import blindfold
from blink.attention.schema import CUTS, SIGHTED
from blink.data.evidence import evidence_mask
from blink.models import mask
from blink.models.model import Model
from tests.reference import EVERY_TYPE, made_up, prompt_for, stock_logprobs, stock_model

BOX = [{"picture": 1, "x0": 0.0, "y0": 0.0, "x1": 0.4, "y1": 0.3}]


def cut_off(model, prompt, tokens, cut):
    """Each layer's own eager code, with the picture hidden from the rows from `cut` on."""
    network, image = stock_model(model), prompt.visual_index.tolist()

    def hide_keys(module, args, kwargs):
        hidden = kwargs["attention_mask"].clone()
        hidden[..., cut:, image] = -torch.inf
        return args, kwargs | {"attention_mask": hidden}

    def mix_twice(forward, hidden_states, **kwargs):
        without = hidden_states.index_fill(1, torch.tensor(image), 0)
        before, after = (forward(states, **kwargs) for states in (hidden_states, without))
        return torch.cat([before[:, :cut], after[:, cut:]], dim=1)

    for layer in network.get_decoder().layers:
        if hasattr(layer, "self_attn"):
            layer.self_attn.register_forward_pre_hook(hide_keys, with_kwargs=True)
        else:
            layer.linear_attn.forward = partial(mix_twice, layer.linear_attn.forward)
    return stock_logprobs(network, model.chat, prompt, tokens)


@pytest.mark.parametrize("family", EVERY_TYPE)
def test_every_condition_equals_eager_attention_under_an_explicit_mask(load, family, monkeypatch):
    monkeypatch.setattr(mask, "_BLOCK_ROWS", 16)
    model = load(family)
    prompt, (tokens, positions) = prompt_for(model, pictures=["wide", "tall"]), made_up(40)
    row = blindfold(model, prompt, tokens, positions, BOX, "seed")

    hiding = partial(stock_logprobs, stock_model(model), model.chat, prompt, tokens)
    boxed = prompt.visual_index[evidence_mask(prompt.rects, prompt.rect_picture, BOX)]
    expected = {SIGHTED: hiding(), "blind": hiding(prompt.visual_index), "evidence": hiding(boxed)}
    for name, position in zip(CUTS, positions, strict=False):
        expected[name] = cut_off(model, prompt, tokens, len(prompt.ids) - 1 + position)
    for name, values in expected.items():
        np.testing.assert_allclose(row[name], values[-3:], rtol=0, atol=2e-5, err_msg=name)
        assert name == SIGHTED or np.abs(row[name] - row[SIGHTED]).max() > 1e-4


def test_long_cuts_take_turns_and_give_what_one_pass_gives(load, monkeypatch):
    model, lengths = load("qwen3_vl"), []
    asked = (model, prompt := prompt_for(model), *made_up(90), [], "seed")
    expected = blindfold(*asked)
    monkeypatch.setattr(cuts, "_PASS_TOKENS", 0)
    model.decoder.norm.register_forward_pre_hook(lambda _, x: lengths.append(x[0].shape[1]))
    for name, values in blindfold(*asked).items():
        np.testing.assert_allclose(values, expected[name], rtol=0, atol=2e-6, err_msg=name)
    assert len(lengths) == 4 and max(lengths) == len(prompt.ids) + 89


def test_a_cut_leaves_what_earlier_tokens_took_from_the_picture(load):
    model = load("qwen3_vl")
    prompts = [prompt_for(model, pictures=[name]) for name in ("wide", "wide-too")]
    one, other = (blindfold(model, prompt, *made_up(20), [], "seed") for prompt in prompts)
    np.testing.assert_allclose(one["blind"], other["blind"], rtol=0, atol=1e-6)
    assert np.abs(one["start"] - other["start"]).max() > 1e-4
    assert "evidence" not in one


def test_the_control_hides_as_many_tokens_as_the_evidence_and_none_of_it(load, monkeypatch):
    model, hidden, run_hiding = load("idefics3"), [], Model.run_hiding

    def noting(self, inputs, places):
        hidden.append(set(places.tolist()))
        return run_hiding(self, inputs, places)

    monkeypatch.setattr(Model, "run_hiding", noting)
    blindfold(model, prompt_for(model, pictures=["wide", "tall"]), *made_up(20), BOX, "seed")
    image, evidence, control = hidden
    assert len(control) == len(evidence) > 0
    assert control <= image - evidence
