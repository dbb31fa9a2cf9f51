"""The user's own signals: named functions from a trace to a number, or to several by name."""

import math
import runpy
import traceback
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from blink.errors import BlinkError
from blink.signals.schema import FEATURES

if TYPE_CHECKING:
    from blink.trace import Trace

Signal = Callable[["Trace"], float | Mapping[str, float | None] | None]

REGISTERED: dict[str, Signal] = {}
"""What `@blink.signal` has registered in this process, outside the files of a configuration."""

# While a configuration's file runs, its signals are collected here instead.
_LOADING: ContextVar[list[Signal]] = ContextVar("loading")


def signal[AnySignal: Signal](function: AnySignal) -> AnySignal:
    """Make a function of a trace into a column that has the function's name.

    It returns a number, or None where the trace has none. A mapping gives a column for each key.
    Defining the name again replaces the function, as running a notebook's cell again should.
    """
    if not callable(function) or not getattr(function, "__name__", "").isidentifier():
        raise BlinkError(f"@blink.signal goes above a `def` that takes a trace, not {function!r}.")
    _check_column(function.__name__, f"The signal {function.__name__}")
    if (loading := _LOADING.get(None)) is not None:
        loading.append(function)
    else:
        REGISTERED[function.__name__] = function
    return function


def load_signals(files: Iterable[str | Path]) -> Mapping[str, Signal]:
    """A trace's `own_signals`: those of the files and the registered ones. It registers none."""
    loaded: dict[str, Signal] = {}
    for path in dict.fromkeys(Path(file).resolve() for file in files):
        for function in _run(path):
            if loaded.setdefault(function.__name__, function) is not function:
                raise BlinkError(f"Two signals are named {function.__name__}. One is in {path}.")
    return ChainMap(loaded, REGISTERED)


def _run(path: Path) -> list[Signal]:
    if not path.is_file():
        raise BlinkError(f"There is no file of signals at {path}.")
    found: list[Signal] = []
    outside = _LOADING.set(found)
    try:
        runpy.run_path(str(path))
    except Exception as error:
        raise BlinkError(f"The signals in {path} cannot be loaded. {_cause(error)}") from error
    finally:
        _LOADING.reset(outside)
    if not found:
        raise BlinkError(f"{path} defines no signal. Put @blink.signal above each function.")
    return found


def own_values(signals: Mapping[str, Signal], trace: Trace) -> dict[str, float | None]:
    values: dict[str, float | None] = {}
    for name, function in signals.items():
        who = f"The signal {name}" + (f", on item {trace.id!r}," if trace.id else "")
        try:
            result = function(trace)
        except Exception as error:
            raise BlinkError(f"{who} failed. {_cause(error)}") from error
        for column, value in (result if isinstance(result, Mapping) else {name: result}).items():
            _check_column(column, who)
            if column in values:
                raise BlinkError(f"{who} gives the column {column}, as another signal does.")
            values[column] = _number(value, who)
    return values


def _check_column(column: Any, who: str) -> None:
    if not isinstance(column, str) or not column.isidentifier():
        raise BlinkError(f"{who} gives the column {column!r}. Use a name like `top_5_heads`.")
    if column.lower() in FEATURES.schema.names:
        raise BlinkError(f"{who} clashes with blink's own column {column.lower()}. Rename it.")


def _number(value: Any, who: str) -> float | None:
    if isinstance(value, np.ndarray | np.generic) and value.ndim == 0:
        value = value.item()
    if value is None:
        return None
    if not isinstance(value, Real):
        raise BlinkError(
            f"{who} gives a value of type {type(value).__name__}. A signal returns one number, "
            "None, or a dict of those."
        )
    return float(value) if math.isfinite(value) else None


def _cause(error: Exception) -> str:
    """The error, with the last line that it passed in the user's file."""
    _, *called = traceback.extract_tb(error.__traceback__)
    frames = [frame for frame in called if frame.filename != runpy.run_path.__code__.co_filename]
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    place = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{place}"
