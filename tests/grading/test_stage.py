import pytest

from blink.data.schema import ITEMS
from blink.errors import BlinkError
from blink.generation.schema import GENERATIONS
from blink.grading.overrides import check_cells
from blink.grading.schema import GRADES
from blink.grading.settings import GradingSettings
from blink.results.layout import StudyFiles
from blink.workflow.stages.grades import grade_cell

HEADER = "model,dataset,id,response_key,correct\n"
QUESTIONS = {
    "007": {"answer": "1.2", "precision": 1},
    "pick": {"answer": "e", "choices": ["a1", "b1", "c1", "d1", "e"]},
    "cut": {"answer": "4"},
    "huge": {"answer": "4"},
}
RESPONSES = {
    "007": {"answer_text": "3.2"},
    "pick": {"answer_text": "Not A. Answer: E"},
    "cut": {"answer_text": ""},
    "huge": {"skipped": "too long"},
}


@pytest.fixture
def run(tmp_path):
    def run(overrides=None, responses=RESPONSES, questions=QUESTIONS, suffix="csv", **settings):
        match = settings.pop("match", "exact")
        cell = StudyFiles(tmp_path).cell("m", "d")
        for table, file, rows in (
            (ITEMS, cell.dataset.items, questions),
            (GENERATIONS, cell.table("generations"), responses),
        ):
            table.write(
                file, [{"id": name, "prompt_key": name, **row} for name, row in rows.items()]
            )
        path = tmp_path / f"overrides.{suffix}"
        path.write_text(overrides or "", encoding="utf-8")
        grade_cell(cell, GradingSettings(overrides=path if overrides else None, **settings), match)
        return {row["id"]: row for row in GRADES.rows(cell.table("grades"))}

    return run


def column(grades, name):
    return [row[name] for row in grades.values()]


@pytest.mark.parametrize("rule", ["robust", "paper"])
def test_both_verdicts_are_stored_and_the_rule_picks_one(run, rule):
    grades = run(rule=rule)
    assert column(grades, "correct_robust") == [False, True, False, None]
    assert column(grades, "correct_paper") == [True, False, False, None]
    assert column(grades, "extracted_robust") == ["3.2", "E", None, None]
    assert column(grades, "extracted_paper") == ["2", "A", None, None]
    assert column(grades, "correct") == column(grades, f"correct_{rule}")
    assert column(grades, "extracted") == column(grades, f"extracted_{rule}")
    assert column(grades, "parsed") == [True, True, False, None]
    assert column(grades, "answer") == ["1.2", "(E) e", "4", "4"]


@pytest.mark.parametrize(
    ("responses", "cause"),
    [
        ({**RESPONSES, "cut": {"prompt_key": "old"}}, "another prompt for item 'cut'"),
        ({**RESPONSES, "extra": {}}, "'extra' besides the sample"),
        ({**RESPONSES, "again": {"id": "cut", "prompt_key": "cut"}}, "'cut' besides the sample"),
        ({"007": RESPONSES["007"]}, "lacks item 'pick'"),
    ],
)
def test_responses_to_other_items_are_refused(run, responses, cause):
    with pytest.raises(BlinkError, match=cause):
        run(responses=responses)


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("csv", HEADER + "m,d,007,KEY,true\nother,d,nowhere,r0,false\n"),
        (
            "csv",
            "\ufeffMine\r\nModel;Dataset;ID;Response Key;Correct;Why\r\n\r\nm;d;007;KEY;TRUE;ok",
        ),
        ("jsonl", '{"model":"m","dataset":"d","id":"007","response_key":"KEY","correct":true}'),
    ],
)
def test_an_override_changes_only_the_verdict_in_force(run, suffix, text):
    before = run()
    after = run(text.replace("KEY", before["007"]["response_key"]), suffix=suffix)
    changed = {"correct": True, "overruled": True, "labelled_by": "user"}
    assert after == {**before, "007": before["007"] | changed}


@pytest.mark.parametrize(
    "change",
    [
        {"responses": {**RESPONSES, "007": {"answer_text": "9.9"}}},
        {"questions": {**QUESTIONS, "007": {"answer": "5.5"}}},
    ],
)
def test_an_override_does_not_outlive_what_was_judged(run, change):
    with pytest.raises(BlinkError, match=r"row 2.*another response or reference"):
        run(HEADER + f"m,d,007,{run()['007']['response_key']},true", **change)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("m,d,7,KEY,true", "row 2: item '7' of m on d is not in the sample"),
        ("m,d,huge,KEY,true", "was skipped"),
        ("m,d,007,,true", "present response is KEY"),
        ("m,d,007,KEY,maybe", "must be true or false"),
        ("m,,007,KEY,true", "`dataset` is empty"),
        ("m,d,007,KEY,true\nm,d,007,KEY,false", "row 3.*opposite verdict"),
    ],
)
def test_a_bad_override_is_named_and_the_old_grades_stay(run, tmp_path, rows, cause):
    key = run()["007"]["response_key"]
    before = (tmp_path / "cells/m/d/grades.parquet").read_bytes()
    with pytest.raises(BlinkError, match=cause.replace("KEY", key)):
        run(HEADER + rows.replace("KEY", key))
    assert (tmp_path / "cells/m/d/grades.parquet").read_bytes() == before


def test_a_misspelt_cell_is_refused(tmp_path):
    path = tmp_path / "overrides.csv"
    path.write_text(HEADER + "m,d,1,r0,true\nm,dd,1,r0,true\n")
    check_cells(path, ["m"], ["d", "dd"])
    with pytest.raises(BlinkError, match="row 3: there is no data set 'dd'"):
        check_cells(path, ["m"], ["d"])
