"""`Monitor.ask`, as people call it."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import blink
from blink.monitor.live import reading_of
from tests.service.serving import made_up_monitor, picture

SCRIPT = {"reasoning": "prompted", "reasoning_tokens": 8, "answer_tokens": 4}


@pytest.fixture(scope="module")
def monitor(checkpoint):
    return made_up_monitor(checkpoint("qwen3_vl"), layers=[1, 4], **SCRIPT)


def test_eight_threads_each_get_their_own_answer(monitor):
    def ask(number):
        return monitor.ask(picture(number % 4), f"Which, at {number}?").reading.response

    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(ask, range(8)))
    assert found == list(map(ask, range(8)))
    assert len(set(found)) > 1


@pytest.mark.parametrize(
    ("choices", "shown"), [({"A": "cat", "B": "dog"}, "(A) cat"), ([1, 2], "(B) 2")]
)
def test_choices_reach_the_model_as_they_are_meant(monitor, choices, shown):
    array = np.zeros((64, 96, 3), dtype=np.uint8)
    trace = monitor.ask(array, "Which?", choices).reading.trace
    assert shown in monitor.tracer.chat.tokenizer.decode(trace.prompt_token_ids)


def test_a_missing_picture_is_refused_by_name(monitor):
    with pytest.raises(blink.BlinkError, match="at least one picture"):
        monitor.ask(None, "Which?")


def test_an_apology_is_no_answer_here_or_in_a_study(monitor):
    apology = "Hm.\nAnswer: Sorry about that."
    trace = monitor.tracer.trace(picture(0), "How many?", response=apology, precision="2")
    judged = monitor.judge(reading_of(monitor.record, [trace]))
    assert judged.answer is blink.grade(apology, "3", precision=2).extracted is None
    assert not judged.accept
