"""What a response's own tokens say about its answer: how likely it was, and of what kind."""

import re
from string import ascii_uppercase as LETTERS
from typing import TYPE_CHECKING

import numpy as np

from blink.signals.ratio import span_mean

if TYPE_CHECKING:
    from blink.trace import Trace

_NUMBER = re.compile(r"[-+−]?[\d.,]*\d%?")  # as in "-1,200.5"


def answer_probability(trace: Trace) -> dict[str, float]:
    """From the token that carries the answer on, so that "The answer is" does not dilute it."""
    span = trace.answer_span
    first = span.start if trace.answer_token is None else trace.answer_token
    logprob = trace.logprob[first : span.stop].astype(np.float64)
    if np.isnan(logprob).all():
        return {}
    return {
        "p_answer": np.exp(np.nansum(logprob)),
        "p_answer_mean": np.exp(np.nanmean(logprob)),
        "p_answer_min": np.exp(np.nanmin(logprob)),
        "p_answer_token": np.exp(logprob[0]),
        "h_answer_token": trace.entropy[first],
        "h_answer_max": np.nanmax(trace.entropy[first : span.stop]),
        "margin_answer_token": trace.response.margin[first],
        "v_answer_token": trace.v[first],
        "v_answer_mean": span_mean(trace.v[span]),
    }


def reasoning_words(trace: Trace) -> dict[str, float]:
    tokens = trace.response.token_ids[trace.reasoning_span].tolist()
    if not tokens:
        return {}
    triples = list(zip(tokens, tokens[1:], tokens[2:], strict=False))
    answer = words(_answer_in_words(trace))
    echoed = answer & words(trace.spans.reasoning_text)
    return {
        "h_thinking": span_mean(trace.entropy[trace.reasoning_span]),
        "repetition": 1 - len(set(triples)) / len(triples) if triples else 0,
        "answer_in_reasoning": len(echoed) / len(answer) if answer else np.nan,
    }


def kind_of_answer(trace: Trace) -> dict[str, float]:
    """These tell easy kinds of question from hard ones, and nothing about this one response."""
    return {
        "guess_rate": 1 / len(trace.choices) if trace.choices else 0,
        "answer_is_number": bool(_NUMBER.fullmatch(_answer_in_words(trace))),
        "answer_is_first_option": bool(trace.choices) and trace.answer == LETTERS[0],
    }


def words(text: str) -> set[str]:
    """Case is ignored, and "7.5" is one word."""
    return set(re.findall(r"\d+(?:[.,]\d+)*|[^\W\d]+", text.casefold()))


def _answer_in_words(trace: Trace) -> str:
    """With choices, the chosen option's text."""
    answer = trace.answer or ""
    return str(dict(zip(LETTERS, trace.choices or (), strict=False)).get(answer, answer))
