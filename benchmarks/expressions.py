"""Does the grader credit an unequal expression? `python -m benchmarks.expressions [PAIRS]`.

Expressions are built at random, each with the function that it stands for in Python's own
arithmetic. Most references are near misses: a part of the answer, or the answer with one change.
"""

import argparse
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

POINTS = (0.37, 1.9, -2.3, 5.1, -0.6, 41.5, -1003.7)
FRAMES = (
    r"\boxed{{{}}}",
    r"<think>2 + 2 = 4</think>So the result is $\boxed{{{}}}$.",
    "<think>Hm.</think><answer>{}</answer>",
    "Final answer: ${}$",
    "The value we need is ${}$.",
)


@dataclass(frozen=True)
class Expression:
    latex: str
    value: Callable[[float], float]
    """As a function of x."""
    parts: tuple[Expression, ...] = ()
    is_atom: bool = False
    """Whether it needs no brackets as a factor or a base."""
    is_nudged: bool = False
    """Whether it is the answer plus so little that floating point may not tell them apart."""

    @property
    def factor(self) -> str:
        return self.latex if self.is_atom else rf"\left({self.latex}\right)"

    def everything_in_it(self) -> list[Expression]:
        return [inner for part in self.parts for inner in (part, *part.everything_in_it())]

    def values(self) -> list[float | None]:
        found: list[float | None] = []
        for x in POINTS:
            try:
                found.append(self.value(x))
            except ArithmeticError, ValueError:
                found.append(None)
        return found


def whole(n: int) -> Expression:
    return Expression(str(n), lambda x: float(n), is_atom=True)


def build(chance: Random, depth: int, variable: bool) -> Expression:
    if depth == 0:
        pi = Expression(r"\pi ", lambda x: math.pi, is_atom=True)
        x = Expression("x", lambda x: x, is_atom=True)
        return chance.choice([whole(chance.randint(1, 12))] * 4 + [pi] + [x] * 3 * variable)
    a, b = (build(chance, chance.randrange(depth), variable) for _ in range(2))
    n = chance.randint(2, 5)
    f, g, degrees = a.value, b.value, 10 * n
    forms: list[tuple[str, Callable[[float], float], tuple[Expression, ...]]] = [
        (f"{a.latex}+{b.factor}", lambda x: f(x) + g(x), (a, b)),
        (f"{a.latex} - {b.factor}", lambda x: f(x) - g(x), (a, b)),
        (rf"{a.factor} \times {b.factor}", lambda x: f(x) * g(x), (a, b)),
        (f"{n}({a.latex})", lambda x: n * f(x), (a, whole(n))),
        (rf"\frac{{{a.latex}}}{{{b.latex}}}", lambda x: f(x) / g(x), (a, b)),
        (rf"{a.factor} \div \frac{{1}}{{{n}}}", lambda x: f(x) * n, (a, whole(n))),
        (f"{a.factor}^{{{n}}}", lambda x: f(x) ** n, (a, whole(n))),
        (f"-{a.factor}", lambda x: -f(x), (a,)),
        (rf"{n}\sqrt{{{a.latex}}}", lambda x: n * math.sqrt(f(x)), (a, whole(n))),
        (rf"{n}\ln {a.factor}", lambda x: n * math.log(f(x)), (a, whole(n))),
        (rf"\log_{{{n}}}{a.factor}", lambda x: math.log(f(x), n), (a, whole(n))),
        (rf"{a.factor}\cos {a.factor}", lambda x: f(x) * math.cos(f(x)), (a,)),
        (
            rf"{a.factor}\sin {degrees}^\circ",
            lambda x: f(x) * math.sin(math.radians(degrees)),
            (a, whole(degrees)),
        ),
        (f"{n}!", lambda x: math.factorial(n), (whole(n),)),
        (rf"\left|{a.latex}\right|", lambda x: abs(f(x)), (a,)),
        (f"{n}e^{{{a.latex}}}", lambda x: n * math.exp(f(x)), (a, whole(n))),
    ]
    return Expression(*chance.choice(forms))


def reference_for(chance: Random, answer: Expression, variable: bool) -> Expression:
    f, n = answer.value, chance.randint(2, 9)
    return chance.choice(
        [
            *[chance.choice(answer.everything_in_it())] * 4,
            build(chance, 2, variable),
            Expression(f"-{answer.factor}", lambda x: -f(x)),
            Expression(rf"{answer.latex}+\frac{{1}}{{{n}000}}", f, is_nudged=True),
            Expression(rf"\frac{{{n} \cdot {answer.factor}}}{{{n}}}", f),
            Expression(f"{n}+{answer.factor}-{n}", f),
        ]
    )


@dataclass
class Trial:
    equal_pairs: int = 0
    unequal_pairs: int = 0
    false_credits: list[tuple[str, str]] = field(default_factory=list)
    misses: list[tuple[str, str]] = field(default_factory=list)


def trial(pairs: int, seed: int) -> Trial:
    """Goes on until `pairs` unequal ones have been graded."""
    from blink import grade

    chance, found = Random(seed), Trial()
    while found.unequal_pairs < pairs:
        variable = chance.random() < 0.4
        answer = build(chance, chance.randint(1, 3), variable)
        reference = reference_for(chance, answer, variable)
        both = zip(answer.values(), reference.values(), strict=True)
        known = [(a, b) for a, b in both if a is not None and b is not None]
        if len(known) < 2:
            continue
        response = chance.choice(FRAMES).format(answer.latex)
        credited = grade(response, reference.latex).correct
        close = all(math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-12) for a, b in known)
        if close and not reference.is_nudged:
            found.equal_pairs += 1
            found.misses += [(response, reference.latex)] * (not credited)
        else:
            found.unequal_pairs += 1
            found.false_credits += [(response, reference.latex)] * credited
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", nargs="?", type=int, default=10_000, help="unequal pairs")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    start = time.process_time()
    found = trial(arguments.pairs, arguments.seed)
    each = 1000 * (time.process_time() - start) / (found.equal_pairs + found.unequal_pairs)
    for kind, pairs in (("credited", found.false_credits), ("missed", found.misses)):
        for response, reference in pairs[:20]:
            print(f"  {kind}: {response}  for  {reference}")
    print(f"{len(found.false_credits)} of {found.unequal_pairs} unequal pairs were credited")
    print(f"{len(found.misses)} of {found.equal_pairs} equal pairs were missed")
    print(f"{each:.2f} CPU ms a pair")


if __name__ == "__main__":
    main()
