"""Pictures that are shown again, against the stock processor and forward pass on the whole text."""

import numpy as np
import pytest
import torch
from PIL import Image

from blink.attention.blindfold import blindfold
from blink.attention.verify import compare, judge
from blink.generation.looks import with_looks
from blink.generation.settings import GenerationSettings
from blink.generation.spans import find_spans
from blink.models.processor import picture_mark
from blink.signals.dilution import dilution_line
from blink.tracer import Tracer
from tests.reference import (
    EVERY_TYPE,
    PICTURES,
    assert_equals_the_replay,
    item,
    made_up,
    outcomes,
    prompt_for,
    stock_model,
)

ITEMS = [item(str(n), ["wide", "tall"][: 1 + n % 2], "Why" + "?" * 9 * n) for n in range(4)]
THOUGHT, ANSWER = ("It is low", ", or so it seems.</think>"), "It is 7."
PROMPTED = {"reasoning": "prompted", "reasoning_tokens": 14, "answer_tokens": 4}


@pytest.mark.parametrize("placebo", [False, True])
@pytest.mark.parametrize("family", EVERY_TYPE)
def test_it_equals_a_stock_pass_over_the_same_sequence(checkpoint, family, placebo):
    looking = {"at": [len(THOUGHT[0]), 99, "answer"], "text": "[{pictures}]", "placebo": placebo}
    tracer = Tracer(checkpoint(family), layers=[3, 7], device="cpu", look_again=looking)
    # LLaVA-OneVision lays a lone picture out otherwise than one of several.
    shown = [PICTURES[name].image for name in ("wide", "tall")]
    trace = tracer.trace(shown, prompt="Why?", response="".join(THOUGHT) + ANSWER)
    assert trace.text == "".join(THOUGHT) + ANSWER

    chat, network = tracer.chat, stock_model(tracer._model)
    turn = [{"type": "image"}, {"type": "image"}, {"type": "text", "text": "Why?"}]
    text = chat.processor.apply_chat_template(
        [{"role": "user", "content": turn}], add_generation_prompt=True
    )
    again = f"[{2 * picture_mark(chat.processor)}]"
    copies = [Image.new("RGB", image.size, "grey") if placebo else image for image in shown]
    text += again.join([*THOUGHT, ANSWER])
    inputs = dict(chat.processor(text=[text], images=[shown + 2 * copies], return_tensors="pt"))
    ids = inputs["input_ids"][0]
    opens, closes = (ids == chat.encode(bracket)[0] for bracket in "[]")
    inserted = (opens.cumsum(0) > closes.cumsum(0)) | closes
    own = torch.nonzero(~inserted)[len(trace.prompt_token_ids) :, 0]
    assert ids[own].tolist() == trace.token_ids
    visual = ids == chat.image_token_id
    inputs["position_ids"] = network._prepare_position_ids_for_generation(ids[None], inputs)

    @torch.inference_mode()
    def forward(visible):
        masked = inputs | {"attention_mask": visible[None].long()}
        output = network(**masked, output_attentions=True, use_cache=False)
        return output.attentions, output.logits[0].log_softmax(-1)[own - 1, ids[own]].numpy()

    attentions, sighted = forward(torch.ones_like(visual))
    layers = (3, 7) if len(attentions) == 8 else (0, 1)  # Linear layers have no entry.
    rows = torch.stack([attentions[layer][0][:, own - 1] for layer in layers]).mean((0, 1))
    maps = rows[:, visual].reshape(len(own), 3, -1).sum(1)
    np.testing.assert_allclose(trace.attention.token_maps, maps, rtol=0, atol=1e-5)
    np.testing.assert_allclose(trace.v, maps.sum(1), rtol=0, atol=1e-5)
    np.testing.assert_allclose(trace.logprob, sighted, rtol=0, atol=3e-5)
    np.testing.assert_allclose(trace.reliance, sighted - forward(~visual)[1], atol=1e-4)
    np.testing.assert_allclose(dilution_line(trace.attention), visual.cumsum(0)[own - 1] / own)


@pytest.mark.parametrize("settings", [{}, PROMPTED], ids=["native", "prompted"])
@pytest.mark.parametrize("family", EVERY_TYPE)
def test_decoding_the_replay_and_verify_show_the_same_pictures(load, family, settings):
    model = load(family, look_again={"at": [3, "answer"]}, **settings)
    sampling = {"batch_size": 2, "temperature": 1.0, "max_tokens": 40}
    # A tiny model closes its reasoning by chance, and only then is there a second look.
    tries = (outcomes(model, ITEMS[:3], **sampling, seed=seed) for seed in range(10))
    found = next(found for found in tries if any(len(prompt.looks) == 2 for prompt, *_ in found))
    for asked, (prompt, response, reader) in zip(ITEMS, found, strict=False):
        assert asked.prompt_of(response, model.chat, GenerationSettings()).looks == prompt.looks
        attention = assert_equals_the_replay(model, prompt, response, reader)
    checked = response, find_spans(response).positions, attention
    judge("0", compare(model, prompt, *checked), "float32")


def test_the_reasoning_before_a_look_is_the_baselines(load):
    plain = outcomes(load("qwen3_vl", **PROMPTED), ITEMS)
    looking = outcomes(load("qwen3_vl", look_again={}, **PROMPTED), ITEMS)
    for (_, expected, _), (prompt, found, _) in zip(plain, looking, strict=True):
        (end,) = prompt.looks
        assert found.cue == expected.cue and found.pieces[:end] == expected.pieces[:end]
        assert abs(found.logprob[found.cue[1]] - expected.logprob[found.cue[1]]) > 1e-5


@pytest.mark.parametrize("family", ["qwen3_vl", "qwen3_5"])
def test_the_blindfold_hides_every_copy(load, family):
    """A cut before the only look leaves nothing of that look's pixels."""
    found = []
    for placebo in (False, True):
        model = load(family, look_again={"at": [12], "placebo": placebo})
        tokens, positions = made_up(30)
        prompt = with_looks(prompt_for(model), model.chat, tokens.tolist(), None)
        found.append(blindfold(model, prompt, tokens, positions, [], "seed"))
    for name in ("blind", "start", "early"):
        np.testing.assert_allclose(found[0][name], found[1][name], rtol=0, atol=2e-6)
    assert np.abs(found[0]["mid"] - found[1]["mid"]).max() > 1e-4


def test_the_context_keeps_room_for_every_look(load):
    looking = {"at": [1, 2], "text": "{pictures}."}
    model = load("qwen3_vl", context_length=120, look_again=looking, reasoning_tags=["«", "»»"])
    model.chat.eos_ids = []
    ((prompt, response, _),) = outcomes(model, ITEMS[:1], max_tokens=999)
    assert prompt.continued(response.token_ids.tolist())["input_ids"].shape[1] == 120
