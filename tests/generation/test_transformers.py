from collections import Counter

import numpy as np
import pytest
import torch
from scipy import stats
from transformers import TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from blink.errors import BlinkError
from blink.generation.sampling import sample
from blink.generation.settings import GenerationSettings
from blink.models.batch import Batch
from tests.reference import (
    EVERY_TYPE,
    assert_equals_the_replay,
    eager,
    item,
    outcomes,
    prompt_for,
    respond,
    stock_inputs,
    stock_logprobs,
    stock_model,
)

ITEMS = [item(str(n), ["wide", "tall"][: 1 + n % 2], "Why" + "?" * 9 * n) for n in range(7)]


def tokens(rows):
    return {name: row["token_ids"].tolist() for name, row in rows.items()}


@pytest.mark.parametrize("family", EVERY_TYPE)
def test_greedy_tokens_are_those_of_generate(load, family):
    model = load(family)
    rows = respond(model, ITEMS[:2], temperature=0, max_tokens=30)
    for asked in ITEMS[:2]:
        prompt = model.chat.prompt(asked.texts, asked.pictures)
        inputs = stock_inputs(model.chat, prompt)
        expected = stock_model(model).generate(**inputs, do_sample=False, max_new_tokens=30)
        assert tokens(rows)[asked.id] == expected[0, len(prompt.ids) :].tolist()


@pytest.mark.parametrize("family", EVERY_TYPE)
def test_rows_that_join_and_leave_keep_their_own_keys_and_states(load, family):
    model = load(family)
    network, rows = stock_model(model), respond(model, ITEMS[:5], batch_size=3, temperature=1.5)
    assert len({len(row["token_ids"]) for row in rows.values()}) > 1
    for asked in ITEMS[:5]:
        row, prompt = rows[asked.id], model.chat.prompt(asked.texts, asked.pictures)
        expected = stock_logprobs(network, model.chat, prompt, row["token_ids"])
        np.testing.assert_allclose(row["logprob"], expected, atol=1e-4)


@pytest.mark.parametrize(("temperature", "reasoning"), [(0.7, "native"), (1.0, "prompted")])
def test_numbers_come_from_the_raw_distribution(load, temperature, reasoning):
    model = load("qwen3_vl", reasoning=reasoning)
    row = respond(model, [item(), ITEMS[1]], temperature=temperature)["0"]
    prompt = prompt_for(model)
    logprobs = eager(model, prompt, row["token_ids"])[1][len(prompt.ids) - 1 : -1]
    top = np.exp(-np.sort(-logprobs)[:, :20])
    expected = {
        "entropy": stats.entropy(top, base=2, axis=1),
        "logprob": logprobs[range(len(logprobs)), row["token_ids"]],
        "margin": top[:, 0] - top[:, 1],
    }
    sampled = ~np.isnan(row["entropy"])
    assert (~sampled).sum() == (len("\nAnswer:") if reasoning == "prompted" else 0)
    for name, values in expected.items():
        np.testing.assert_allclose(row[name][sampled], values[sampled], atol=1e-4)


@pytest.mark.parametrize("reasoning", ["native", "prompted"])
def test_a_response_depends_on_its_seed_and_not_on_its_batch(load, reasoning):
    model = load("glm4v", reasoning=reasoning)
    alone = tokens(respond(model, ITEMS, batch_size=1))
    assert tokens(respond(model, ITEMS[::-1], batch_size=3)) == alone
    assert tokens(respond(model, ITEMS, seed=1)) != alone


@pytest.mark.parametrize("family", EVERY_TYPE)
def test_attention_read_while_decoding_equals_the_replay(load, family):
    model = load(family, reasoning="prompted", reasoning_tokens=30, answer_tokens=5)
    for prompt, response, reader in outcomes(model, ITEMS[:4], batch_size=3, temperature=1.5):
        assert_equals_the_replay(model, prompt, response, reader)


def test_running_out_of_memory_shrinks_the_batch_and_changes_nothing(load, monkeypatch, capsys):
    model = load("qwen2_5_vl")
    expected, step = tokens(respond(model, ITEMS)), Batch.step

    def cramped(self, tokens):
        if len(tokens) > 2:
            raise torch.OutOfMemoryError
        return step(self, tokens)

    monkeypatch.setattr(Batch, "step", cramped)
    assert tokens(respond(model, ITEMS)) == expected
    assert "Out of memory" in capsys.readouterr().err


def test_an_item_that_never_fits_is_named(load, monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError

    model = load("qwen2_5_vl")
    monkeypatch.setattr(Batch, "add", full)
    with pytest.raises(BlinkError, match="Item 0 alone"):
        respond(model, ITEMS)


def test_an_unusable_item_is_skipped_and_the_context_caps_the_rest(load):
    model = load("qwen3_vl", context_length=64)
    rows = respond(model, [item("long", question="?" * 99), item()], temperature=0)
    assert "context of 64" in rows["long"]["skipped"]
    assert len(rows["0"]["prompt_token_ids"]) + len(rows["0"]["token_ids"]) <= 64


@pytest.mark.parametrize(("top_k", "top_p"), [(20, 0.8), (3, 1.0), (0, 0.5)])
def test_sampling_follows_transformers_warpers(top_k, top_p):
    torch.manual_seed(0)
    logits, draws = torch.randn(1, 50) * 2, 2000
    scores = TemperatureLogitsWarper(0.7)(None, logits)
    scores = TopKLogitsWarper(top_k or 50)(None, scores)
    expected = TopPLogitsWarper(top_p)(None, scores).softmax(-1)[0]
    values, ids = logits.log_softmax(-1).expand(draws, -1).sort(descending=True)
    evenly = ((np.arange(draws) + 0.5) / draws).tolist()
    counts = Counter(
        sample(values, ids, evenly, GenerationSettings(top_k=top_k, top_p=top_p)).tolist()
    )
    np.testing.assert_allclose([counts[token] / draws for token in range(50)], expected, atol=1e-3)
