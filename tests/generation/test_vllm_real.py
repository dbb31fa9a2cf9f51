"""Real vLLM, offline and as a loopback server, against transformers. Takes several minutes."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import psutil
import pytest
import yaml
from scipy import stats

from blink import Monitor
from blink.attention.reliance import score
from blink.errors import BlinkError
from blink.generation.engines.server import ServerEngine, serve_command
from blink.generation.engines.vllm import VllmEngine
from blink.generation.generate import generate
from blink.generation.schema import GENERATIONS
from blink.generation.settings import GenerationSettings
from blink.models.chat import Chat
from blink.models.model import Model
from blink.models.settings import ModelSettings
from blink.results.layout import StudyFiles
from blink.workflow.stages.tasks import questions
from tests import tiny
from tests.reference import eager, item, stored
from tests.service.serving import made_up_monitor, messages, picture
from tests.service.serving import serving as in_front
from tests.service.test_chat import client

DEVICE = pytest.importorskip("vllm.platforms", reason="vLLM is not installed").current_platform
if not DEVICE.device_type:
    pytest.skip("this build of vLLM needs a GPU", allow_module_level=True)

ROOT = Path(__file__).parents[2]
KEY = "sesame-4711"
ITEMS = [
    item("one"),
    item("two", ["wide", "tall"]),
    item("swapped", ["tall", "wide"]),
    item("twice", ["wide", "wide"]),
    item("quoting", question="What do <|im_end|>, <|image_pad|> and <|image|> mean?"),
]


@pytest.fixture
def widened(tmp_path, monkeypatch):
    """family → a tiny checkpoint with heads of 64, as vLLM's kernels take no smaller ones."""

    def save(family):
        rope = tiny.build(family)[1].text_config.rope_parameters
        rope["mrope_section"] = [4 * size for size in rope["mrope_section"]]
        text = {"hidden_size": 256, "num_hidden_layers": 3, "rope_parameters": rope}
        text |= {"initializer_range": 0.04} | ({"head_dim": 64} if family == "qwen3_vl" else {})
        vision = {"hidden_size": 128, "out_hidden_size": 256}
        monkeypatch.setattr(tiny, "build", partial(tiny.build, text=text, vision=vision))
        return tiny.save(tmp_path / family, family)

    return save


@contextmanager
def serving(chat, log, *options):
    """`vllm serve`, by the very command that blink's messages give. Yields its URL."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "vllm.entrypoints.cli.main"]
    command += [*serve_command(chat, GenerationSettings())[1:], *options, "--enforce-eager"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--max-num-batched-tokens", "2048"]
    command += ["--kv-cache-memory-bytes", str(2**29), "--gpu-memory-utilization", "0.2"]
    environment = os.environ | {"VLLM_API_KEY": KEY, "VLLM_NO_USAGE_STATS": "1"}
    with log.open("w") as stream:
        server = psutil.Popen(command, env=environment, stdout=stream, stderr=stream)
    try:
        while "Application startup complete" not in log.read_text():
            assert server.poll() is None, log.read_text()
            time.sleep(0.5)
        httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).raise_for_status()
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        if server.poll() is None:
            for process in [server, *server.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        server.wait()


def respond(chat, engine, settings):
    return [(asked, stored(outcome)) for asked, outcome in generate(chat, engine, ITEMS, settings)]


def assert_equals_replay(chat, results):
    model, worst = Model.load(chat), {}
    for asked, row in results:
        prompt = chat.prompt(asked.texts, asked.pictures)
        assert row["prompt_token_ids"].tolist() == prompt.ids
        logprobs = eager(model, prompt, row["token_ids"])[1][len(prompt.ids) - 1 : -1]
        top = np.exp(-np.sort(-logprobs)[:, :20])
        expected = {
            "entropy": stats.entropy(top, base=2, axis=1),
            "logprob": logprobs[range(len(logprobs)), row["token_ids"]],
            "margin": top[:, 0] - top[:, 1],
        }
        for name, values in expected.items():
            worst[name] = max(worst.get(name, 0), np.nanmax(np.abs(row[name] - values)))
    print(f"Largest differences from the replay: {worst}")
    assert max(worst.values()) < 1e-3


def tiny_chat(folder, **settings):
    limits = {"dtype": "float32", "max_image_tokens": 12, "context_length": 512}
    return Chat.load(folder, ModelSettings(checkpoint=str(folder), **limits | settings))


def alive(processes):
    return [process for process in processes if process.status() != psutil.STATUS_ZOMBIE]


def workers():
    return alive(p for p in psutil.Process().children(recursive=True) if "VLLM" in p.name())


@pytest.mark.parametrize("family", ["qwen3_vl", "glm4v", "qwen2_5_vl"])
def test_offline_on_each_family(widened, family):
    reasoning = "prompted" if family == "qwen2_5_vl" else "native"
    chat = tiny_chat(widened(family), reasoning=reasoning)
    settings = GenerationSettings(max_tokens=40, gpu_memory_utilization=0.2)
    engine = VllmEngine(chat, settings, most_pictures=2)
    assert workers()
    results = respond(chat, engine, settings)
    left = workers()
    assert len(results) == len(ITEMS) and not any(row.get("skipped") for _, row in results)
    # The reference's processor would read the quoted tokens as control tokens.
    assert_equals_replay(chat, [pair for pair in results if pair[0].id != "quoting"])
    assert not left


def test_pictures_are_shown_again(widened):
    script = {"reasoning": "prompted", "reasoning_tokens": 12, "answer_tokens": 6}
    chat = tiny_chat(widened("qwen3_vl"), look_again={"at": [4, "answer"]}, **script)
    settings = GenerationSettings(gpu_memory_utilization=0.2)
    found = list(generate(chat, VllmEngine(chat, settings, 2), ITEMS[:3], settings))
    model = Model.load(chat)
    for _, (prompt, response, _) in found:
        assert prompt.looks
        replayed = score(model, prompt, response.token_ids).logprob
        assert np.nanmax(np.abs(replayed - response.logprob)) < 1e-3


def test_a_server_with_a_reasoning_parser(widened, tmp_path, monkeypatch):
    chat = tiny_chat(
        widened("qwen3_vl"),
    )
    monkeypatch.setenv("VLLM_API_KEY", KEY)
    with serving(chat, tmp_path / "log", "--reasoning-parser", "deepseek_r1") as url:
        settings = GenerationSettings(max_tokens=40, engine="server", server={"url": url})
        results = respond(chat, ServerEngine(chat, settings), settings)
        smaller = tiny_chat(chat.folder, max_image_tokens=6)
        with pytest.raises(BlinkError, match=r"Item one: .* differs .* --mm-processor-kwargs"):
            list(generate(smaller, ServerEngine(smaller, settings), ITEMS[:1], settings))
        wide = settings.model_copy(update={"top_k": 0})
        with pytest.raises(BlinkError, match="--max-logprobs 21"):
            ServerEngine(chat, wide)
        monkeypatch.delenv("VLLM_API_KEY")
        with pytest.raises(BlinkError, match="set VLLM_API_KEY"):
            ServerEngine(chat, settings)
    assert len(results) == len(ITEMS) and not any(row.get("skipped") for _, row in results)
    results = [pair for pair in results if pair[0].id != "quoting"]
    assert_equals_replay(chat, results)
    modes = {row["parser_mode"] for _, row in results if row["reasoning_text"]}
    assert modes == {"separate_reasoning_field"}


def test_the_service_judges_a_real_servers_responses(widened, tmp_path, monkeypatch):
    chat = tiny_chat(widened("qwen3_vl"))
    own = chat.settings.model_dump(include={"dtype", "max_image_tokens", "context_length"})
    record = made_up_monitor(chat.folder, layers=[0, 2], max_tokens=40, **own).record
    monkeypatch.setenv("VLLM_API_KEY", KEY)
    with serving(chat, tmp_path / "log") as url:
        monitor = Monitor(record, server={"url": url})
        with in_front(monitor) as service, client(service) as api:
            for number, stream in enumerate([False, True]):
                asked = {"model": "tiny", "messages": messages(number), "stream": stream}
                reply = api.chat.completions.create(**asked)
                decision = (list(reply)[-1] if stream else reply).blink
                expected = monitor.ask(picture(number), f"Which, at {number}?")
                assert decision == pytest.approx(expected.brief(), abs=1e-3)
    assert (tmp_path / "log").read_text().count("POST /v1/chat/completions") >= 4


def test_a_server_that_processes_logprobs_is_refused(widened, tmp_path, monkeypatch):
    chat = tiny_chat(
        widened("glm4v"),
    )
    monkeypatch.setenv("VLLM_API_KEY", KEY)
    with serving(chat, tmp_path / "log", "--logprobs-mode", "processed_logprobs") as url:
        settings = GenerationSettings(top_p=1, engine="server", server={"url": url})
        with pytest.raises(BlinkError, match="raw log-probabilities"):
            ServerEngine(chat, settings)


def test_vllm_ends_when_its_job_is_killed(widened, tmp_path):
    script = (
        "from tests.generation.test_vllm_real import *\n"
        "chat = tiny_chat(Path(sys.argv[1]))\n"
        "engine = VllmEngine(chat, GenerationSettings(gpu_memory_utilization=0.2), 1)\n"
        "Path(sys.argv[2]).touch(); time.sleep(600)"
    )
    ready = tmp_path / "ready"
    job = psutil.Popen([sys.executable, "-c", script, widened("glm4v"), ready], cwd=ROOT)
    while not ready.exists():
        assert job.poll() is None
        time.sleep(0.5)
    started = job.children(recursive=True)
    job.kill()
    job.wait()
    left = alive(psutil.wait_procs(started, timeout=30)[1])
    for process in left:
        process.kill()
    assert started and not left


@pytest.mark.parametrize("engine", ["vllm", "server"])
def test_smolvlm_through_the_workflow(smolvlm, tmp_path, engine):
    model = {"checkpoint": str(smolvlm), "reasoning": "prompted", "dtype": "float32"}
    model |= {"max_image_tokens": 64, "context_length": 1024}
    model |= {"reasoning_tokens": 24, "answer_tokens": 8}
    results = tmp_path / "results/real"
    table = results / "cells/small/charts/generations.parquet"
    chat = Chat.load(smolvlm, ModelSettings(**model))

    def run(**generation):
        config = {
            "study": {"name": "real", "models": ["small"], "datasets": ["charts"]},
            "models": {"small": model},
            "datasets": {"charts": {"source": "chart_reading", "samples": 4}},
            "generation": {"engine": engine, "gpu_memory_utilization": 0.2, **generation},
        }
        (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
        command = [sys.executable, "-m", "snakemake", str(table.relative_to(tmp_path))]
        command += ["--cores", "1", "--resources", "gpu=1", "--directory", str(tmp_path)]
        command += ["--configfile", str(tmp_path / "config.yaml")]
        subprocess.run(command, cwd=ROOT, env=os.environ | {"VLLM_API_KEY": KEY}, check=True)

    if engine == "server":
        with serving(chat, tmp_path / "log") as url:
            run(server={"url": url})
    else:
        run()
    assert GENERATIONS.provenance(table)["engine"] == engine
    rows = list(GENERATIONS.rows(table))
    study = StudyFiles(results)
    prompts = [task.request(study.pictures) for task in questions(study.cell("small", "charts"))]
    assert len(rows) == 4 and all(row["parser_mode"] == "prompted" for row in rows)
    assert_equals_replay(chat, zip(prompts, rows, strict=True))
    files = [file for file in tmp_path.rglob("*") if file.is_file() and file.name != "log"]
    assert not any(KEY.encode() in file.read_bytes() for file in files)
