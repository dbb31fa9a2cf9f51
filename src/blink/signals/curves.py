"""The dilution measures and reliance over the whole response, averaged over a cell."""

from collections.abc import Iterator, Sequence

import numpy as np

from blink.attention.schema import RECENT_KEYS
from blink.signals.ratio import Floats, mean_of, sampled_mean_of
from blink.signals.schema import CURVE_PARTS, MEASURES
from blink.tables import Row
from blink.trace import Trace


def trace_curves(trace: Trace) -> dict[str, Floats]:
    tokens = len(trace.v)
    ratios = trace.measures | {"prompt_recent": mean_of(np.arange(tokens) < RECENT_KEYS)}
    if trace.reliance is not None:
        ratios["reliance"] = sampled_mean_of(trace.reliance)
    edges = np.linspace(0, tokens, CURVE_PARTS + 1)
    return {name: ratio.over(edges) for name, ratio in ratios.items()}


def summarise(curves: Sequence[dict[str, Floats]]) -> Iterator[Row]:
    """CURVES rows, without the cell's names, wherever at least one item has a value."""
    for measure in (*MEASURES, "reliance", "prompt_recent"):
        stacked = np.array([item[measure] for item in curves if measure in item])
        for part, column in enumerate(stacked.T):
            if len(values := column[~np.isnan(column)]):
                q25, q75 = np.quantile(values, [0.25, 0.75])
                yield {
                    "measure": measure,
                    "progress": (part + 0.5) / CURVE_PARTS,
                    "n": len(values),
                    "mean": values.mean(),
                    "q25": q25,
                    "q75": q75,
                }
