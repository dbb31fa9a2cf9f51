"""`blink.Tracer`, against references that are made with transformers alone."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from itertools import chain, repeat

import numpy as np
import pytest
import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

import blink
from blink import grounding
from blink.cli import main
from blink.generation.request import Request
from blink.models import probe
from blink.signals.heads import unpack_heads
from tests import tiny

QUESTION = "Which is taller?"
PROMPTED = {"reasoning": "prompted", "reasoning_tokens": 12, "answer_tokens": 6}


@pytest.fixture(scope="module")
def tracer(checkpoint):
    @cache
    def tracer(family, **settings):
        return blink.Tracer(checkpoint(family), **{"layers": [1, 4], "max_tokens": 40} | settings)

    return tracer


def same_signals(ours, theirs):
    ours, theirs = dict(ours), dict(theirs)
    heads = [unpack_heads(signals.pop("heads")) for signals in (ours, theirs)]
    assert heads[0] == pytest.approx(heads[1], abs=1e-4)
    for name, value in theirs.items():
        close = pytest.approx(value, rel=1e-3, abs=1e-4) if isinstance(value, float) else value
        assert ours.pop(name) == close, name
    assert not ours


@pytest.mark.parametrize("family", ["qwen3_vl", "idefics3"])
def test_a_trace_equals_the_stock_forward_pass(tracer, checkpoint, pictures, family):
    trace = tracer(family).trace(pictures / "wide", prompt=QUESTION)
    processor = AutoProcessor.from_pretrained(checkpoint(family))
    stock = AutoModelForImageTextToText.from_pretrained(
        checkpoint(family), attn_implementation="eager"
    )
    turn = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": QUESTION}]}]
    text = processor.apply_chat_template(turn, add_generation_prompt=True) + "".join(trace.tokens)
    inputs = processor(text=[text], images=[[Image.open(pictures / "wide")]], return_tensors="pt")
    ids = inputs["input_ids"][0]
    assert ids.tolist() == trace.prompt_token_ids + trace.token_ids
    rows, visual = slice(len(trace.prompt_token_ids) - 1, -1), ids == stock.config.image_token_id
    positions = stock._prepare_position_ids_for_generation(ids[None], dict(inputs))

    @torch.inference_mode()
    def forward(visible):
        masked = dict(inputs) | {"attention_mask": visible[None].long(), "position_ids": positions}
        output = stock(**masked, output_attentions=True)
        logprobs = output.logits[0, rows].log_softmax(-1)
        return output.attentions, logprobs[range(len(logprobs)), trace.token_ids].numpy()

    attentions, sighted = forward(torch.ones_like(visual))
    on_image = torch.stack([attentions[n][0][:, rows][..., visual] for n in trace.layers]).numpy()
    np.testing.assert_allclose(trace.heads, on_image.sum(-1), atol=1e-5)
    np.testing.assert_allclose(trace.v, on_image.sum(-1).mean((0, 1)), atol=1e-5)
    np.testing.assert_allclose(trace.visual_mass(1), on_image[:, :, 1].mean((0, 1)), atol=1e-5)
    np.testing.assert_allclose(trace.logprob, sighted, atol=1e-4)
    np.testing.assert_allclose(trace.reliance, sighted - forward(~visual)[1], atol=1e-4)
    assert np.abs(trace.reliance).max() > 1e-3


@pytest.mark.parametrize("settings", [{}, {"max_tokens": 3}, PROMPTED])
@pytest.mark.parametrize("id", "ab")
def test_a_response_given_back_gives_the_same_trace(tracer, pictures, settings, id):
    model = tracer("qwen3_vl", **settings)
    first = model.trace(pictures / "wide", QUESTION, ["left", "right"], id=id)
    padded = first.token_ids + [model.chat.tokenizer.pad_token_id] * 2
    for response in (first.token_ids, torch.tensor([padded]), first.opener + "".join(first.tokens)):
        again = model.trace(pictures / "wide", QUESTION, ["left", "right"], response)
        assert (again.token_ids, again.text) == (first.token_ids, first.text)
        assert again.answer == first.answer
        for name in ("v", "entropy", "logprob", "reliance"):
            np.testing.assert_allclose(getattr(again, name), getattr(first, name), atol=1e-4)
        same_signals(again.signals, first.signals)


@pytest.mark.parametrize(
    ("text", "termination", "answer"),
    [("It is low.</think>B", "normal_stop", "B"), ("It is low, so maybe", "max_tokens", None)],
)
def test_text_without_an_eos_is_whole_unless_its_reasoning_never_ends(
    tracer, pictures, text, termination, answer
):
    trace = tracer("qwen3_vl").trace(pictures / "wide", QUESTION, ["left", "right"], text)
    assert (trace.text, trace.answer) == (text, answer)
    assert trace.signals["termination"] == termination
    assert np.isfinite(trace.entropy).all()


def test_a_batch_and_threads_give_what_single_calls_give(tracer, pictures):
    model, picture = tracer("qwen3_vl"), Image.open(pictures / "tall")
    items = [{"images": picture, "question": f"Is it {n}?"} for n in range(4)]
    items[2] |= {"images": [np.asarray(picture), (pictures / "wide").read_bytes()]}
    items[1] |= {"response": "So.</think>No"}
    with ThreadPoolExecutor(4) as pool:
        single = list(pool.map(lambda item: model.trace(**item), items))
    for together, alone in zip(model.trace_many(items), single, strict=True):
        assert together.token_ids == alone.token_ids
        np.testing.assert_allclose(together.v, alone.v, atol=1e-5)


def test_a_model_in_training_is_read_as_it_is_now_and_left_as_it_was(tracer, checkpoint, pictures):
    network = AutoModelForImageTextToText.from_pretrained(checkpoint("qwen3_vl")).train()
    processor = AutoProcessor.from_pretrained(checkpoint("qwen3_vl"))
    before = repr(network), network.config.to_json_string(), torch.get_rng_state()
    own = blink.Tracer(network, processor=processor, layers=[1, 4], max_tokens=40)
    trace = own.trace(pictures / "wide", QUESTION)
    same_signals(trace.signals, tracer("qwen3_vl").trace(pictures / "wide", QUESTION).signals)
    assert (repr(network), network.config.to_json_string()) == before[:2]
    assert all(module.training for module in network.modules())
    assert all(weight.requires_grad for weight in network.parameters())

    inputs = processor(text=["So"], return_tensors="pt")
    network(**inputs, labels=inputs["input_ids"]).loss.backward()
    with torch.no_grad():
        for weight in network.model.visual.parameters():
            weight *= 1.5
    later = own.trace(pictures / "wide", QUESTION, response=trace.token_ids)
    assert np.abs(later.v - trace.v).max() > 1e-3


def test_layers_are_calibrated_once_and_remembered(checkpoint, tmp_path, monkeypatch):
    monkeypatch.setattr(grounding, "TASK", grounding.TASK.model_copy(update={"samples": 2}))
    chosen = blink.Tracer(checkpoint("qwen3_vl")).layers
    assert chosen == list(range(chosen[0], chosen[0] + 6))
    monkeypatch.delattr(grounding, "calibrate")
    assert blink.Tracer(checkpoint("qwen3_vl")).layers == chosen


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"temprature": 1}, "did you mean 'temperature'"),
        ({"top_p": 2}, "top_p: .* less than or equal to 1"),
        ({"layers": [99]}, "layer 99"),
        ({"prompts": {"layout": "{question}"}}, "must contain"),
        ({"processor": object()}, "a loaded model with `processor=`"),
    ],
)
def test_a_wrong_setting_is_named(checkpoint, settings, message):
    with pytest.raises(blink.BlinkError, match=message):
        blink.Tracer(checkpoint("qwen3_vl"), **settings)


@pytest.mark.parametrize(
    ("response", "message"),
    [
        ("", "empty"),
        ([], "one or more token ids"),
        ([1.5], "whole numbers"),
        ([10**6], "outside"),
        ("a<|image_pad|>", "stands for a picture"),
        ("a" * 20_000, "context"),
    ],
    ids=range(6),
)
def test_a_response_that_the_model_could_not_have_written_is_refused(
    tracer, pictures, response, message
):
    with pytest.raises(blink.BlinkError, match=message):
        tracer("qwen3_vl").trace(pictures / "wide", QUESTION, response=response)


def test_the_command_prints_a_trace_and_writes_its_page(checkpoint, pictures, tmp_path, capsys):
    asked = ["trace", str(checkpoint("qwen3_vl")), str(pictures / "wide"), QUESTION]
    options = ["--layers", "2", "--response", "Hm\x1b[2J.</think>7", "--set", "seed=1"]
    assert main([*asked, *options, "--page", str(tmp_path / "trace.html")]) == 0
    assert capsys.readouterr().out.startswith("Hm[2J.</think>7\n\nAnswer: 7\nLayers: [2]\n")
    assert QUESTION in (tmp_path / "trace.html").read_text()
    assert main([*asked, *options, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["signals"]["v_start"] > 0
    assert main([*asked[:2], "absent.png", QUESTION]) == 1
    assert "absent.png" in capsys.readouterr().err


def test_a_question_joins_a_running_batch_and_a_cancelled_one_leaves_it(tracer, pictures):
    traced = tracer("qwen3_vl")
    asked = [traced.question(pictures / "wide", f"Which, {n}?") for n in range(3)]
    lengths = []

    def leave(draft):
        lengths.append(len(draft.token_ids))
        if len(draft.token_ids) == 3:
            draft.cancel()

    first, leaving, late = map(Request.of, asked)
    leaving = replace(leaving, watch=leave)
    coming = [(asked[0], first), (asked[1], leaving), None, None, (asked[2], late)]
    found = dict(traced.follow(chain(coming, repeat(None))))
    assert lengths == [0, 1, 2, 3]
    assert "cancelled" in str(found[leaving])
    for number, request in ((0, first), (2, late)):
        alone = traced.trace(pictures / "wide", f"Which, {number}?")
        assert found[request].token_ids == alone.token_ids
        np.testing.assert_allclose(found[request].v, alone.v, atol=1e-5)


def test_the_check_at_load_time_is_remembered_for_those_weights_and_that_dtype(
    tmp_path, monkeypatch
):
    folder = tiny.save(tmp_path / "own", "qwen3_vl", seed=7)
    blink.Tracer(folder, dtype="float32")
    monkeypatch.setattr(probe, "_TOLERANCE", {4: -1, 2: -1})
    blink.Tracer(folder, dtype="float32")
    with pytest.raises(blink.BlinkError, match="differ from eager"):
        blink.Tracer(folder, dtype="bfloat16")
    with pytest.raises(blink.BlinkError, match="differ from eager"):
        blink.Tracer(tiny.save(folder, "qwen3_vl", seed=8), dtype="float32")
