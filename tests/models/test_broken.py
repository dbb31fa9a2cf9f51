"""Checkpoints as trainers leave them: each loads, or is refused with the file and the remedy."""

import json
from importlib.util import find_spec

import pytest
import torch
from pydantic import ValidationError
from safetensors.torch import load_file, save_file

from blink.attention.reliance import score
from blink.errors import BlinkError
from blink.generation.engines import choice
from blink.generation.settings import GenerationSettings
from blink.models.chat import Chat
from blink.models.checkpoint import fetch
from blink.models.settings import ModelSettings
from tests.reference import PICTURES, item, made_up, prompt_for, respond


def chat_for(folder, **settings):
    return Chat.load(folder, ModelSettings(checkpoint=str(folder), **settings))


def add_weights(folder, weights):
    file = folder / "model.safetensors"
    save_file(load_file(file) | weights, file, {"format": "pt"})


def edit_json(file, **values):
    file.write_text(json.dumps(json.loads(file.read_text()) | values))


def test_a_file_of_weights_that_nothing_loads_is_refused(folder):
    save_file({"projector.weight": torch.ones(2)}, folder / "extra.safetensors")
    with pytest.raises(BlinkError, match=r"extra\.safetensors.*projector\.weight"):
        fetch(str(folder), None)


@pytest.mark.parametrize("method", ["awq", "compressed-tensors", "unheard-of"])
def test_a_quantised_checkpoint_without_its_library_is_refused_before_its_weights_come(
    folder, hub, method
):
    if find_spec({"awq": "gptqmodel"}.get(method, method.replace("-", "_"))):
        pytest.skip("The library is installed.")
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


def test_fp8_weights_run_with_their_scales(load, folder):
    whole = load(folder)
    prompt, (tokens, _) = prompt_for(whole), made_up(20)
    expected = score(whole, prompt, tokens).logprob
    weights, quantised = load_file(folder / "model.safetensors"), {}
    for name, weight in weights.items():
        if "language_model" in name and name.endswith("_proj.weight"):
            scale = weight.abs().max() / 448
            quantised[name] = (weight / scale).to(torch.float8_e4m3fn)
            quantised[f"{name}_scale_inv"] = scale.expand([n // 32 for n in weight.shape]).clone()
    add_weights(folder, quantised)
    method = {"quant_method": "fp8", "weight_block_size": [32, 32]}
    method["modules_to_not_convert"] = ["lm_head", "model.visual"]
    edit_json(folder / "config.json", quantization_config=method)
    gaps = abs(score(load(folder), prompt, tokens).logprob - expected)
    assert 0 < gaps.mean() < 0.1


def test_a_template_with_a_switch_is_told_to_think(folder):
    template = folder / "chat_template.jinja"
    template.write_text(template.read_text() + "{{ 'on' if enable_thinking else 'off' }}")
    native = chat_for(folder).prompt(["", "Hi"], [PICTURES["wide"]])
    assert native.text.endswith("on")


def test_a_template_that_prints_the_date_gives_the_same_prompt_every_day(folder):
    template = folder / "chat_template.jinja"
    template.write_text("{{ strftime_now('%d %B %Y') }}" + template.read_text())
    assert (
        chat_for(folder).prompt(["", "Hi"], [PICTURES["wide"]]).text.startswith("01 January 2026")
    )
