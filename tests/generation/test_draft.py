"""Records of scripted responses. The tiny tokenizer has one token for each byte."""

import numpy as np
import pytest

from blink.generation.draft import Draft
from blink.generation.settings import GenerationSettings
from blink.generation.uncertainty import best, entropy
from tests.reference import prompt_for, stored

EOS = "<|im_end|>"


def record(model, *turns, max_tokens=4000):
    draft = Draft("0", prompt_for(model), model.chat, GenerationSettings(max_tokens=max_tokens))
    for index, text in enumerate(turns):
        tokens = model.chat.encode(text)[: draft.budget]
        draft.extend(tokens, np.zeros(len(tokens)), np.zeros((len(tokens), 20)))
        assert draft.next_turn() == (index + 1 < len(turns))
    row = stored((draft.prompt, draft.response()))
    return row | {"at": [row["pieces"][at] if at >= 0 else None for at in row["positions"]]}


def test_the_opening_tag_may_be_in_the_prompt(load):
    row = record(load("qwen3_vl"), f"maybe A</think>B{EOS}")
    assert (row["reasoning_text"], row["answer_text"]) == ("maybe A", "B")
    assert row["positions"].tolist() == [0, 2, 3, 4, 6, 8, 8]
    assert (row["termination"], row["parser_mode"]) == ("normal_stop", "inline_think_tags")


def test_markers_and_their_whitespace_are_not_content(load):
    said = "\n<think>\nabcdefghijk \n</think>\n<answer><|begin_of_box|>72<|end_of_box|></answer>\n"
    row = record(load("glm4v"), said + EOS)
    assert row["at"] == [*"aegik72"]
    assert row["reasoning_text"] == "abcdefghijk"


def test_a_marker_may_be_spelt_in_several_tokens(load):
    row = record(load("qwen2_5_vl"), f"<\ufdd0think>ab<\ufdd0/think> c{EOS}")
    assert row["at"] == [*"aaaabcc"]


def test_a_character_of_several_tokens_is_content_from_its_first(load):
    row = record(load("qwen3_vl"), f"图</think>答{EOS}")
    assert row["positions"][[0, 4, 5, 6]].tolist() == [0, 2, 4, 6]


def test_a_response_without_reasoning_is_all_answer(load):
    row = record(load("glm4v"), f"It is B{EOS}")
    assert row["at"] == [None] * 5 + ["I", "B"]
    assert (row["parser_mode"], row["answer_text"]) == ("content_only", "It is B")


@pytest.mark.parametrize(
    ("said", "termination", "graded"),
    [
        ("wait, no. " * 99, "max_tokens_loop", ""),
        (" ".join(map(str, range(7, 9000, 37))), "max_tokens", ""),
        # Only one of the two signs of a loop: the tail repeats, but the whole does not compress.
        (" ".join(map(str, range(7, 9000, 37)))[:280] + "ab" * 99, "max_tokens", ""),
        ("a" * 397 + "</think>B.", "max_tokens_loop", "B."),
        ("a" * 397 + f"</think>B{EOS}", "normal_stop", "B"),
        (f"so B{EOS}", "normal_stop", "so B"),
    ],
)
def test_termination_and_evaluation_text(load, said, termination, graded):
    row = record(load("qwen3_vl"), said, max_tokens=400)
    assert (row["termination"], row["answer_text"]) == (termination, graded)


@pytest.mark.parametrize(
    ("reasoning", "cut"), [(f" a cat{EOS}", False), (" a cat and a dog", True)]
)
def test_prompted_reasoning_forces_the_cue(load, reasoning, cut):
    model = load("idefics3", reasoning="prompted", reasoning_tokens=10, cue="\nSo:")
    row = record(model, reasoning, f" 42{EOS}")
    kept = " a cat and" if cut else " a cat"
    assert "".join(row["pieces"]) == f"{kept}\nSo: 42{EOS}"
    assert np.flatnonzero(np.isnan(row["entropy"])).tolist() == [len(kept) + n for n in range(4)]
    assert (row["at"][0], row["at"][4:]) == ("a", [kept[-1], "4", "2"])
    assert (row["termination"], row["budget_reached"]) == ("normal_stop", cut)


def test_the_cue_can_repeat_the_question(load):
    row = record(load("idefics3", reasoning="prompted", cue=" {prompt} {x}"), f"a{EOS}", f"b{EOS}")
    assert "".join(row["pieces"]) == f"a What is shown? {{x}}b{EOS}"


def test_a_prompted_answer_that_is_cut_off_is_not_a_normal_stop(load):
    model = load("idefics3", reasoning="prompted", answer_tokens=3)
    assert record(model, f"x{EOS}", "12345")["termination"] == "max_tokens"


@pytest.mark.parametrize("answer", [" 42.", "\n42", " It is:\n\\[\n42"])
def test_a_prompted_answer_ends_with_its_line(load, answer):
    row = record(load("idefics3", reasoning="prompted"), f"x{EOS}", f"{answer}\n\nAlso, 7")
    assert (row["termination"], row["answer_text"]) == ("normal_stop", answer.strip())
    assert len(row["entropy"]) == len(row["token_ids"]) == len(f"x\nAnswer:{answer}\n")


def test_entropy_counts_each_token_id_once():
    half = np.log(0.5)
    assert entropy(best([(7, half), (7, half), (9, half)])) == pytest.approx(1)
    assert entropy(best((token, -5.0) for token in range(21))) == pytest.approx(np.log2(20))
