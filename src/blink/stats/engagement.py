"""Does looking less go with being wrong, and does that differ between data sets?"""

from collections.abc import Iterator
from functools import partial
from itertools import combinations, product

import numpy as np
from scipy.special import ndtr, ndtri

from blink.generation.schema import POSITIONS
from blink.stats.discrimination import FEWEST_PER_CLASS, contrast
from blink.stats.rows import Row, Undefined, explained, table
from blink.stats.study import Study

_FLOOR = 1e-9  # below what float32 attention resolves; keeps a logarithm finite


@table("model", "dataset", "n", "d", "ci_low", "ci_high", "p_robust", "q")
def engagement(study: Study) -> Iterator[Row]:
    """Cohen's d of the mean V while reasoning, incorrect − correct, at equal length.

    Wrong answers are often longer, and a longer text has a lower V by dilution alone.
    """
    for cell in study.cells:
        row = cell.row()
        with explained(row):
            sample = cell.sample("correct", "v_thinking_mean", "reasoning_length")
            row["n"] = len(sample)
            sample.require_classes(FEWEST_PER_CLASS)
            sample.require_varying("v_thinking_mean")
            v = np.log(sample["v_thinking_mean"].clip(_FLOOR))
            length = np.log(sample["reasoning_length"].clip(1))
            length -= length.mean()
            # V is level while the response is short beside the prompt, and then bends downwards.
            held = np.column_stack([length, length**2])
            d = partial(adjusted_d, values=v - v.mean(), first=~sample["correct"], held=held)
            row["d"] = sample.value(d)
            interval = sample.interval(sample.draws(d))
            row |= interval.columns() | {"p_robust": interval.p}
        yield row


def adjusted_d(
    weights: np.ndarray, values: np.ndarray, first: np.ndarray, held: np.ndarray
) -> np.ndarray:
    """The effect of `first` in a regression on it and `held`, in residual standard deviations."""
    design = np.column_stack([first, np.ones(len(values)), held])
    terms = design.shape[1]
    products = (design[:, :, None] * design[:, None, :]).reshape(len(design), -1)
    gram = (weights @ products).reshape(-1, terms, terms)
    moments = weights @ (design * values[:, None])
    # A pseudo-inverse, since every response may have the same length.
    beta = (np.linalg.pinv(gram, hermitian=True, rtol=1e-10) @ moments[..., None])[..., 0]
    squares = weights @ values**2 - (beta * moments).sum(axis=1)
    d = beta[:, 0] / np.sqrt(squares / (weights.sum(axis=1) - terms))
    both_classes = (weights @ first > 0) & (weights @ ~first > 0)
    return np.where(both_classes, d, np.nan)


@table(
    *("model", "dataset_a", "dataset_b", "position", "difference", "ci_low", "ci_high"),
    *("p_robust", "q"),
)
def trajectory_differences(study: Study) -> Iterator[Row]:
    """Finding 5 as a test: Table 3's d on one data set minus that on another."""
    z = ndtri(1 - study.settings.alpha / 2)
    for model, cells in study.models.items():
        if len(cells) < 2:
            yield {"model": model, "reason": "a difference needs two data sets; this model has one"}
        for pair, position in product(combinations(cells, 2), POSITIONS):
            row: Row = {"model": model, "dataset_a": pair[0].dataset, "dataset_b": pair[1].dataset}
            with explained(row):
                a, b = (contrast(cell, f"v_{position}", correct_first=False) for cell in pair)
                for cell, effect in zip(pair, (a, b), strict=True):
                    if "ci_low" not in effect:
                        raise Undefined(f"{cell.dataset}: {effect['reason']}")
                # The data sets share no item, so their intervals add in quadrature.
                reach = np.hypot(*(each["ci_high"] - each["ci_low"] for each in (a, b))) / 2
                gap = a["d"] - b["d"]
                row |= {"difference": gap, "ci_low": gap - reach, "ci_high": gap + reach}
                row["p_robust"] = 2 * ndtr(-abs(gap) * z / reach)
            yield row | {"position": position}
