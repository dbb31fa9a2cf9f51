import pytest
from pydantic import ValidationError

from blink.data.prompts import build_prompt
from blink.data.settings import DatasetSettings, Hints, PromptSettings
from blink.errors import BlinkError

BARE = PromptSettings(layout="{question}{choices}")


def test_hint_question_and_lettered_choices_follow_the_picture():
    assert build_prompt("Which?", 1, ["1", "None"]) == (
        [
            "",
            "Hint: End your reply with the letter of the correct option.\n"
            "Question: Which?\nChoices:\n(A) 1\n(B) None",
        ],
        [0],
    )


@pytest.mark.parametrize(
    ("question", "pictures", "texts", "order"),
    [
        ("<image 2> vs <image 1>", 2, ["", " vs ", ""], [1, 0]),
        ("<image 1>, <image 1>?", 1, ["", ", ", "?"], [0, 0]),
        ("In <image 2>?", 3, ["", "", "In ", "?"], [0, 2, 1]),
        ("Before: <image> After: <image>", 2, ["Before: ", " After: ", ""], [0, 1]),
        ("<image2> vs <image_1>", 2, ["", " vs ", ""], [1, 0]),
        ("<image>\n<image>\nWhich?", 2, ["", "", "Which?"], [0, 1]),
        ("In <image>?", 2, ["In ", "", "?"], [0, 1]),
        ("Is <image> a tag in <image 1>?", 1, ["Is <image> a tag in ", "?"], [0]),
    ],
)
def test_pictures_stand_where_they_are_named(question, pictures, texts, order):
    assert build_prompt(question, pictures, templates=BARE) == (texts, order)


def test_a_users_text_stays_text():
    question = "{hint} {choices} {0} {a.b} </think> <img> <|image_pad|> \\1"
    texts, _ = build_prompt(question, 1, ["{letter}", "{options}"], templates=BARE)
    assert texts == ["", question + "\nChoices:\n(A) {letter}\n(B) {options}"]


@pytest.mark.parametrize(
    ("precision", "answer_type", "hint"),
    [
        (None, None, r"Use \boxed{}."),
        (0, None, "whole number"),
        (None, "integer", "whole number"),
        (1, None, "1 decimal place."),
        (2, None, "2 decimal places."),
        (None, "list", "square brackets"),
    ],
)
def test_the_hint_asks_for_the_answers_form(precision, answer_type, hint):
    templates = PromptSettings(hints=Hints(open=r"Use \boxed{}."))
    assert hint in build_prompt("?", 1, None, precision, templates, answer_type).texts[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("<image 2>", 1), "names <image 2>"),
        (("<image> or <image>", 1), "2 <image> marks for 1 picture"),
        (("<image> or <image>", 3), "2 <image> marks for 3 pictures"),
        (("<image 0>", 1), "names <image 0>"),
        (("<image 1>" * 65, 1), "more than 64"),
        (("?" * 100_001, 1), "100,000 characters"),
        (("?", 1, ["x"] * 27), "27 options"),
    ],
)
def test_limits(arguments, cause):
    with pytest.raises(BlinkError, match=cause):
        build_prompt(*arguments)


@pytest.mark.parametrize(
    ("section", "values", "cause"),
    [
        (DatasetSettings, {"source": "mathvsta"}, "mathvista, hallusionbench"),
        (DatasetSettings, {}, "either"),
        (DatasetSettings, {"source": "comparison", "path": "a.csv"}, "either"),
        (DatasetSettings, {"source": "comparison", "local": "a"}, "only for the benchmarks"),
        (DatasetSettings, {"source": "mathvista", "variant": "vision"}, "only for mmmu_pro"),
        (PromptSettings, {"layout": "{question}"}, "must contain"),
    ],
)
def test_settings_that_cannot_work_are_refused(section, values, cause):
    with pytest.raises(ValidationError, match=cause):
        section(**values)
