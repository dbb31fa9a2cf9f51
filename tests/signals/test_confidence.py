from dataclasses import replace

import numpy as np
import pytest

from blink.errors import BlinkError
from blink.signals.agreement import agreement
from blink.signals.heads import unpack_heads
from tests.traces import answering, as_stored, fresh_trace


def test_the_answers_probability_leaves_out_the_words_that_announce_it():
    trace = answering(fresh_trace(choices=["cat", "dog"]), "Answer:", " B", ".")
    logprob = trace.logprob.copy()
    logprob[trace.answer_span] = np.log([0.01, 0.5, 0.8])
    signals = replace(trace, response=replace(trace.response, logprob=logprob)).signals
    found = [signals[f"p_answer{part}"] for part in ("", "_mean", "_min", "_token")]
    assert found == pytest.approx([0.4, 0.4**0.5, 0.5, 0.5])
    assert signals["h_answer_token"] == trace.entropy[-3]
    assert signals["v_answer_token"] == trace.v[-3]


@pytest.mark.parametrize(
    ("choices", "said", "expected"),
    [
        (["red cat", "dog"], " A", [0.5, 0, 1, 0.5]),
        (["3", "7.5", "8", "9"], " B", [0.25, 1, 0, 1]),
        (None, " 7", [0, 1, 0, 0]),
    ],
)
def test_the_kind_of_answer_and_its_echo_in_the_reasoning(choices, said, expected):
    trace = answering(fresh_trace(choices=choices), "Answer", ":", said)
    trace = replace(trace, spans=replace(trace.spans, reasoning_text="A Cat weighs 7.5 kg."))
    names = ("guess_rate", "answer_is_number", "answer_is_first_option", "answer_in_reasoning")
    assert [trace.signals[name] for name in names] == expected


def test_packed_heads_are_each_heads_mean_over_the_span():
    trace = fresh_trace()
    heads = unpack_heads(as_stored(trace).signals["heads"])
    assert len(heads) == 2 * 2 * 3
    for name, span in {"thinking": trace.reasoning_span, "answer": trace.answer_span}.items():
        expected = trace.heads[1, 2, span].mean()
        assert heads[f"heads.{name}_5_2"] == pytest.approx(expected, abs=1e-5)
    with pytest.raises(BlinkError, match="damaged"):
        unpack_heads(trace.signals["heads"][:30])


def test_agreement_is_the_share_of_the_other_responses_with_the_same_answer():
    trace = fresh_trace()
    said = ["0.5", "1/2", "red cat", "red dog", "0.5"]
    traces = [answering(trace, "Answer", ": ", text) for text in said]
    traces[4] = replace(traces[4], spans=replace(traces[4].spans, termination="max_tokens"))
    found = agreement(traces)
    assert [row["agreement"] for row in found] == [0.25, 0.25, 0, 0, 0]
    assert found[2]["agreement_words"] == pytest.approx(1 / 3 / 4)
    assert agreement([trace]) == [{}]
