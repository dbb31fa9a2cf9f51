from dataclasses import replace

import numpy as np
import pytest

from blink.attention.tolerances import early_differences, gap, judge
from blink.errors import BlinkError, ResponsesRefused


def found(own, blank):
    rest = {"tokens": len(own), "logprob": gap(own), "worst_logprob": 1, "mass": 0, "place": 0}
    return replace(early_differences(own, blank), **rest)


@pytest.mark.parametrize("picture_effect", [0, 0.5])
@pytest.mark.parametrize("tokens", [4, 16, 64, 512, 8192])
def test_two_sound_engines_pass_whether_or_not_the_picture_matters(tokens, picture_effect):
    rng = np.random.default_rng(tokens)
    for _ in range(100):
        noise = rng.laplace(0, 0.06, tokens)  # the widest mean gap that is reported for bfloat16
        judge("x", found(noise, noise + rng.laplace(0, picture_effect, tokens)), "bfloat16")


def test_the_same_early_gap_is_a_wrong_picture_only_if_the_control_is_no_further():
    own = np.r_[np.full(64, 0.14), np.zeros(4000)]
    judge("x", found(own, 4 * own), "bfloat16")
    with pytest.raises(ResponsesRefused):
        judge("x", found(own, own), "bfloat16")


def test_an_overflow_in_the_check_does_not_condemn_the_responses():
    with pytest.raises(BlinkError, match="not finite") as raised:
        judge("x", found(np.full(9, np.nan), np.zeros(9)), "bfloat16")
    assert not isinstance(raised.value, ResponsesRefused)
