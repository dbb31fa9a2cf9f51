"""A monitor that the workflow saved, put to the model."""

import json
import re
import shutil

import polars as pl
import pytest
from PIL import Image

from blink import Monitor
from blink.cli import main
from blink.errors import BlinkError
from blink.generation.request import Request
from blink.monitor import live
from tests.test_tracer import same_signals


@pytest.fixture
def study(finished, monkeypatch):
    monkeypatch.chdir(finished.folder)
    return finished


@pytest.mark.parametrize("model", ["qwen3_vl", "idefics3"])
def test_asking_gives_the_signals_that_the_workflow_stored(study, model, monkeypatch):
    # An item's id seeds its sampling. Under the study's ids, the tokens are the study's.
    asked = [0, 1, *range(3, 10)]
    ids = (f"charts-{index}" for index in [*asked, 2])
    monkeypatch.setattr(live, "requests_for", lambda _, asked: [Request.of(asked, next(ids))])
    monitor = Monitor.load(study.results / f"monitors/{model}/charts.json")
    first, second, *rest = (f"data/charts/{index}.png" for index in asked)
    *answers, refused = monitor.ask(
        [Image.open(first), [second, first], *rest, first],
        [*(f"Which, at {index}?" for index in asked), "Which? " * 100],
        [["a", "b"]] * 10,
    )
    cell = study.results / "cells" / model / "charts"
    compared = {}
    for index, answer in zip(asked, answers, strict=True):
        generation, features, grade = (
            pl.read_parquet(cell / f"{name}.parquet").row(
                by_predicate=pl.col("id") == f"charts-{index}", named=True
            )
            for name in ("generations", "features", "grades")
        )
        assert answer.reading.generation["token_ids"].tolist() == generation["token_ids"]
        signals = {name: v for name, v in answer.reading.signals.items() if v is not None}
        same_signals(signals, {name: features[name] for name in signals})
        compared |= signals
        assert answer.answer == grade["extracted"]
        assert answer.accept == monitor.score(features).accept
    assert {"h_full", "v_thinking_auc", "v_ans_end", "termination", "parsed"} <= set(compared)
    assert not refused.accept
    assert "context" in refused.reason


def test_a_model_has_a_monitor_of_its_own_that_works_from_any_folder(study, tmp_path, monkeypatch):
    picture = study.folder / "data/charts/0.png"
    monkeypatch.chdir(tmp_path)
    saved = study.results / "monitors/qwen3_vl.json"
    assert Monitor.load(saved).ask(picture, "Which?").reading.response
    assert str(study.folder) not in saved.read_text()
    with pytest.raises(BlinkError, match="Say where they are now with `checkpoint`"):
        Monitor.load(shutil.copy(saved, tmp_path)).ask(picture, "Which?")


def test_other_weights_or_settings_are_refused(study):
    path = study.results / "monitors/qwen3_vl/charts.json"
    with pytest.raises(BlinkError, match="at revision"):
        Monitor.load(path, checkpoint="models/glm4v").ask("data/charts/0.png", "Which?")
    with pytest.raises(BlinkError, match="not fitted for temperature"):
        Monitor.load(path, temperature=0).ask("data/charts/0.png", "Which?")


def test_blink_ask_prints_a_decision_and_writes_the_trace(study, tmp_path, capsys):
    asked = ["ask", "results/tiny/monitors/glm4v/charts.json", "data/charts/3.png", "Which is it?"]
    assert main([*asked, "--choices", "a", "b", "--page", str(tmp_path / "trace.html")]) == 0
    assert re.search("^Decision: (accept|defer)$", capsys.readouterr().out, re.MULTILINE)
    assert "Which is it?" in (tmp_path / "trace.html").read_text()
    assert main([*asked, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["reason"]
    assert main([*asked[:2], "absent.png", "Which?"]) == 1
    assert "absent.png" in capsys.readouterr().err
