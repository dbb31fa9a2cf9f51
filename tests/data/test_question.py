import numpy as np
import pytest
import torch
from PIL import Image

from blink.data.question import Question
from blink.errors import BlinkError
from tests.data.samples import items_file, plain, prepared, turned_jpeg

RED = plain("red")
PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)


def test_a_question_is_asked_as_the_same_item_from_a_file(tmp_path):
    (tmp_path / "turned.jpg").write_bytes(turned_jpeg())
    text = " <image 2> or\r\n<image_1>? "
    row = {"images": ["red.png", "turned.jpg"], "question": text, "choices": [3, 4]}
    stored = prepared(tmp_path, path=items_file(tmp_path, row, {"precision": 2}))
    with Image.open(tmp_path / "turned.jpg") as opened:
        for second in (tmp_path / "turned.jpg", turned_jpeg(), opened):
            asked = Question.of([str(tmp_path / "red.png"), second], text, (3, 4))
            assert asked.prompt_key == stored["1"]["prompt_key"]
            assert [picture.size for picture in asked.pictures] == [(20, 40), (200, 100)]
        assert opened.size == (40, 20) and opened.getexif()[0x0112] == 6
        opened.paste("blue", (0, 0, 9, 9))
        drawn_on = Question.of([RED, opened], text, (3, 4))
    assert drawn_on.prompt_key != asked.prompt_key and drawn_on.pictures[0].size == (20, 40)
    assert Question.of(RED, "How many?", precision="2").prompt_key == stored["2"]["prompt_key"]


@pytest.mark.parametrize(
    "choices",
    [
        {"B": "dog", "A": "cat"},
        ("cat", "dog"),
        np.array(["cat", "dog"]),
        ["A. cat", "B. dog"],
        "(a) cat | (b) dog",
    ],
)
def test_choices_in_any_form(choices):
    asked = Question.of(RED, "Which?", choices)
    assert asked.choices == ("cat", "dog") and asked.texts[1].endswith("(A) cat\n(B) dog")


@pytest.mark.parametrize(
    "choices",
    [("A.D. 79", "B.C. 79"), ("A:B", "B:C"), ("(A) and (B)", "(B) and (C)"), ("B. x", "A. y")],
)
def test_options_that_only_look_lettered_stay_whole(choices):
    assert Question.of(RED, "Which?", choices).choices == choices


@pytest.mark.parametrize(
    "array",
    [
        PIXELS,
        PIXELS / 255,
        PIXELS.astype(int).transpose(2, 0, 1),
        PIXELS.astype(np.uint16) * 257,
        torch.tensor(PIXELS / 255, requires_grad=True).permute(2, 0, 1),
    ],
)
def test_an_array_is_the_picture_that_it_holds(array):
    asked = Question.of(array, "What?")
    assert (np.asarray(asked.pictures[0]) == PIXELS).all()
    assert asked.prompt_key == Question.of(Image.fromarray(PIXELS), "What?").prompt_key


def test_an_exact_prompt_is_left_as_it_stands():
    text = "<image>\nIn <image 1>, which? \r\n"
    asked = Question.exact(RED, text, ["x", "y"])
    assert asked.texts == ("", "\nIn <image 1>, which? \r\n") and asked.choices == ("x", "y")
    content = [{"type": "image", "image": RED}, {"type": "text", "text": asked.texts[1]}]
    messages = [{"role": "system", "content": "Think."}, {"role": "user", "content": content}]
    assert Question.exact(None, messages[1:]).prompt_key == asked.prompt_key
    told = Question.exact(None, messages)
    assert told.system == "Think." and told.prompt_key != asked.prompt_key
    with pytest.raises(BlinkError, match=r"prompt: .*one user message"):
        Question.exact(RED, [*messages, {"role": "assistant", "content": "x"}])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((None, "?"), "images: .*at least one picture"),
        (([], "?"), "images: .*at least one picture"),
        ((7, "?"), "images: Expected a path"),
        (("missing.png", "?"), "images: .*missing.png cannot be read"),
        ((b"text", "?"), "images: .*known format"),
        ((np.zeros((2, 6, 8, 3)), "?"), "images: .*shape"),
        ((PIXELS / 100 - 1, "?"), "images: .*normalised"),
        ((PIXELS * np.nan, "?"), "images: .*nan"),
        ((RED, None), "question: "),
        ((RED, "?", {"cat": 1, "dog": 2}), "choices: .*keys"),
        ((RED, "?", {"cat", "dog"}), "choices: "),
        ((RED, "?", ["cat", None]), "choices: Option 2 is empty"),
        ((RED, "?", None, -1), "precision: "),
        ((RED, "?", None, True), "precision: "),
    ],
)
def test_bad_input_is_refused_by_name(arguments, cause):
    with pytest.raises(BlinkError, match=cause):
        Question.of(*arguments)
