"""Spans of responses whose tokens are written out, with a bar between them."""

import numpy as np
import pytest

from blink.generation.response import Response
from blink.generation.spans import find_spans
from blink.grading.grade import extract, read_answer


def spans(tokens, tags=None, stop="eos", **facts):
    pieces = tokens.split("¦") + ["<eos>"] * (stop == "eos")
    ids, zeros = np.arange(len(pieces)), np.zeros(len(pieces))
    return find_spans(Response(ids, ids, pieces, zeros, zeros, zeros, stop, **facts), tags)


@pytest.mark.parametrize(
    ("tokens", "ends"),
    [
        ("<¦thinking¦>¦a¦b¦</¦thinking¦>¦\n¦B¦.", [3, 4, 9, 10]),
        ("◁¦think¦▷¦a¦b¦◁¦/think¦▷¦B", [3, 4, 8, 8]),
        ("<|channel>¦thought¦\n¦a¦b¦<channel|>¦B", [3, 4, 6, 6]),
        ("a¦</think>¦b¦</think>¦B", [0, 2, 4, 4]),
        ("a¦</think>¦B¦<think>¦b¦</think>", [0, 0, 2, 2]),
        ("a¦.¦<answer>¦B¦</answer>", [0, 1, 3, 3]),
        ("a¦</think>¦<¦answer¦>B¦</¦answer¦>", [0, 0, 4, 4]),
        ("<REASONING>¦a¦</REASONING>¦<CONCLUSION>¦B¦</CONCLUSION>", [1, 1, 4, 4]),
    ],
)
def test_the_ends_of_both_spans(tokens, ends):
    assert spans(tokens).positions[[0, 4, 5, 6]].tolist() == ends


@pytest.mark.parametrize(
    ("tokens", "answer"),
    [
        ("a¦</think>¦Answer: 5¦</think>¦4", "4"),
        ("<think>¦Answer: 5¦</think>", None),
        ("<think>¦Answer: 5", None),
        ("<think>¦Answer: 5.¦<answer>¦4¦</answer>", "4"),
    ],
)
def test_the_grader_reads_the_span_that_is_measured(tokens, answer):
    assert read_answer(spans(tokens).answer_text) == extract(tokens.replace("¦", "")) == answer


def test_the_answer_is_not_split_again_by_other_tags():
    found = spans("<a>¦b¦</a>¦Answer: 4¦\n\n¦<reason>¦I counted.¦</reason>", ("<a>", "</a>"))
    assert (found.reasoning_text, read_answer(found.answer_text)) == ("b", "4")


def test_a_response_that_was_cut_off_while_reasoning_has_no_answer():
    found = spans("a.¦<answer>¦5¦</answer>¦Wait", stop="limit", prompt_end="<thinking>\n")
    assert (found.answer_text, found.positions[[0, 4, 5]].tolist()) == ("", [0, 4, -1])
