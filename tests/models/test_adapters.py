"""A LoRA adapter gives what peft's own merged model gives, wherever a trainer left it."""

import json
import shutil

import numpy as np
import pytest
import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file
from transformers import AutoModelForImageTextToText

from blink.attention.reliance import score
from blink.attention.replay import replay
from blink.errors import BlinkError
from blink.generation.engines import choice
from blink.generation.settings import GenerationSettings
from blink.models.chat import Chat
from blink.models.checkpoint import fetch, files_state
from blink.models.settings import ModelSettings
from tests.reference import eager, made_up, prompt_for

WEIGHTS = "adapter_model.safetensors"


def train(base, out, **lora):
    """Saves an adapter, and returns the model with it merged in."""
    torch.manual_seed(0)
    network = AutoModelForImageTextToText.from_pretrained(base, attn_implementation="eager")
    lora = {"target_modules": ["q_proj", "down_proj", "qkv"]} | lora
    tuned = get_peft_model(network, LoraConfig(r=4, init_lora_weights=False, **lora))
    for name, weight in tuned.named_parameters():
        if "modules_to_save" in name:
            weight.data *= 1.5
    tuned.save_pretrained(out)
    return tuned.merge_and_unload()


def name_base(adapter, base):
    file = adapter / "adapter_config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"base_model_name_or_path": base}))


def assert_is(merged, load, name):
    model = load(fetch(str(name), None).folder(), layers=[3])
    prompt, (tokens, positions) = prompt_for(model), made_up(12)
    weights, logprobs = eager(model, prompt, tokens[:-1], merged)
    expected = weights[3].mean(0)[-12:, prompt.visual_index].sum(1)
    found = replay(model, prompt, tokens, positions, [3]).image
    np.testing.assert_allclose(found, expected, atol=3e-5)
    found = score(model, prompt, tokens).logprob
    np.testing.assert_allclose(found, logprobs[-12:][range(12), tokens], atol=1e-4)


@pytest.mark.parametrize("place", ["../alone", ".", "lora_adapter"])
def test_an_adapter_is_applied(load, folder, place):
    before = fetch(str(folder), None).revision
    merged = train(folder, folder / place)
    name = folder / place if place == "../alone" else folder
    assert_is(merged, load, name)
    assert fetch(str(name), None).revision != before


@pytest.mark.sweep
@pytest.mark.parametrize(
    "lora",
    [{"modules_to_save": ["lm_head"]}, {"use_dora": True}, {"target_modules": ["proj", "v_proj"]}],
    ids=["with a whole module", "DoRA", "on the patch embedding"],
)
def test_what_else_peft_saves_is_applied(load, folder, tmp_path, lora):
    assert_is(train(folder, tmp_path / "alone", **lora), load, tmp_path / "alone")


@pytest.mark.sweep
def test_an_adapter_with_the_names_of_transformers_4_is_applied(load, checkpoint, tmp_path):
    merged = train(checkpoint("qwen2_5_vl"), tmp_path)
    renamed = {
        name.replace("model.language_model", "model").replace("model.visual", "visual"): weight
        for name, weight in load_file(tmp_path / WEIGHTS).items()
    }
    assert "base_model.model.model.layers.0.self_attn.q_proj.lora_A.weight" in renamed
    save_file(renamed, tmp_path / WEIGHTS)
    assert_is(merged, load, tmp_path)


@pytest.mark.sweep
@pytest.mark.parametrize("place", [".", "lora_adapter"])
def test_an_adapter_in_a_hub_repository_is_applied(load, folder, hub, place):
    assert_is(train(folder, folder / place), load, "org/model")


def test_a_base_on_the_hub_is_pinned_and_shared(load, folder, hub, tmp_path):
    merged = train(folder, adapter := tmp_path / "alone")
    name_base(adapter, "org/model")
    assert_is(merged, load, adapter)
    found = fetch(str(adapter), None)
    assert found.revision.endswith(f"+{hub.name}")
    assert fetch(str(adapter), found.revision) == found
    assert (found.folder() / "model.safetensors").resolve() == hub / "model.safetensors"
    name_base(adapter, "/scratch/gone")
    with pytest.raises(BlinkError, match=r"adapter for /scratch/gone.*base_model_name_or_path"):
        fetch(str(adapter), None)


def test_new_weights_in_the_base_are_a_new_checkpoint(folder, tmp_path):
    train(folder, adapter := tmp_path / "alone")
    settings = ModelSettings(checkpoint=str(adapter))
    found, state = fetch(str(adapter), None), files_state(settings)
    shutil.copytree(adapter, tmp_path / "later")
    shutil.move(tmp_path / "later", adapter / "checkpoint-500")
    assert not found.has_changed()
    weights = load_file(folder / "model.safetensors")
    save_file({name: weight * 2 for name, weight in weights.items()}, folder / "model.safetensors")
    assert found.has_changed()
    assert files_state(settings) != state
    assert fetch(str(adapter), found.revision).revision != found.revision


def test_adapters_of_the_decoder_alone_share_their_bases_encodings(folder, tmp_path):
    def vision(name, **lora):
        train(folder, tmp_path / name, **lora)
        return fetch(str(tmp_path / name), None).vision_revision()

    base = fetch(str(folder), None).vision_revision()
    assert vision("one", target_modules=["q_proj"]) == base
    assert vision("tower", target_modules=["q_proj", "qkv"]) != base
    assert vision("merger", target_modules=["q_proj"], modules_to_save=["merger"]) != base
    (tmp_path / "resized").mkdir()
    (tmp_path / "resized/preprocessor_config.json").write_text("{}")
    assert vision("resized", target_modules=["q_proj"]) != base


def test_the_adapters_own_template_is_used(folder, tmp_path):
    train(folder, adapter := tmp_path / "alone")
    template = (folder / "chat_template.jinja").read_text() + "tuned"
    (adapter / "chat_template.jinja").write_text(template)
    chat = Chat.load(fetch(str(adapter), None).folder(), ModelSettings(checkpoint="m"))
    assert chat.processor.chat_template == template


@pytest.mark.parametrize("damage", ["rename", "drop", "reshape"])
def test_an_adapter_that_does_not_fit_is_refused_with_a_weights_name(load, folder, damage):
    train(folder, folder / "lora_adapter")
    weights = load_file(file := folder / "lora_adapter" / WEIGHTS)
    name = next(name for name in weights if "layers.7.self_attn.q_proj.lora_B" in name)
    weight = weights.pop(name)
    if damage == "rename":
        weights[name.replace(".7.", ".77.")] = weight
    elif damage == "reshape":
        weights[name] = weight[:9]
    save_file(weights, file)
    with pytest.raises(BlinkError, match=r"adapter of .*7\.self_attn\.q_proj\.lora_B"):
        load(folder)


def test_an_adapter_in_another_subfolder_is_never_left_out(folder, hub):
    train(folder, folder / "checkpoint-500")
    with pytest.raises(BlinkError, match=r"checkpoint-500/, with weights such as .*lora_A"):
        fetch(str(folder), None)
    with pytest.raises(BlinkError, match="checkpoint-500"):
        fetch("org/model", None)
    assert not (hub / "model.safetensors").exists()


@pytest.mark.parametrize("engine", ["vllm", "server"])
def test_no_engine_generates_without_the_adapter(folder, engine, monkeypatch):
    train(folder, folder)
    chat = Chat.load(fetch(str(folder), None).folder(), ModelSettings(checkpoint="m"))
    monkeypatch.setattr(choice, "find_spec", lambda name: True)
    monkeypatch.setattr(choice, "placement", lambda _: ("cuda", "bfloat16"))
    assert choice.resolve(chat, GenerationSettings()) == "transformers"
    with pytest.raises(BlinkError, match="LoRA adapter"):
        choice.resolve(chat, GenerationSettings(engine=engine, server={"url": "http://localhost"}))
