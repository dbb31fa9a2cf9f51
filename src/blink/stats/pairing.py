"""What several models did on the same items, as one number for each model, item and measure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
import polars.selectors as cs

from blink.stats.study import NORMAL_STOP, Cell

OWN, EQUAL_TOKENS, SAME_WORDS = "own responses", "equal token counts", "same words"
SHARES = ("accuracy", "accuracy_normal_stops", "truncated")
LENGTHS = ("length", "reasoning_length")
_UP_TO = r"^(.+)_upto_(\d+)$"  # v_upto_64


@dataclass(frozen=True)
class Measure:
    name: str
    basis: str
    values: np.ndarray
    """Shape (models, items). It holds only the items that have a value for every model."""
    groups: np.ndarray


def own_responses(cells: Sequence[Cell]) -> Iterator[Measure]:
    """Each model on its own responses, and then on as many tokens of them as all models wrote."""
    frames = [_outcomes(cell) for cell in cells]
    yield from _measures(frames, OWN)
    for signal, columns in _prefix_means(cells).items():
        yield from _measures(_at_equal_tokens(cells, signal, columns), EQUAL_TOKENS)


def same_words(baseline: Cell, replayed: Cell) -> Iterator[Measure]:
    """The baseline's responses, read through its own weights and through another model's."""
    stopped = baseline.frame.filter(NORMAL_STOP)
    both = stopped.join(replayed.frame, on="id", suffix=" replayed").sort("id")
    names = [
        name
        for name in _whole_signals(baseline)
        if name in replayed.signals and not name.endswith(("length", "_tokens"))
    ]
    frames = [
        both.select(
            "item",
            "group",
            *(
                pl.when(pl.col(name).is_not_null() & pl.col(f"{name} replayed").is_not_null())
                .then(pl.col(name + side))
                .alias(f"{name}_same_words")
                for name in names
            ),
        )
        for side in ("", " replayed")
    ]
    return _measures(frames, SAME_WORDS)


def graded(cell: Cell) -> pl.Expr:
    """Whether a run gave a right answer. Leaving truncated runs out would flatter a model."""
    label = pl.col("correct") if "correct" in cell.frame else pl.lit(None, pl.Boolean)
    return pl.when(pl.col("termination").is_not_null()).then(NORMAL_STOP & label)


def _whole_signals(cell: Cell) -> list[str]:
    return cell.frame.select(cell.signals).select(~cs.matches(_UP_TO)).columns


def _outcomes(cell: Cell) -> pl.DataFrame:
    """Accuracy and length count every run. Other signals count the normal stops."""
    outcomes = {}
    if "correct" in cell.frame:
        outcomes["accuracy"] = graded(cell)
        outcomes["accuracy_normal_stops"] = pl.when(NORMAL_STOP).then("correct")
    if "termination_assumed" not in cell.frame:
        outcomes["truncated"] = ~NORMAL_STOP
    if "reward" in cell.frame:
        outcomes["reward"] = pl.col("reward")
    signals = {
        name: pl.col(name) if name in LENGTHS else pl.when(NORMAL_STOP).then(pl.col(name))
        for name in _whole_signals(cell)
    }
    ran = cell.frame.drop_nulls("termination")
    return ran.select("item", "group", **signals | outcomes)


def _prefix_means(cells: Sequence[Cell]) -> dict[str, list[str]]:
    """For each signal, its `<signal>_upto_<n>` columns from the largest n to the smallest."""
    shared = pl.Series(cells[0].frame.columns).str.extract_groups(_UP_TO).struct.unnest()
    found: dict[str, list[str]] = {}
    for signal, tokens in sorted(shared.drop_nulls().rows(), key=lambda row: -int(row[1])):
        if all(f"{signal}_upto_{tokens}" in cell.frame for cell in cells):
            found.setdefault(signal, []).append(f"{signal}_upto_{tokens}")
    return dict(sorted(found.items()))


def _at_equal_tokens(cells: Sequence[Cell], signal: str, columns: list[str]) -> list[pl.DataFrame]:
    """Each response's mean over the longest stretch that all responses to its item have."""
    runs = pl.concat(
        cell.frame.drop_nulls("termination").select("item", "group", *columns, side=side)
        for side, cell in enumerate(cells)
    ).filter(pl.any_horizontal(pl.col(columns).is_not_null()))
    longest = pl.coalesce(
        pl.when(pl.col(name).is_not_null().all().over("item")).then(name) for name in columns
    )
    runs = runs.select("side", "item", "group", longest.alias(f"{signal}_equal_tokens"))
    return [runs.filter(side=side).drop("side") for side in range(len(cells))]


def _measures(frames: list[pl.DataFrame], basis: str) -> Iterator[Measure]:
    """Average each item's responses, and keep the items that are in every frame."""
    names = sorted(set.intersection(*(set(frame.columns) for frame in frames)) - {"item", "group"})
    if not names:
        return
    means = [
        frame.group_by("item").agg(pl.min("group"), cs.by_name(names).cast(pl.Float64).mean())
        for frame in frames
    ]
    shared = set.intersection(*(set(frame["item"]) for frame in means))
    means = [frame.filter(pl.col("item").is_in(list(shared))).sort("item") for frame in means]
    groups = means[0]["group"].rank("dense").to_numpy().astype(np.intp) - 1
    for name in names:
        values = np.array([frame[name].to_numpy() for frame in means])
        if (known := ~np.isnan(values).any(axis=0)).any():
            yield Measure(name, basis, values[:, known], groups[known])
