"""What a formula is worth. sympy parses it, and mpmath computes it to 400 digits.

Importing sympy takes a third of a second, so this module is imported where it is first needed.

Nothing is run as code. sympy's `parse_expr` ends in `eval`, so only its first half is used, which
makes products and powers explicit. The result is walked as a tree of known operations.
"""

import ast
import operator
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from random import Random
from threading import Lock
from tokenize import TokenError
from typing import Any

from mpmath import MPContext
from sympy.parsing import sympy_parser

from blink.grading.notation import FUNCTIONS, GREEK

LONGEST_FORMULA = 200  # characters
SECONDS = 1.0
"""The CPU time that one formula may take. It is checked at every step, so it needs no signal and
holds in any thread. No step is slow, because none takes a number beyond LARGEST."""
LARGEST = 10**120
"""Values beyond it, or nearer to zero than its inverse, are not computed."""

Value = Any  # mpmath's real or complex number

_mp = MPContext()
_mp.dps = 400
_IN_USE = Lock()  # mpmath changes its context's precision as it works
_ROUNDING = _mp.mpf("1e-250")
# Both signs and several sizes tell x from |x|, and |x − 50| from 50 − x.
_SIZES = (0.3, 1, 3, 7, -0.5, -2, -9, 30, -30, 2000, -2000)

_CONSTANTS = {"π": +_mp.pi, "e": +_mp.e, "i": _mp.j, "°": _mp.pi / 180}
_SINES = {name: getattr(_mp, name) for name in ("sin", "cos", "tan", "cot", "sec", "csc")}
_FUNCTIONS: dict[str, Callable[..., Value]] = {
    **_SINES,
    **{name: getattr(_mp, name) for name in ("sinh", "cosh", "tanh", "ln", "exp", "sqrt")},
    **{"arcsin": _mp.asin, "arccos": _mp.acos, "arctan": _mp.atan, "abs": abs},
    **{"log": _mp.log10, "lg": _mp.log10, "factorial": _mp.factorial, "binom": _mp.binomial},
}
_OPERATORS: dict[type, Callable[..., Value]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
# These can cancel to zero, and leave only rounding behind: sin π, or √2 × √2 − 2.
_CANCELLING = {operator.add, operator.sub, _mp.ln, _mp.log10, *_SINES.values()}
# These are slow, or inexact, when their last argument is large.
_GROWING = {operator.pow, _mp.exp, _mp.sinh, _mp.cosh, _mp.tanh, _mp.factorial, _mp.binomial}
_TRANSFORMATIONS = (
    sympy_parser.factorial_notation,
    sympy_parser.convert_xor,
    sympy_parser.implicit_multiplication,
    sympy_parser.function_exponentiation,
)

_NUMBER = r"(?:\d+(?:\.\d+)?|\.\d+)(?:[eE](?:-?\d{1,3}|\+\d{2,3})(?!\d))?"  # 2.5, 1e-3
_LETTER = rf"(?!{FUNCTIONS})[A-Za-zπ{GREEK}](?:_(?:\d+|[A-Za-z]|\(\w+\)))?"  # x, θ, a_1
_FUNCTION = rf"(?:log_\d+|{FUNCTIONS})"
_TOKEN = re.compile(rf"{_FUNCTION}|{_NUMBER}|{_LETTER}|\S")
_REWRITES = [
    (r"\|([^|]+)\|", r" abs(\1)"),  # |x − 1|
    (r"\|([^|]+)\|", r" abs(\1)"),  # and one more around it
    (r"(?<![\d.^/_])(\d+) (\d+/\d+)(?![\d.^!])", r"(\1+\2)"),  # 2 1/2
    (r"log_\((\d+)\)", r"log_\1 "),  # log_(2)8
    (r"(sin|cos|tan)\^(?:-1|\(-1\))", r"arc\1 "),  # sin^-1 x
    (rf"√ ?({_NUMBER}|{_LETTER})", r"√(\1)"),  # √3x is x√3
    ("√", " sqrt"),
    # sin 2x, cos^2 40°, ln x^2: without brackets, the argument is one short product.
    (
        rf"((?>{_FUNCTION})(?:\^\d)?+) ?(?=[\w.])((?:{_NUMBER})?(?: ?{_LETTER})*°?(?:\^\d+)?)",
        r"\1(\2)",
    ),
]
# Two numbers in a row are no product, and f(2) is none either.
_UNREADABLE = re.compile(r"(?<![\d^_])\d+ +[\d.]|\.\d+\.|[eE]-?\d{4}|(?<![A-Za-z])[fgh]'?\(")


@dataclass(frozen=True)
class _Formula:
    tree: ast.expr
    tokens: dict[str, str]
    """What each name in the tree stands for: a function, a number or a letter."""

    @property
    def variables(self) -> set[str]:
        letters = {token for token in self.tokens.values() if re.fullmatch(_LETTER, token)}
        return letters - _CONSTANTS.keys()


def number(formula: str) -> Decimal | None:
    """None if it is no formula, has a variable, or has no real value."""
    parsed = _parse(formula)
    if parsed is None or parsed.variables:
        return None
    with _IN_USE:
        (value,) = _values(parsed, 1)
        return None if value is None or value.imag else Decimal(_mp.nstr(value.real, 250))


def ratio(given: str, reference: str) -> Decimal | None:
    """The real constant that turns `reference` into `given`: 1 if they are the same function.

    They are compared at several points, leaving out those where either has no real value.
    """
    ours, theirs = _parse(given), _parse(reference)
    if ours is None or theirs is None:
        return None
    points = len(_SIZES) if ours.variables or theirs.variables else 1
    with _IN_USE:
        both = zip(_values(ours, points), _values(theirs, points), strict=True)
        pairs = [(a, b) for a, b in both if a is not None and b is not None]
        if "i" not in {*ours.tokens.values(), *theirs.tokens.values()}:
            pairs = [(a, b) for a, b in pairs if not a.imag and not b.imag]
        if len(pairs) < min(points, 2) or any(bool(a) != bool(b) for a, b in pairs):
            return None
        first, *others = [a / b for a, b in pairs if b] or [_mp.one]
        if any(abs(other / first - 1) > _ROUNDING for other in [first.real, *others]):
            return None
        return Decimal(_mp.nstr(first.real, 200))


@lru_cache(maxsize=1024)
def _parse(formula: str) -> _Formula | None:
    if len(formula) > LONGEST_FORMULA:
        return None
    for pattern, replacement in _REWRITES:
        formula = re.sub(pattern, replacement, formula)
    if _UNREADABLE.search(formula):
        return None
    # A degree is π/180 under a sine. Elsewhere it is a unit, and 30° + 15° is 45.
    angles = re.search("|".join(_SINES), formula)
    formula = re.sub(rf"({_NUMBER}) ?°", r"(\1°)", formula) if angles else formula.replace("°", "")
    # Every operand gets a name of ours, so that sympy sees none of the response's own words.
    source, tokens = [], {}
    for place, token in enumerate(_TOKEN.findall(formula)):
        if token in "+-*/×^!,()[]":
            source.append(token.translate(str.maketrans("×[]", "*()")))
        elif re.fullmatch(f"{_FUNCTION}|{_NUMBER}|{_LETTER}|°", token):
            source.append(f"t{place}")
            tokens[f"t{place}"] = token
        else:
            return None
    functions = {name: abs for name, token in tokens.items() if re.fullmatch(_FUNCTION, token)}
    known = {"factorial": abs}  # sympy only asks whether a name can be called
    try:
        explicit = sympy_parser.stringify_expr(" ".join(source), functions, known, _TRANSFORMATIONS)
        return _Formula(ast.parse(explicit.strip(), mode="eval").body, tokens)
    except SyntaxError, TokenError, IndexError, TypeError, ValueError, RecursionError:
        return None


def _values(formula: _Formula, points: int) -> list[Value | None]:
    """None at a point where it has no value, or one that is out of bounds or too late."""
    deadline = time.thread_time() + SECONDS
    values: list[Value | None] = []
    for point in range(points):
        try:
            values.append(_value(formula.tree, formula.tokens, point, deadline))
        except ArithmeticError, KeyError, TypeError, ValueError:
            values.append(None)
        except TimeoutError:
            return [None] * points
    return values


def _value(node: ast.expr, tokens: dict[str, str], point: int, deadline: float) -> Value:
    if time.thread_time() >= deadline:
        raise TimeoutError
    match node:
        case ast.Name(name):
            return _bounded(_operand(tokens[name], point))
        case ast.BinOp(left, sign, right):
            function, operands = _OPERATORS[type(sign)], [left, right]
        case ast.UnaryOp(sign, operand):
            function, operands = _OPERATORS[type(sign)], [operand]
        case ast.Call(ast.Name(name), operands):
            function = _function(tokens.get(name, name))
            if len(operands) != (2 if function == _mp.binomial else 1):
                raise TypeError
        case _:
            raise TypeError
    arguments = [_value(operand, tokens, point, deadline) for operand in operands]
    if function in _GROWING and abs(arguments[-1]) > 1000:
        raise OverflowError
    value = _mp.convert(function(*arguments))
    if function in _CANCELLING and abs(value) < _ROUNDING:
        return _mp.zero
    return _bounded(value)


def _function(name: str) -> Callable[..., Value]:
    if name.startswith("log_"):
        return lambda value: _mp.log(value, int(name[4:]))
    return _FUNCTIONS[name]


def _operand(token: str, point: int) -> Value:
    """A variable's value comes from its name, so it is the same in every formula."""
    if token in _CONSTANTS:
        return _CONSTANTS[token]
    if not token[0].isalpha():
        return _mp.mpf(token)
    chance = Random(f"{token} {point}")
    # Where one variable is negative, another may be positive.
    size = _SIZES[point] * (-1 if point % 3 == 1 and point > 3 and ord(token[0]) % 2 else 1)
    return _mp.mpf(size * chance.uniform(0.5, 1.5))


def _bounded(value: Value) -> Value:
    if value and not 1 <= abs(value) * LARGEST <= LARGEST**2:
        raise OverflowError
    return value
