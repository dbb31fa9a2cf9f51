"""A model that is already in memory, the encodings of its pictures, and the check at load time."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import peft
import pytest
import torch
from transformers import AutoModelForImageTextToText, AutoProcessor
from transformers.models.qwen3_5 import modeling_qwen3_5
from transformers.models.qwen3_vl import modeling_qwen3_vl

from blink.attention.reliance import score
from blink.attention.replay import replay_and_score
from blink.errors import BlinkError
from blink.models.chat import Chat
from blink.models.model import Model
from blink.models.settings import ModelSettings
from tests.reference import item, made_up, prompt_for, respond, stock_logprobs

TOKENS, POSITIONS = made_up(30)


def in_memory(folder, attention="sdpa"):
    network = AutoModelForImageTextToText.from_pretrained(folder, attn_implementation=attention)
    processor = AutoProcessor.from_pretrained(folder)
    return network, Chat.of(network, processor, ModelSettings(checkpoint="mine"))


def scored(network, chat):
    with Model.borrow(network, chat) as model:
        return score(model, prompt_for(model), TOKENS).logprob


def state_of(network):
    """Every attribute of every module, and what the dicts among them hold."""

    def form(value):
        if hasattr(value, "_attn_implementation"):
            return repr(vars(value))
        return (
            {key: id(part) for key, part in value.items()} if isinstance(value, dict) else id(value)
        )

    modules = [(type(m), {k: form(v) for k, v in vars(m).items()}) for m in network.modules()]
    return modules, [(p.requires_grad, p._version) for p in network.parameters()]


@pytest.mark.parametrize("attention", ["eager", "sdpa"])
def test_a_model_in_training_is_read_in_evaluation_mode_and_left_as_found(checkpoint, attention):
    network, chat = in_memory(checkpoint("qwen3_vl"), attention)
    lora = peft.LoraConfig(
        target_modules=["q_proj", "qkv"], lora_dropout=0.5, init_lora_weights=False
    )
    wrapped = peft.get_peft_model(network, lora).train()
    wrapped.activation_checkpointing_enable()
    before, random_state = state_of(wrapped), torch.get_rng_state()

    with suppress(KeyboardInterrupt), torch.autocast("cpu"), Model.borrow(wrapped, chat) as model:
        prompt = prompt_for(model)
        _, scores = replay_and_score(model, prompt, TOKENS, POSITIONS, [2])
        respond(model, [item()], max_tokens=3)
        raise KeyboardInterrupt
    assert state_of(wrapped) == before
    assert torch.equal(torch.get_rng_state(), random_state)

    wrapped(**prompt.inputs, labels=prompt.inputs["input_ids"]).loss.backward()
    assert all(p.grad is not None for p in wrapped.parameters() if p.requires_grad)
    expected = stock_logprobs(network.eval(), chat, prompt, TOKENS)
    np.testing.assert_allclose(scores.logprob, expected, atol=1e-4)
    with wrapped.disable_adapter():
        assert np.abs(scored(wrapped, chat) - expected).max() > 0.01


def test_a_picture_is_encoded_anew_after_the_weights_were_updated(checkpoint):
    network, chat = in_memory(checkpoint("qwen3_vl"))
    before = scored(network, chat)
    network.model.visual.merger.linear_fc2.weight.data *= -1
    after = scored(network, chat)
    prompt = chat.prompt(item().texts, item().pictures)
    np.testing.assert_allclose(after, stock_logprobs(network, chat, prompt, TOKENS), atol=1e-4)
    assert np.abs(after - before).max() > 0.01


def test_threads_do_not_disturb_each_other(checkpoint):
    pairs = [in_memory(checkpoint(family)) for family in ("qwen3_vl", "qwen3_5")]

    def work(pair):
        with Model.borrow(*pair) as model:
            tokens = respond(model, [item()], max_tokens=12)["0"]["token_ids"]
            attention, _ = replay_and_score(model, prompt_for(model), tokens, [-1] * 7, [3])
        return tokens.tolist(), attention.image.tolist()

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(work, pairs * 2)) == list(map(work, pairs)) * 2


@pytest.mark.parametrize("damage", ["none", "emptied", "cut", "flipped"])
def test_a_saved_encoding_is_used_unless_it_is_damaged(checkpoint, tmp_path, damage):
    network, chat = in_memory(checkpoint("qwen3_vl"))
    chat.encodings, runs = tmp_path, []
    expected = scored(network, chat)
    for file in tmp_path.iterdir():
        data = file.read_bytes()
        flipped = bytes(byte ^ 64 * (index == len(data) // 2) for index, byte in enumerate(data))
        file.write_bytes({"emptied": b"", "cut": data[:-99], "flipped": flipped}.get(damage, data))
    network.model.visual.register_forward_hook(lambda *_: runs.append(1))
    for _ in range(2):
        np.testing.assert_array_equal(scored(network, chat), expected)
    assert len(runs) == (damage != "none")


@pytest.mark.parametrize(
    ("family", "why"), [("qwen3_5", "no attention weights"), ("gemma4", "window of 24")]
)
def test_a_layer_that_loses_sight_of_the_picture_cannot_be_pinned(load, family, why):
    with pytest.raises(BlinkError, match=rf"layer 2 .*{why}.*\[3, 7\]"):
        load(family, layers=[2, 3])


def test_attention_that_differs_from_the_models_eager_code_is_refused(load, monkeypatch):
    plain = modeling_qwen3_vl.eager_attention_forward

    def sharper(module, q, *arguments, **options):
        return plain(module, q * 1.1, *arguments, **options)

    monkeypatch.setattr(modeling_qwen3_vl, "eager_attention_forward", sharper)
    with pytest.raises(BlinkError, match=r"cannot read .*\(qwen3_vl\).*weights of layer 0 differ"):
        load("qwen3_vl")


def test_a_linear_layer_that_ignores_the_mask_is_refused(load, monkeypatch):
    monkeypatch.setattr(modeling_qwen3_5, "apply_mask_to_padding_states", lambda states, _: states)
    with pytest.raises(BlinkError, match="with the picture hidden"):
        load("qwen3_5")


def test_what_is_not_a_model_or_a_processor_is_named(checkpoint):
    network, chat = in_memory(checkpoint("qwen3_vl"))
    with pytest.raises(BlinkError, match="Linear is not a transformers model"):
        Chat.of(torch.nn.Linear(1, 1), chat.processor, chat.settings)
    with pytest.raises(BlinkError, match="image processor"):
        Chat.of(network, chat.tokenizer, chat.settings)
