"""The opening sentences, on studies whose truth is planted."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import blink
from blink.report import changes, looking, questions, records
from blink.report.run import Run
from blink.report.wording import in_plain_words
from blink.results.layout import StudyFiles
from blink.stats.settings import AnalysisSettings
from tests.report import habits
from tests.stats.conditions import Condition, Items

NEEDED = ("counts", "decay", "dilution", "reliance", "blindfold", "engagement", "trajectory")


def run_of(features, tables=NEEDED, **options):
    found = blink.analyze(features, tables=tables, resamples=200, **options)
    rows = {name: list(map(in_plain_words, frame.to_dicts())) for name, frame in found.items()}
    names = (features[name].unique().to_list() for name in ("model", "dataset"))
    return Run(StudyFiles(Path()), *names, AnalysisSettings(), rows)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("habit", "looks", "errs"),
    [
        (habits.KEEPS_LOOKING, "it keeps looking at the picture as it reasons", "does not go"),
        (habits.LOOKS_LESS, "it looks at the picture less as it reasons, but does", "does not go"),
        (habits.STOPS_HARMLESSLY, "it stops looking at the picture as it reasons", "does not go"),
        (habits.STOPS_HARMFULLY, "it stops looking at the picture as it reasons", "goes"),
    ],
)
def test_the_opening_says_what_was_planted(habit, looks, errs, seed):
    run = run_of(habit.features(np.random.default_rng(seed), 2000))
    assert looking.attention(run, "m", "d").verdict == "falls"
    assert looking.keeps_looking(run, "m", "d").sentence.startswith(looks)
    assert questions.errors(run, "m", "d").sentence == f"looking less {errs} with being wrong"


def test_the_items_that_a_remedy_asks_for_settle_the_question():
    rng, habit = np.random.default_rng(0), habits.Habit(kept=0.01, harm=0.15)
    answers = [questions.errors(run_of(habit.features(rng, 80)), "m", "d") for _ in range(8)]
    asked = [re.search(r"[\d,]+", a.remedy)[0].replace(",", "") for a in answers if not a.decided]
    assert len(asked) >= 3
    larger = run_of(habit.features(rng, 80 + max(map(int, asked))))
    assert questions.errors(larger, "m", "d").decided


def test_short_traces_ask_for_longer_reasoning_and_not_for_more_items():
    features = habits.KEEPS_LOOKING.features(np.random.default_rng(0), 100, tokens=30)
    run = run_of(features.drop("^reliance_.*$"))
    answer = looking.keeps_looking(run, "m", "d")
    assert answer.verdict == "open"
    assert "reason for longer" in answer.remedy and "reliance.samples" in answer.remedy
    assert "more items" not in answer.remedy


def test_a_few_long_traces_are_shown_but_decide_nothing():
    rng = np.random.default_rng(0)
    short, long = (habits.KEEPS_LOOKING.features(rng, *size) for size in ((60, 30), (40, 300)))
    run = run_of(pl.concat([short, long]))
    answer = looking.dilution(run, "m", "d")
    assert answer.verdict == "not measured" and "The other 43 give 1.00" in answer.evidence
    assert "boxes" not in answer.evidence + answer.remedy and "longer" in answer.remedy


def test_an_answer_that_reads_the_picture_is_not_hidden_behind_stops_looking():
    features = habits.STOPS_HARMLESSLY.features(np.random.default_rng(0), 100)
    cuts = ("start", "early", "mid", "late", "end_think", "ans_start")
    drops = {f"drop_{cut}": pl.col("v_start") + 1 for cut in cuts}
    answer = looking.keeps_looking(run_of(features.with_columns(**drops)), "m", "d")
    assert answer.sentence.endswith("though it does look at the picture to answer")


@pytest.mark.parametrize(
    ("right", "items", "verdict"),
    [(25, 400, "near chance"), (25, 20, "open"), (50, 400, "above chance")],
)
def test_accuracy_is_set_against_a_guess_among_four(monkeypatch, right, items, verdict):
    monkeypatch.setattr(records, "chance", lambda *cell: 0.25)
    correct = np.arange(items) < items * right / 100
    run = run_of(pl.DataFrame({"model": "m", "dataset": "d", "correct": correct}), ["counts"])
    assert questions.accuracy(run, "m", "d").verdict == verdict


def test_data_sets_that_agree_share_a_sentence():
    said = {"a": ("open", "it is open"), "b": ("yes", "it does"), "c": ("yes", "it does")}
    rows = [{"dataset": d, "verdict": v, "sentence": s} for d, (v, s) in said.items()]
    joined = [row["sentence"] for row in questions.sentences(rows)]
    assert joined == ["On b and c, it does.", "On a, it is open."]
    assert [row["sentence"] for row in questions.sentences(rows[1:])] == ["It does."]


@pytest.mark.parametrize(
    ("model", "layers", "sentence"),
    [
        (
            Condition(tokens=900),
            [1],
            "against base it writes more, with no clear change in accuracy",
        ),
        (Condition(), [1], "it shows no clear change against base"),
        (Condition(skill=2, weight=0.7), [2], "against base it is more accurate"),
        (
            Condition(skill=2, weight=0.7),
            [1],
            "against base it is more accurate and looks at the picture less over equal numbers of "
            "tokens",
        ),
    ],
)
def test_a_change_in_words(monkeypatch, model, layers, sentence):
    monkeypatch.setattr(
        Run, "layers", lambda _, name: {"layers": [1] if name == "base" else layers}
    )
    items = Items.draw(rng := np.random.default_rng(0), 150)
    features = pl.concat([Condition().answer(rng, items, "base"), model.answer(rng, items, "new")])
    run = run_of(features, ["counts", "comparison", "flips"], baseline="base")
    assert changes.change(run, "new", "d").sentence == sentence


@pytest.mark.parametrize(
    ("items", "coverage", "verdict"),
    [(40, 0.15, "open"), (400, 0.15, "worth using"), (400, 0, "too weak")],
)
def test_a_monitor_is_worth_using_only_if_it_has_accepted_enough(items, coverage, verdict):
    row = {"model": "m", "dataset": "d", "n": items, "skill": True, "usable": True}
    row |= {"auroc": 0.87, "auroc_low": 0.7, "auroc_high": 1, "base_error": 0.55}
    row |= {"coverage": coverage, "error_rate": 1 / 3 if coverage else None}
    run = Run(None, ["m"], ["d"], AnalysisSettings(), {"monitors": [row]})
    assert questions.monitor(run, "m", "d").verdict == verdict
