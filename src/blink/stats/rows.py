"""How a table is declared, and how a value that cannot be computed says why."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, ParamSpec

import numpy as np
import polars as pl

Row = dict[str, Any]
Arguments = ParamSpec("Arguments")


class Undefined(Exception):
    """The data cannot give this value. The message goes into the row's `reason`."""


@contextmanager
def explained(row: Row, column: str = "reason") -> Iterator[None]:
    """Leave the block at an `Undefined`. The row keeps what it has, and gains the reason."""
    try:
        with np.errstate(divide="ignore", invalid="ignore"):
            yield
    except Undefined as why:
        explain(row, str(why), column)


def explain(row: Row, reason: str, column: str = "reason") -> None:
    earlier = row.get(column)
    if not earlier:
        row[column] = reason
    elif reason not in earlier:
        row[column] = f"{earlier}; {reason}"


def table(
    *columns: str,
) -> Callable[[Callable[Arguments, Iterable[Row]]], Callable[Arguments, pl.DataFrame]]:
    """Turn a generator of rows into a function that gives a table of `columns` and `reason`.

    A column that a row leaves out is empty. So is NaN or infinity, and never without a reason.
    A `q` that a row leaves out is filled from the table's `p_robust`.
    """
    names = (*columns, "reason")

    def declare(rows: Callable[Arguments, Iterable[Row]]) -> Callable[Arguments, pl.DataFrame]:
        @wraps(rows)
        def build(*args: Arguments.args, **kwargs: Arguments.kwargs) -> pl.DataFrame:
            found = [_plain(row) for row in rows(*args, **kwargs)]
            if undeclared := {name for row in found for name in row} - set(names):
                raise KeyError(f"{rows.__name__} does not declare {sorted(undeclared)}")
            if "q" in names:
                tested = [row for row in found if row.get("p_robust") is not None]
                for row, q in zip(tested, q_values([r["p_robust"] for r in tested]), strict=True):
                    row.setdefault("q", q)
            return pl.DataFrame(
                {name: [row.get(name) for row in found] for name in names}, strict=False
            )

        return build

    return declare


def q_values(p: list[float]) -> list[float]:
    """Benjamini–Hochberg: for each p-value, the lowest false discovery rate that it passes."""
    from scipy.stats import false_discovery_control  # slow to import, and a monitor never asks

    return np.atleast_1d(false_discovery_control(p)).tolist() if p else []


def _plain(row: Row) -> Row:
    row = {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in row.items()
    }
    lost = [k for k, value in row.items() if isinstance(value, float) and not math.isfinite(value)]
    if lost and not row.get("reason"):
        row["reason"] = f"undefined for these items: {', '.join(lost)}"
    return row | dict.fromkeys(lost)
