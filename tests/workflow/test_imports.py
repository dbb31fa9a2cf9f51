"""Which code may import which, and that each conda environment has what its rules import."""

import ast
import re
import subprocess
import sys
import tomllib
from functools import cache

import pytest
import yaml

from tests.workflow.harness import ROOT

ORDER = "data boxes models generation attention grading signals grounding tracer stats results "
ORDER += "monitor service report conditions config doctor workflow cli"
LAYERS = ORDER.split()
MODULES = {
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts): path
    for path in (ROOT / "src/blink").rglob("*.py")
}
DISTRIBUTIONS = {"PIL": "pillow", "sklearn": "scikit-learn", "huggingface_hub": "huggingface-hub"}
# Libraries that another always brings.
DISTRIBUTIONS |= {"pydantic_core": "pydantic", "psutil": "accelerate", "markupsafe": "jinja2"}
WHILE_DECODING = {f"blink.attention.{name}" for name in ("reader", "attention", "schema")}
ASKING = "blink.monitor.live"


@cache
def imports(module):
    """At any depth, so imports inside functions too."""
    names = set()
    for node in ast.walk(ast.parse(MODULES[module].read_bytes())):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} imports by a relative name"
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    return names


def libraries(*packages):
    """The distributions that those packages can reach, short of a live monitor's model."""
    reached = {name for name in MODULES if name.split(".")[1] in packages} - {ASKING}
    pending, outside = list(reached), set()
    while pending:
        for name in imports(pending.pop()) - reached - {ASKING}:
            if name in MODULES:
                reached.add(name)
                pending.append(name)
            outside.add(name.split(".")[0])
    return {DISTRIBUTIONS.get(n, n) for n in outside - sys.stdlib_module_names - {"blink"}}


def requirements(environment):
    content = yaml.safe_load((ROOT / f"workflow/envs/{environment}.yaml").read_text())
    return content["dependencies"][-1]["pip"]


def test_imports_run_one_way():
    def rank(module):
        part = "models" if module in WHILE_DECODING else module.split(".")[1]
        return LAYERS.index(part) if part in LAYERS else -1

    backwards = [
        (module, name)
        for module in MODULES.keys() - {"blink.__init__", "blink.trace"}  # it shows itself
        for name in imports(module) & MODULES.keys()
        if rank(name) > rank(module)
    ]
    assert not backwards


def test_the_analysis_needs_no_torch_and_the_model_side_no_polars():
    assert not libraries("stats", "monitor", "report") & {"torch", "transformers"}
    assert not libraries("models", "generation", "attention") & {"polars", "snakemake"}


def test_the_package_and_its_help_import_nothing_heavy():
    code = "import atexit, sys, blink.cli; atexit.register(lambda: print(*sys.modules)); "
    command = [sys.executable, "-c", code + "blink.cli.main(['--help'])"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "blink.cli.ask" in loaded
    assert not {"torch", "numpy", "polars", "pyarrow", "snakemake", "PIL"} & set(loaded)


@pytest.mark.parametrize(
    ("environment", "packages", "without"),
    [
        ("analysis", ["data", "boxes", "grading", "signals", "stats", "monitor", "report"], set()),
        ("attention", ["models", "generation", "attention"], {"vllm"}),
        ("vllm", ["models", "generation"], set()),
    ],
)
def test_an_environment_has_what_it_imports_as_pyproject_asks(environment, packages, without):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = {*project["dependencies"], *project["optional-dependencies"]["vllm"]}
    assert set(requirements(environment)) <= declared
    names = {re.match(r"[\w-]+", requirement)[0] for requirement in requirements(environment)}
    assert libraries(*packages) - without <= names


def test_a_job_finds_blink_and_none_of_the_libraries_beside_it():
    launch = [sys.executable, "-I", "-S", ROOT / "src/blink/workflow/launch.py", "call.json", "--"]
    error = subprocess.run(launch, capture_output=True, text=True).stderr
    assert "blink/workflow/run.py" in error
    assert "No module named 'pydantic'" in error
