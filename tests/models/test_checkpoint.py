import json
import shutil
from types import SimpleNamespace as Namespace

import pytest
from huggingface_hub import HfApi
from safetensors.torch import load_file, save_file

from blink.digests import file_digest
from blink.errors import BlinkError
from blink.models.checkpoint import fetch, same_weights
from tests.conftest import SMOLVLM


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"model_type": "llama"}, "does not know as an image-text model"),
        ({"model_type": "internvl_chat", "auto_map": {}}, "code of its own.*-hf"),
        ({"model_type": "mllama"}, "cross-attention"),
        ({"model_type": "florence2"}, "cross-attention"),
    ],
)
def test_what_cannot_be_read_is_refused_before_its_weights_come(folder, hub, config, cause):
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(BlinkError, match=cause):
        fetch("org/model", None)
    assert not (hub / "model.safetensors").exists()


def test_a_copy_of_the_hubs_files_is_known_without_a_download(folder, hub, monkeypatch):
    weights = folder / "model.safetensors"
    listed = Namespace(rfilename=weights.name, lfs=Namespace(sha256=file_digest(weights)))
    monkeypatch.setattr(HfApi, "model_info", lambda *_, **__: Namespace(siblings=[listed]))
    assert same_weights(fetch(str(folder), None), "org/model", hub.name)
    assert not (hub / weights.name).exists()
    weights.write_bytes(weights.read_bytes()[:-1] + b"!")
    assert not same_weights(fetch(str(folder), None), "org/model", hub.name)


def test_a_copy_of_a_downloaded_checkpoint_is_the_same_weights(smolvlm, tmp_path):
    for file in smolvlm.glob("*.*"):
        (tmp_path / file.name).symlink_to(file)
    assert same_weights(fetch(str(tmp_path), None), SMOLVLM, smolvlm.name)


def test_a_folder_is_known_by_its_content(checkpoint, tmp_path):
    original = checkpoint("qwen3_vl")
    copy = shutil.copytree(original, tmp_path / "copy")
    assert fetch(str(copy), None).revision == fetch(str(original), None).revision
    weights = load_file(copy / "model.safetensors")
    weights["lm_head.weight"][0, 0] += 1
    save_file(weights, copy / "model.safetensors", {"format": "pt"})
    assert fetch(str(copy), None).revision != fetch(str(original), None).revision


def test_missing_weights_are_an_error_and_never_random(load, checkpoint, tmp_path):
    copy = shutil.copytree(checkpoint("qwen3_vl"), tmp_path / "copy")
    weights = load_file(copy / "model.safetensors")
    kept = {name: value for name, value in weights.items() if "layers.1.mlp" not in name}
    save_file(kept, copy / "model.safetensors", {"format": "pt"})
    with pytest.raises(BlinkError, match="lacks 3 weights"):
        load(copy)


def test_a_layer_beyond_the_stack_is_refused(load):
    with pytest.raises(BlinkError, match=r"layer 8, but .* layers 0 to 7"):
        load("glm4v", layers=[8])
