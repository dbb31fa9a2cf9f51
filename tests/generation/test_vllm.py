"""The offline engine's own logic, on a stand-in. test_vllm_real.py has it on vLLM itself."""

import os
import sys
from types import SimpleNamespace as Namespace

import numpy as np
import pytest
import torch
from scipy import stats

from blink.errors import BlinkError
from blink.generation.engines import vllm
from blink.generation.generate import generate
from blink.generation.settings import GenerationSettings
from blink.models.chat import Chat
from blink.models.settings import ModelSettings
from tests.reference import item, rows_of, stored

RANKED = stats.zipf.logpmf(np.arange(1, 40), 1.5)
SETTINGS = GenerationSettings(max_tokens=60)
ITEMS = [item(str(n), ["wide", "tall"][: 1 + n % 2]) for n in range(70)]


class StandIn:
    """Finishes the newest request at each step, with a token of rank 26 and then the EOS."""

    def __init__(self, chat):
        self.chat, self.waiting, self.most, self.up = chat, [], 0, True
        self.llm_engine = self.engine_core = self.renderer = self
        self.extra, self.ranked = [], RANKED

    def collective_rpc(self, method, args):
        assert hasattr(vllm.EndsWithJob, method) and args == (os.getpid(),)
        return [os.getpid()]

    def render_cmpl(self, prompts):
        return prompts

    def add_request(self, name, prompt, _):
        self.waiting.append((name, prompt))
        self.most = max(self.most, len(self.waiting))

    def step(self):
        name, prompt = self.waiting.pop()
        images = prompt["multi_modal_data"]["image"]
        grids = self.chat.processor.image_processor(images)["image_grid_thw"]
        sizes, image = (int(grid.prod()) // 4 for grid in grids), self.chat.config.image_token_id
        ids = [
            t for t in prompt["prompt_token_ids"] for _ in range(next(sizes) if t == image else 1)
        ]
        flat = Namespace(logprobs=[self.ranked[25], *self.ranked[:20]] * 2)
        reply = Namespace(token_ids=self.chat.encode("x<|im_end|>"), logprobs=flat)
        return [Namespace(request_id=name, prompt_token_ids=ids + self.extra, outputs=[reply])]

    def shutdown(self):
        self.up = False


@pytest.fixture
def start(checkpoint, monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())

    def start(platform="cpu", **model):
        settings = ModelSettings(checkpoint="small", device="cpu", **model)
        chat = Chat.load(checkpoint("qwen3_vl"), settings)
        module = Namespace(LLM=lambda **_: StandIn(chat), SamplingParams=dict)
        module.RequestOutputKind = Namespace(FINAL_ONLY="final")
        module.VLLMClientError = LookupError
        module.current_platform = Namespace(device_type=platform)
        for name in ("vllm", "vllm.exceptions", "vllm.platforms", "vllm.sampling_params"):
            monkeypatch.setitem(sys.modules, name, module)
        return chat, vllm.VllmEngine(chat, SETTINGS, most_pictures=2)

    return start


def test_each_response_comes_as_it_finishes_and_then_vllm_ends(start):
    chat, engine = start()
    results = generate(chat, engine, ITEMS, SETTINGS)
    asked, outcome = next(results)
    row = stored(outcome)
    assert asked.id == "63" and engine.llm.up
    assert len(list(results)) == 69 and engine.llm.most == 64 and not engine.llm.up
    best = np.exp(RANKED[:20])
    np.testing.assert_allclose(row["entropy"], stats.entropy(best, base=2), rtol=1e-6)
    np.testing.assert_allclose(row["logprob"], RANKED[25], rtol=1e-6)
    assert os.environ["VLLM_NO_USAGE_STATS"] == "1"


def test_large_prompts_are_held_fewer_at_a_time(start, monkeypatch):
    chat, engine = start()
    length = len(chat.prompt(ITEMS[0].texts, ITEMS[0].pictures).ids)
    monkeypatch.setattr(vllm, "_MOST_PROMPT_TOKENS", 2 * length)
    assert len(list(generate(chat, engine, ITEMS[:10:2], SETTINGS))) == 5 and engine.llm.most == 2


def test_prompted_reasoning_takes_two_turns(start):
    chat, engine = start(reasoning="prompted")
    row = rows_of(generate(chat, engine, ITEMS[:1], SETTINGS))["0"]
    assert "".join(row["pieces"]) == "x\nAnswer:x<|im_end|>"


def test_looking_again_takes_a_turn_with_more_pictures(start):
    chat, engine = start(reasoning="prompted", look_again={"at": [30, "answer"]})
    ((_, (prompt, response, _)),) = generate(chat, engine, ITEMS[1:2], SETTINGS)
    assert (prompt.looks, response.text) == ((1,), "x\nAnswer:x")
    assert vllm.arguments(chat, SETTINGS, 2)["limit_mm_per_prompt"]["image"] == 6


@pytest.mark.parametrize("fault", ["prompt", "numbers"])
def test_a_wrong_prompt_or_nan_stops_the_job_and_vllm(start, fault):
    chat, engine = start()
    length = len(chat.prompt(ITEMS[0].texts, ITEMS[0].pictures).ids)
    if fault == "prompt":
        engine.llm.extra, message = [7], f"of {length + 1} tokens differs from blink's of {length}"
    else:
        engine.llm.ranked, message = RANKED * np.nan, "NaN"
    with pytest.raises(BlinkError, match=f"Item 0: .*{message}"):
        list(generate(chat, engine, ITEMS[:1], SETTINGS))
    assert not engine.llm.up


def test_a_refusal_names_the_item(start):
    chat, engine = start()
    engine.llm.render_cmpl = lambda _: {}["too large"]
    with pytest.raises(BlinkError, match="Item 0: vLLM refused it: 'too large'"):
        list(generate(chat, engine, ITEMS[:1], SETTINGS))


def test_a_step_holds_the_largest_picture(start):
    for limit, tokens in [(1024, 2048), (3072, 3072), (None, 8192)]:
        chat, _ = start(max_image_tokens=limit)
        assert vllm.arguments(chat, SETTINGS, 1)["max_num_batched_tokens"] == tokens


def test_a_build_for_another_device_is_refused(start):
    with pytest.raises(BlinkError, match="engine: transformers"):
        start(platform="cuda")


@pytest.mark.parametrize(
    ("weights", "card", "devices", "sequences"),
    [
        (20.6, 25, 1, 64),
        (17.5, 25, 1, 64),
        (4.3, 25, 1, 256),
        (20.6, 85, 1, 256),
        (17.5, 25, 2, 256),
    ],
)
def test_steps_are_small_where_the_weights_fill_the_card(
    monkeypatch, weights, card, devices, sequences
):
    monkeypatch.setattr(vllm, "placement", lambda _: ("cuda", "bfloat16"))
    memory = Namespace(total_memory=card * 1e9)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: memory)
    file = Namespace(stat=lambda: Namespace(st_size=weights * 1e9))
    chat = Namespace(folder=Namespace(glob=lambda _: [file]), context_length=99, size_limit={})
    chat.settings = ModelSettings(checkpoint="large", devices=devices)
    options = vllm.arguments(chat, SETTINGS, most_pictures=3)
    assert (options["max_num_seqs"], options["tensor_parallel_size"]) == (sequences, devices)
    assert (options["dtype"], options["gpu_memory_utilization"]) == ("bfloat16", 0.95)
