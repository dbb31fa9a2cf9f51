import os

import pytest
from filelock import FileLock

from tests.workflow.harness import Study, new_study


@pytest.fixture(scope="session")
def built_once(tmp_path_factory, warm):
    """(name, a function that sets up and runs a study) → that study, shared by all workers."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def built_once(name, build):
        with FileLock(shared / f"{name}.lock"):
            if not (shared / name).exists():
                build(new_study(shared / name, warm))
                (shared / name / "built").touch()
        assert (shared / name / "built").exists(), "another worker failed to build this study"
        return Study(shared / name, warm)

    return built_once


@pytest.fixture(scope="session")
def finished(built_once, checkpoint):
    """Every family on `charts`, run to the report. Change only a `copy` of it.

    `plain` has no geometry, and convolutions in place of attention in some layers.
    Item charts-1 has two pictures, and charts-2 is too long for any of the models.
    """

    def build(study):
        from tests.tiny import FAMILIES, others

        for family in FAMILIES:
            reasoning = "prompted" if family in ("idefics3", "qwen2_5_vl") else "native"
            study.add_model(family, checkpoint(family), reasoning=reasoning, context_length=640)
        study.add_model("plain", checkpoint(others.lfm2_vl), context_length=640)
        study.add_dataset("charts", 10)
        study.edit_item("charts-1", images=["1.png", "0.png"])
        study.edit_item("charts-2", question="Which? " * 100)
        study.configure(
            study={"models": [*FAMILIES, "plain"], "datasets": ["charts"]},
            models={"glm4v": {"layers": [1, 4]}},
            verify={"samples": 1},
            blindfold={"samples": 2},
        )
        study.run()

    return built_once("finished", build)


@pytest.fixture(scope="session")
def _small(built_once, checkpoint):
    def build(study):
        study.add_model("one", checkpoint("qwen3_vl"))
        study.add_dataset("a", 8, samples=6)
        study.configure(study={"models": ["one"], "datasets": ["a"]}, verify={"samples": 1})
        study.run("all_features")

    return built_once("small", build)


@pytest.fixture
def small(_small, tmp_path):
    """A copy to change: model `one` on six of the eight items of `a`, run to `all_features`."""
    return _small.copy(tmp_path / "study")
