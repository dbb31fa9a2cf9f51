"""Both interventions through the workflow, `verify` and the blindfold included."""

import numpy as np

import blink
from tests.workflow.harness import new_study

SCRIPT = {"reasoning": "prompted", "reasoning_tokens": 12, "answer_tokens": 4, "layers": [1, 4]}
INTERVENTIONS = {"boosted": {"boost": {"by": 2}}, "again": {"look_again": {"at": [5, "answer"]}}}


def test_a_study_has_the_traces_that_a_tracer_gives(tmp_path, warm, checkpoint):
    study = new_study(tmp_path, warm)
    study.add_model("plain", checkpoint("qwen3_vl"), **SCRIPT)
    study.add_dataset("a", 3)
    study.configure(
        study={"models": ["plain", *INTERVENTIONS], "datasets": ["a"]},
        models={name: {"extends": "plain", **own} for name, own in INTERVENTIONS.items()},
        verify={"samples": 1},
        reliance={"samples": 0},
        blindfold={"samples": 1},
    )
    outcome = study.run("all_features")
    assert outcome.items["generations"] == outcome.items["attention"] == 9
    for model in ("plain", *INTERVENTIONS):  # Decoding has read it.
        log = (study.folder / f"logs/tiny/attend/{model}/a.0.log").read_text()
        assert "0 of 3 items need the model" in log

    stored = blink.open_study(study.results)
    plain = stored.trace("plain", "a", "a-1")
    for model, own in INTERVENTIONS.items():
        found = stored.trace(model, "a", "a-1")
        tracer = blink.Tracer(checkpoint("qwen3_vl"), device="cpu", **SCRIPT, **own)
        asked = study.folder / "data/a/1.png", "Which, at 1?", ["a", "b"]
        np.testing.assert_allclose(tracer.trace(*asked, found.token_ids).v, found.v, atol=1e-5)
        assert found.v[-1] > 1.2 * plain.v[-1]
