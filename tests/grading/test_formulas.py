"""Pairs of expressions whose values are known, because Python computes them as they are built."""

import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.expressions import trial
from blink import grade
from blink.grading import evaluation


def test_no_unequal_pair_is_credited_and_equal_ones_are():
    """`python -m benchmarks.expressions` does the same with 10,000 pairs."""
    found = trial(pairs=400, seed=1)
    assert found.false_credits == []
    assert len(found.misses) < 0.05 * found.equal_pairs


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("-2^2 + 3/4(5 - 1) - √9^-1", -4 + 3 - 1 / 3),
        ("2^3^2", 512),
        ("√3/2", math.sqrt(3) / 2),
        ("ln 2 + 1", math.log(2) + 1),
        ("cos^2 40°", math.cos(math.radians(40)) ** 2),
        ("sin^-1(1/2)", math.pi / 6),
        ("log 1000", 3),
        ("||-3|-5|", 2),
    ],
)
def test_values_worked_out_with_the_standard_library(formula, value):
    assert float(evaluation.number(formula)) == pytest.approx(value)


@pytest.mark.parametrize(
    "formula",
    [
        "9^9^9^9^9",
        "(10^100)!",
        "exp(exp(exp(9)))",
        "sin(10^119 i)",
        "binom(10^100,10^99)",
        "tan 90°",
        "0/0",
        "2 3",
        "1+" * 150 + "1",
        "(" * 99 + "1" + ")" * 98,
        "[1,2][0]",
        "abs.real",
    ],
)
def test_what_is_out_of_bounds_has_no_value(formula):
    assert evaluation.number(formula) is None


def test_the_time_limit_holds_outside_the_main_thread(monkeypatch):
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(grade, r"\boxed{(x+1)^2}", "x^2+2x+1").result().correct
        monkeypatch.setattr(evaluation, "SECONDS", 0)
        assert not pool.submit(grade, r"\boxed{(x+1)^2}", "x^2+2x+1").result().correct


def test_threads_do_not_disturb_each_other():
    def right(n):
        return grade(rf"\boxed{{\ln {n * n}+\sin^2 {n}}}", rf"2\ln {n}+1-\cos^2 {n}").correct

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(right, range(2, 66)))


def test_plain_answers_import_no_library_for_mathematics():
    code = (
        "import sys, blink; "
        "assert blink.grade('So 2 + 3 = 5 (see above).', 5).correct; "
        r"assert blink.grade(r'\boxed{\frac{1}{2}}', 0.5).correct; "
        "assert blink.grade('Answer: B', 'B', ['1', '2']).correct; "
        "assert not {'sympy', 'mpmath'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
