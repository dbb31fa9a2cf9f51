import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from blink.config import load
from blink.errors import BlinkError

ROOT = Path(__file__).parents[1]
SHIPPED = yaml.safe_load((ROOT / "config/config.yaml").read_text())


def overlaid(text):
    return load(yaml.safe_load(text), SHIPPED)


def test_an_overlay_merges_mappings_and_replaces_lists():
    config = overlaid("{study: {models: [qwen3-vl-8b]}, models: {qwen3-vl-8b: {layers: [9]}}}")
    assert config.study.models == ["qwen3-vl-8b"]
    assert config.study.datasets == SHIPPED["study"]["datasets"]
    assert config.models["qwen3-vl-8b"].layers == [9]
    assert config.models["qwen3-vl-8b"].checkpoint == "Qwen/Qwen3-VL-8B-Thinking"


def test_a_path_takes_the_place_of_the_catalogues_source():
    dataset = overlaid("datasets: {mathvista: {path: mine.csv}}").datasets["mathvista"]
    assert (dataset.source, dataset.path, dataset.samples) == (None, Path("mine.csv"), 300)


@pytest.mark.parametrize(
    ("overlay", "stem", "name"),
    [
        ("study: {models: [qwen3-vl-8b]}", "mine", "mine"),
        ("study: {datasets: [mathvista]}", "", "qwen3-vl-2b"),
        ("study: {models: [qwen3-vl-8b]}", "my study", "my-study-[0-9a-f]{6}"),
        ("study: {models: [qwen3-vl-8b]}", "Paper", "Paper-[0-9a-f]{6}"),
        ("study: {models: [qwen3-vl-8b], name: paper}", "mine", "paper"),
        ("generation: {batch_size: 2}", "mine", "paper"),
    ],
)
def test_a_study_of_other_cells_has_a_name_of_its_own(overlay, stem, name):
    assert re.fullmatch(name, load(yaml.safe_load(overlay), SHIPPED, stem).study.name)


def test_an_empty_section_changes_nothing():
    assert overlaid("generation:\nverify:\n") == overlaid("{}")


def test_the_demo_is_an_overlay():
    assert overlaid((ROOT / "config/demo.yaml").read_text()).study.models == ["smolvlm-256m"]


@pytest.mark.parametrize(
    ("overlay", "message"),
    [
        ("generaton: {seed: 1}", "generaton: unknown key; did you mean 'generation'"),
        ("models: {m: {checkpoint: c, layer: [1]}}", "models.m.layer: .* did you mean 'layers'"),
        ("generation: {server: {zzz: 1}}", "generation.server.zzz: .* the keys are url, model"),
        ("models: {m: {layers: [1]}}", "models.m.checkpoint: Field required"),
        ("models: {m: {checkpoint: c, layers: [1, -1]}}", r"models.m.layers.1: .* greater"),
        ("models: {a/b: {checkpoint: c}}", "models.a/b: a name is letters, digits"),
        ("study: {name: ../up}", "study.name: a name is letters, digits"),
        ("generation: {top_p: 2}", "generation.top_p: .* less than or equal to 1"),
        ("generation: {engine: server}", "generation: `engine: server` needs"),
        ("datasets: {d: {source: mathvista, path: p}}", "datasets.d: give either"),
        ("datasets: {mathvista: {source: mmmu_pro, path: p}}", "datasets.mathvista: give either"),
        ("study: {models: [qwen]}", "study.models: unknown name 'qwen'; there are qwen3-vl-2b"),
        ("study: {datasets: [mathvista, mathvista]}", "study.datasets: 'mathvista' is there twice"),
        ("study: {datasets: [visual_cot]}", "visual_cot has no answers"),
        (
            "{study: {datasets: [d], calibration: D}, datasets: {d: {path: p}, D: {path: q}}}",
            "study.calibration: 'D' is there twice",
        ),
    ],
)
def test_an_error_says_where(overlay, message):
    with pytest.raises(BlinkError, match=message):
        overlaid(overlay)


def test_the_schema_is_the_one_that_the_settings_generate():
    script, path = "workflow/schemas/make_schema.py", "workflow/schemas/config.schema.json"
    schema = subprocess.check_output([sys.executable, ROOT / script], text=True)
    assert (ROOT / path).read_text() == schema, f"run `python {script} > {path}`"
