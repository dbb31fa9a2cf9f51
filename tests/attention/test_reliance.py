import numpy as np
import pytest
from scipy import stats

from blink.attention.reliance import reliance, score
from blink.attention.replay import replay, replay_and_score
from blink.errors import BlinkError
from tests.reference import (
    EVERY_TYPE,
    eager,
    item,
    made_up,
    prompt_for,
    respond,
    stock_logprobs,
    stock_model,
)


@pytest.mark.parametrize("family", EVERY_TYPE)
def test_scores_and_reliance_equal_transformers(load, family):
    model = load(family)
    prompt, (tokens, positions) = prompt_for(model, pictures=["wide", "tall"]), made_up(140)
    network = stock_model(model)
    logprobs = eager(model, prompt, tokens, network)[1][len(prompt.ids) - 1 : -1]
    top = np.exp(-np.sort(-logprobs)[:, :20])
    attention, scores = replay_and_score(model, prompt, tokens, positions, [3])
    np.testing.assert_allclose(scores.logprob, logprobs[range(140), tokens], atol=1e-4)
    np.testing.assert_allclose(scores.entropy, stats.entropy(top, base=2, axis=1), atol=1e-4)
    np.testing.assert_allclose(scores.margin, top[:, 0] - top[:, 1], atol=1e-4)
    assert (attention.image == replay(model, prompt, tokens, positions, [3]).image).all()

    blind = stock_logprobs(network, model.chat, prompt, tokens, prompt.visual_index)
    expected = logprobs[range(140), tokens] - blind
    np.testing.assert_allclose(reliance(model, prompt, tokens, scores.logprob), expected, atol=1e-4)
    assert np.abs(expected).max() > 1e-2


@pytest.mark.parametrize("family", EVERY_TYPE)
def test_two_pictures_give_the_same_log_probabilities_once_hidden(load, family):
    model, (tokens, _) = load(family), made_up(40)
    prompts = [prompt_for(model, pictures=[name]) for name in ("wide", "wide-too")]
    sighted = [score(model, prompt, tokens).logprob for prompt in prompts]
    hidden = [seen - reliance(model, p, tokens) for p, seen in zip(prompts, sighted, strict=True)]
    np.testing.assert_allclose(*hidden, rtol=0, atol=2e-6)
    assert np.abs(np.subtract(*sighted)).max() > 1e-4


def test_a_generated_response_given_back_scores_as_it_did(load):
    model = load("qwen3_5")
    row = respond(model, [item()])["0"]
    for name, values in vars(score(model, prompt_for(model), row["token_ids"])).items():
        np.testing.assert_allclose(values, row[name], atol=1e-4)


def test_tokens_that_the_model_cannot_have_written_are_refused(load):
    model = load("qwen3_vl", context_length=128)
    prompt = prompt_for(model)
    refusals = {
        "one or more token ids": [[], [1.5], [[3, 4]], ["a"]],
        "outside 0 to": [[3, -100], [10**6]],
        "stands for a picture": [[3, model.chat.image_token_id]],
        "context of 128": [[3] * 128],
    }
    for message, responses in refusals.items():
        for tokens in responses:
            with pytest.raises(BlinkError, match=message):
                score(model, prompt, tokens)
