"""These take a GPU if there is one."""

import shutil

import pytest
import yaml
from safetensors.torch import load_file, save_file

from blink.cli import main
from blink.generation.draft import Draft
from tests.reference import EVERY_TYPE

STEPS = ["device", "checkpoint", "engine", "generate", "read", "verify", "memory", "PASS"]


def doctor(capsys, *arguments):
    status = main(["doctor", *map(str, arguments), "--tokens", "24"])
    printed = capsys.readouterr()
    return status, {line.split()[0]: line for line in printed.out.splitlines()}, printed.err


@pytest.mark.parametrize("family", EVERY_TYPE)
def test_a_sound_model_passes_in_16_bits(checkpoint, family, capsys):
    status, steps, error = doctor(capsys, checkpoint(family), "--dtype", "bfloat16")
    assert (status, list(steps)) == (0, STEPS), error
    assert "bfloat16" in steps["device"] and "transformers" in steps["engine"]


@pytest.mark.parametrize(
    "own",
    [{"boost": {"by": "hold", "window": 4}}, {"look_again": {"at": [4]}}, {"dtype": "float16"}],
    ids=lambda own: next(iter(own)),
)
def test_a_name_takes_its_studys_settings(checkpoint, own, tmp_path, capsys):
    entry = {"checkpoint": str(checkpoint("qwen3_vl")), "reasoning": "prompted", **own}
    (config := tmp_path / "study.yaml").write_text(yaml.safe_dump({"models": {"mine": entry}}))
    status, steps, error = doctor(capsys, "mine", "--config", config)
    assert status == 0, error
    assert "qwen3_vl" in steps["checkpoint"]
    assert ("dtype" in own) == (", float16" in steps["device"])


def test_missing_weights_fail_before_any_generation(checkpoint, tmp_path, capsys):
    folder = shutil.copytree(checkpoint("qwen3_vl"), tmp_path / "copy")
    weights = load_file(folder / "model.safetensors")
    del weights["lm_head.weight"]
    save_file(weights, folder / "model.safetensors")
    status, steps, error = doctor(capsys, folder)
    assert (status, list(steps)) == (1, ["device", "checkpoint", "FAIL"])
    assert "lm_head.weight" in error


def test_an_engine_whose_numbers_are_off_fails(checkpoint, capsys, monkeypatch):
    extend = Draft.extend

    def off(self, tokens, logprobs, top):
        extend(self, tokens, [value - 1 for value in logprobs], top)

    monkeypatch.setattr(Draft, "extend", off)
    status, steps, error = doctor(capsys, checkpoint("qwen3_vl"))
    assert (status, list(steps)[-2:]) == (1, ["read", "FAIL"])
    assert "failed verification" in error
