# ruff: noqa: F811
"""The manual's Python examples, run as they are written.

A tiny random checkpoint lies where SmolVLM's name points, and has run the demo on a few items.
"""

import re
import shutil

import pytest
import yaml

from blink import grounding
from blink.config import load
from blink.signals import registry
from tests.workflow.harness import ROOT
from tests.workflow.test_conditions import compared  # noqa: F401

PAGES = ["README.md", *(f"docs/{name}.md" for name in ("first-trace", "comparing", "monitor"))]
PAGES += [f"docs/{name}.md" for name in ("signals", "outputs")]


@pytest.fixture(scope="module")
def demo(built_once, checkpoint):
    def build(study):
        config = yaml.safe_load((ROOT / "config/demo.yaml").read_text())
        (model,) = config["models"].values()
        shutil.copytree(checkpoint("idefics3"), study.folder / model["checkpoint"])
        model |= {"reasoning_tokens": 8, "answer_tokens": 4}
        config["study"]["datasets"] = ["chart_reading"]
        config["datasets"] = {"chart_reading": {"samples": 4}, "find_label": {"samples": 2}}
        config |= {"verify": {"samples": 0}, "blindfold": {"samples": 0}}
        (study.folder / "study.yaml").write_text(yaml.safe_dump(config))
        study.run("all_features", "monitors")

    return built_once("demo", build)


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_examples_run_in_order(demo, compared, page, tmp_path, monkeypatch):
    folder = demo.copy(tmp_path / "clone").folder
    (folder / "docs").symlink_to(ROOT / "docs")
    (folder / "results/run").symlink_to(compared.results)
    monkeypatch.chdir(folder)
    monkeypatch.setattr(grounding, "TASK", grounding.TASK.model_copy(update={"samples": 2}))
    examples = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    assert examples
    try:
        exec("\n".join(examples), {})
    finally:
        registry.REGISTERED.clear()


@pytest.mark.parametrize("page", ["own-data", "rollouts", "comparing", "interventions", "monitor"])
def test_a_guides_configurations_are_valid(page):
    shipped = yaml.safe_load((ROOT / "config/config.yaml").read_text())
    blocks = re.findall(r"^```yaml\n(.*?)^```", (ROOT / f"docs/{page}.md").read_text(), re.M | re.S)
    assert [load(yaml.safe_load(block), shipped) for block in blocks]
