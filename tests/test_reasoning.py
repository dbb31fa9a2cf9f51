import pytest
from pydantic import ValidationError

from blink import grade
from blink.errors import BlinkError
from blink.models.settings import ModelSettings
from blink.reasoning import COMMON_TAGS, answer_part, split


@pytest.mark.parametrize(("opening", "closing"), COMMON_TAGS)
def test_common_tags_need_no_setting(opening, closing):
    assert answer_part(f"{opening}\nThe answer is 5.{closing}\n4") == "4"
    assert answer_part(f"The answer is 5.{closing.upper()}4") == "4"
    assert answer_part(f"{opening}The answer is 5. Let me look at the") == ""
    assert split("The answer is 5", prompt=f"assistant\n{opening}\n")[:2] == (15, 15)
    assert split("The answer is 5", prompt=f"assistant\n{opening}\n{closing}")[:2] == (0, 0)


@pytest.mark.parametrize(
    ("text", "thoughts", "answer"),
    [
        ("It is B", "", "It is B"),
        ("a</think>Maybe A</think>B", "a</think>Maybe A", "B"),
        ("<think>a</think>B</think>", "<think>a", "B"),
        ("<think>a</think>B<think>b", "<think>a", "B"),
        ("<think>a</think>\n<think>b</think>B", "<think>a</think>\n<think>b", "B"),
        ("a</think><answer>5</answer><think>b</think>Done.", "a", "<answer>5</answer>"),
        ("a</think><answer>5</think><answer>6", "a</think><answer>5", "<answer>6"),
        ("a</think>5</think></answer>", "a", "5"),
        ("<think>so B</think>\n", "<think>so B", ""),
        ("<thinking>a</think>B", "<thinking>a", "B"),
        ("<think><reason>a</reason>So A", "<think><reason>a</reason>So A", ""),
        ("<reason>a</reason>b</think>B", "<reason>a", "b</think>B"),
        ("a <reason>b</reason>c</think>B", "a <reason>b</reason>c", "B"),
        ("<SUMMARY>a</SUMMARY><REASONING>b</REASONING>B", "<SUMMARY>a</SUMMARY><REASONING>b", "B"),
        ("<think>a\n<answer>5</answer>", "<think>a\n", "<answer>5</answer>"),
        ("<think>a.<think><answer>5", "<think>a.<think>", "<answer>5"),
        ("<think>so <answer>5</answer></think>", "<think>so ", "<answer>5</answer>"),
        ("<answer>5</answer><think>a</think>", "", "<answer>5</answer>"),
        ("I see five. <answer>5</answer>", "I see five. ", "<answer>5</answer>"),
        ("It is 5. <answer></answer>", "", "It is 5. <answer></answer>"),
        ("<think>Use <answer> tags. A? Let me", "<think>Use <answer> tags. A? Let me", ""),
        ("<think>Say <answer>A</answer>? No", "<think>Say <answer>A</answer>? No", ""),
        ("<think>So $\\boxed{5}$.</think>", "<think>So $", "\\boxed{5}$."),
        ("<think>So \\boxed{5}. Or not", "<think>So \\boxed{5}. Or not", ""),
        ("So \\boxed{5}", "", "So \\boxed{5}"),
    ],
)
def test_tags_as_they_come_in_training(text, thoughts, answer):
    assert (text[: split(text).end], answer_part(text)) == (thoughts, answer)


def test_own_tags_replace_the_common_ones():
    response = "PLAN: The answer is 5. END PLAN: 4"
    assert grade(response, "4", tags=["PLAN:", "END PLAN:"]).correct
    assert answer_part("<a>b</a>It says </think> here", ("<a>", "</a>")) == "It says </think> here"


@pytest.mark.parametrize("tags", ["<>", ["<a>"], ["<a>", " "], ["|", "|"], ["<a>", None]])
def test_bad_tags_are_refused(tags):
    with pytest.raises(BlinkError, match="two different marks"):
        grade("4", "4", tags=tags)
    with pytest.raises(ValidationError, match="reasoning_tags"):
        ModelSettings(checkpoint="x", reasoning_tags=tags)


def test_changing_the_tags_costs_no_generation():
    own = ModelSettings(checkpoint="x", reasoning_tags=["<a>", "</a>"])
    assert own.reasoning_tags == ("<a>", "</a>")
    assert own.response_settings() == ModelSettings(checkpoint="x").response_settings()
