import os
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import yaml

from blink import config
from blink.errors import BlinkError
from blink.models.devices import claim, fitting, placement
from blink.models.settings import ModelSettings
from blink.workflow.plan import Plan

ROOT = Path(__file__).parents[2]


@pytest.fixture
def gpus(monkeypatch):
    def pretend(*names, capability=(8, 9), gib=23.68, driver=True):
        card = SimpleNamespace(major=capability[0], minor=capability[1], total_memory=gib * 2**30)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(names))
        monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(names) and driver)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90a", "sm_120"])
        monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", ",".join(names))

    return pretend


def test_two_jobs_get_different_gpus(gpus, tmp_path):
    gpus("3", "5")
    with claim(ModelSettings(checkpoint="m"), tmp_path):
        assert os.environ["CUDA_VISIBLE_DEVICES"] == "3"
        gpus("3", "5")
        with claim(ModelSettings(checkpoint="m"), tmp_path):
            assert os.environ["CUDA_VISIBLE_DEVICES"] == "5"


def test_a_model_can_take_several_gpus(gpus, tmp_path):
    gpus("0", "1", "2")
    with claim(ModelSettings(checkpoint="m", devices=2), tmp_path):
        assert os.environ["CUDA_VISIBLE_DEVICES"] == "0,1"


def test_a_job_waits_for_the_only_device(gpus, tmp_path):
    def second_job():
        with claim(ModelSettings(checkpoint="m"), tmp_path):
            return "ran"

    gpus("0")
    with ThreadPoolExecutor() as pool:
        with claim(ModelSettings(checkpoint="m"), tmp_path):
            waiting = pool.submit(second_job)
            assert wait([waiting], timeout=0.2).not_done
        assert waiting.result(timeout=10) == "ran"


def test_jobs_on_a_cpu_do_not_wait_for_each_other(gpus, tmp_path):
    gpus()
    with claim(ModelSettings(checkpoint="m"), tmp_path):
        assert not list(tmp_path.iterdir())


def test_auto_follows_the_machine(gpus):
    gpus("0")
    assert placement(ModelSettings(checkpoint="m")) == ("cuda", "bfloat16")
    gpus()
    assert placement(ModelSettings(checkpoint="m")) == ("cpu", "float32")
    with pytest.raises(BlinkError, match=r"make demo.*device: cpu"):
        placement(ModelSettings(checkpoint="m", device="cuda"))


@pytest.mark.parametrize(
    ("card", "cause"),
    [({"driver": False}, "NVIDIA driver"), ({"capability": (6, 1)}, "old a card")],
)
def test_a_card_that_cannot_be_used_does_not_count(gpus, card, cause):
    gpus("0", **card)
    assert placement(ModelSettings(checkpoint="m")) == ("cpu", "float32")
    with pytest.raises(BlinkError, match=cause):
        placement(ModelSettings(checkpoint="m", device="cuda"))


def test_a_card_without_bfloat16_gets_float16(gpus):
    gpus("0", capability=(7, 5))
    assert placement(ModelSettings(checkpoint="m")) == ("cuda", "float16")
    with pytest.raises(BlinkError, match=r"lacks.*`float16`"):
        placement(ModelSettings(checkpoint="m", dtype="bfloat16"))


def test_on_an_l4_only_the_model_that_does_not_fit_is_refused_before_any_download(gpus):
    plan = Plan(config.load({}, yaml.safe_load((ROOT / "config/config.yaml").read_bytes())))
    gpus("0")
    plan.check_devices(plan.config.study.models)
    gpus("0", gib=22.03)
    plan.check_devices(["qwen3-vl-2b", "qwen3-vl-8b"])
    with pytest.raises(BlinkError, match=r"GLM.* needs 22.5 GiB.* 22.0"):
        plan.check_devices(plan.config.study.models)


def test_claiming_does_not_start_cuda_which_would_fix_the_visible_devices(
    gpus, tmp_path, monkeypatch
):
    gpus("0", "1")
    for starts_cuda in ("is_available", "get_device_properties"):
        monkeypatch.setattr(torch.cuda, starts_cuda, lambda *_: pytest.fail("CUDA started"))
    with claim(ModelSettings(checkpoint="m"), tmp_path):
        assert os.environ["CUDA_VISIBLE_DEVICES"] == "0"


def test_an_apple_gpu_is_taken_if_there_is_one(gpus, monkeypatch):
    gpus()
    with pytest.raises(BlinkError, match="no Apple GPU"):
        placement(ModelSettings(checkpoint="m", device="mps"))
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert placement(ModelSettings(checkpoint="m")) == ("mps", "bfloat16")
    assert placement(ModelSettings(checkpoint="m", device="cpu")) == ("cpu", "float32")
    with pytest.raises(BlinkError, match="does not fit"), fitting("Item 1"):
        raise RuntimeError("MPS backend out of memory (MPS allocated: 17.55 GB)")
