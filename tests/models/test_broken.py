"""Checkpoints as trainers leave them: each loads, or is refused with the file and the remedy."""

import json
import shutil
from fnmatch import fnmatch
from pathlib import Path

import huggingface_hub
import pytest
import torch
from pydantic import ValidationError
from safetensors.torch import load_file, save_file

from blink.errors import BlinkError
from blink.generation.engines import choice
from blink.generation.settings import GenerationSettings
from blink.models.chat import Chat
from blink.models.checkpoint import fetch
from blink.models.settings import ModelSettings
from tests.reference import PICTURES, item, prompt_for, respond

LORA = "base_model.model.model.language_model.layers.0.self_attn.q_proj.lora_A.weight"


@pytest.fixture
def folder(checkpoint, tmp_path):
    return shutil.copytree(checkpoint("qwen3_vl"), tmp_path / "copy")


@pytest.fixture
def hub(folder, tmp_path, monkeypatch):
    """Serves `folder` under any name, and gives the place that it is downloaded to."""
    snapshot = tmp_path / "snapshots" / "abc123"

    def download(name, revision, allow_patterns, ignore_patterns):
        for file in filter(Path.is_file, folder.rglob("*")):
            path = file.relative_to(folder).as_posix()
            allowed = any(fnmatch(path, pattern) for pattern in allow_patterns)
            if allowed and not any(fnmatch(path, pattern) for pattern in ignore_patterns or ()):
                (snapshot / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file, snapshot / path)
        return snapshot

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    return snapshot


def chat_for(folder, **settings):
    return Chat.load(folder, ModelSettings(checkpoint=str(folder), **settings))


def add_weights(folder, weights):
    file = folder / "model.safetensors"
    save_file(load_file(file) | weights, file, {"format": "pt"})


def edit_json(file, **values):
    file.write_text(json.dumps(json.loads(file.read_text()) | values))


@pytest.mark.parametrize("place", [".", "lora_adapter"])
def test_an_adapter_is_never_left_out(folder, hub, place):
    (folder / place).mkdir(exist_ok=True)
    (folder / place / "adapter_config.json").write_text("{}")
    save_file({LORA: torch.ones(2, 64)}, folder / place / "adapter_model.safetensors")
    for name in (str(folder), "org/model"):
        with pytest.raises(BlinkError, match=f"adapter.*{LORA}"):
            fetch(name, None)
    assert not (hub / "model.safetensors").exists()


def test_a_file_of_weights_that_nothing_loads_is_refused(folder):
    save_file({"projector.weight": torch.ones(2)}, folder / "extra.safetensors")
    with pytest.raises(BlinkError, match=r"extra\.safetensors.*projector\.weight"):
        fetch(str(folder), None)


@pytest.mark.parametrize("method", ["awq", "compressed-tensors"])
def test_a_quantised_checkpoint_is_refused_before_its_weights_are_downloaded(folder, hub, method):
    edit_json(folder / "config.json", quantization_config={"quant_method": method})
    with pytest.raises(BlinkError, match=method):
        fetch("org/model", None)
    assert not (hub / "model.safetensors").exists()


@pytest.mark.parametrize("engine", ["transformers", "vllm", "server"])
def test_scales_that_nothing_loads_stop_every_engine(folder, engine):
    scale = "model.language_model.layers.7.mlp.up_proj.weight_scale_inv"
    add_weights(folder, {scale: torch.ones(1)})
    with pytest.raises(BlinkError, match=scale):
        choice.start(engine, chat_for(folder), GenerationSettings(), 1)


def test_layers_that_are_cut_are_not_mistaken_for_stray_weights(load, folder):
    assert load(folder, layers=[1]).depth == 2
    add_weights(folder, {"model.language_model.layers.7.mlp.scale": torch.ones(1)})
    with pytest.raises(BlinkError, match=r"holds 1 weights.*layers\.7\.mlp\.scale"):
        load(folder, layers=[1])


def test_an_empty_embedding_is_named(load, folder):
    add_weights(folder, {"model.language_model.embed_tokens.weight": torch.zeros(0)})
    with pytest.raises(BlinkError, match=r"embed_tokens.* shape \(0,\).*gather"):
        load(folder)


def test_weights_that_were_cut_short_are_refused(load, folder):
    file = folder / "model.safetensors"
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(BlinkError, match="damaged"):
        load(folder)


@pytest.mark.parametrize("file", ["tokenizer.json", "processor_config.json", "chat_template.jinja"])
def test_a_missing_file_is_named(folder, file):
    (folder / file).unlink()
    with pytest.raises(BlinkError, match=f"has no .*{file}.*Copy"):
        chat_for(folder)


def test_the_template_may_be_in_the_tokenizers_configuration(folder):
    expected = chat_for(folder).prompt(["", "Hi"], [PICTURES["wide"]]).ids
    template = folder / "chat_template.jinja"
    edit_json(folder / "tokenizer_config.json", chat_template=template.read_text())
    template.unlink()
    assert chat_for(folder).prompt(["", "Hi"], [PICTURES["wide"]]).ids == expected


@pytest.mark.parametrize(
    "content",
    [
        "{{ '>' + m.content }}",
        "{{ m.content }}",
        "{{ m.content if m.content is string }}",
        "{% for part in m.content %}{{ part.text }}{% endfor %}",
    ],
)
def test_a_template_for_text_alone_is_refused(folder, content):
    (folder / "chat_template.jinja").write_text(
        "{% for m in messages %}" + content + "{% endfor %}"
    )
    with pytest.raises(BlinkError, match=r"text alone.*chat_template\.jinja"):
        chat_for(folder)


def test_an_image_processor_under_its_old_name_gets_the_new_one(folder):
    file = folder / "processor_config.json"
    file.write_text(file.read_text().replace("Qwen2VLImage", "Qwen2_5_VLImage"))
    with pytest.raises(BlinkError, match=r"processor_config\.json.*Write Qwen2VLImageProcessor"):
        chat_for(folder)


def test_a_template_that_prints_the_system_message_as_it_is_gets_text(folder):
    template = folder / "chat_template.jinja"
    for_user = template.read_text().replace("in messages", "in messages[-1:]")
    template.write_text("[{{ messages[0].content if messages[0].role == 'system' }}]" + for_user)
    prompt = chat_for(folder).prompt(["", "Hi"], [PICTURES["wide"]], "Be brief.")
    assert prompt.text.startswith("[Be brief.]")


@pytest.mark.parametrize("key", ["cue", "opener"])
def test_forced_text_with_an_image_token_is_refused_with_the_configuration(key):
    with pytest.raises(ValidationError, match=r"<\|image_pad\|> stands for a picture"):
        ModelSettings(checkpoint="m", **{key: "Again: <|image_pad|>"})


def test_a_cue_with_the_models_own_image_token_is_refused_before_the_weights(folder):
    for file in folder.glob("*"):
        if file.suffix != ".safetensors":
            file.write_text(file.read_text().replace("<|video_pad|>", "<|film|>"))
    with pytest.raises(BlinkError, match=r"`cue`.*<\|film\|>"):
        chat_for(folder, cue="<|film|>")


@pytest.mark.parametrize("family", ["qwen3_vl", "glm4v"])
def test_float16_runs_and_the_patch_embedding_is_linear(load, family):
    model = load(family, dtype="float16")
    assert model.network.dtype == torch.float16
    assert not any(isinstance(module, torch.nn.Conv3d) for module in model.network.modules())
    row = respond(model, [item()], max_tokens=4)["0"]
    assert row["prompt_token_ids"].tolist() == prompt_for(model).ids
    assert (row["logprob"] <= 0).all()
