"""How often each dilution verdict is given on simulated attention whose truth is known."""

import argparse
from collections import Counter
from itertools import product
from types import SimpleNamespace

import numpy as np
import polars as pl
from scipy.special import logit

from blink.signals.dilution import image_nearness, image_share, window_edges
from blink.signals.item import item_signals
from blink.stats.dilution import FADES, HOLDS, INCONCLUSIVE, dilution
from blink.stats.settings import AnalysisSettings
from blink.stats.study import Study
from tests.simulated_study import attention_masses, simulate_trace

LENGTHS = ((65, 135), (500, 4000))
KEPT = (1, 0.9, 0.25)
HEADS = {
    "8 tokens": {"reach": 8},
    "32 tokens": {"reach": 32},
    "32 tokens, image last": {"reach": 32, "text": (40, 4)},
}


def simulate_cells(cells: int, items: int, lengths: tuple[int, int], **looks) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    rows = [
        {"model": "m", "dataset": str(cell), "id": str(item), "group": str(item)}
        | {"termination": "normal_stop"}
        | item_signals(*simulate_trace(rng, int(rng.integers(*lengths)), **looks))
        for cell, item in product(range(cells), range(items))
    ]
    return dilution(Study.of(pl.DataFrame(rows), AnalysisSettings()))


def sweep_layouts() -> None:
    """Does `image_nearness` catch every prompt in which recency alone lowers the share?"""
    visual, before, after = (64, 300, 1000), (3, 20, 60, 200), (4, 10, 20, 40, 100)
    strength, reach, tokens = (5, 20, 100), (8, 16, 32, 64, 128, 512), (100, 2000)
    found = []
    for m, *text, recency, scale, length in product(visual, before, after, strength, reach, tokens):
        attention = SimpleNamespace(**attention_masses(np.ones(length), m, text, recency, scale))
        early, _, late = logit(image_share(attention).over(window_edges(0, length - 1)))
        found.append((np.exp(late - early) < 0.9, image_nearness(attention) > 1))
    falls, flagged = np.array(found).T
    print(
        f"{len(found)} layouts with recency alone: the odds fall by over 10% in {falls.sum()}; "
        f"{flagged.sum()} are flagged, and {(falls & ~flagged).sum()} falls are not"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=50, help="cells for each setting")
    parser.add_argument("--items", type=int, default=40, help="items in each cell")
    options = parser.parse_args()
    sweep_layouts()
    verdicts = (FADES, HOLDS, INCONCLUSIVE)
    print("recency", "tokens", "weight kept", "V ratio", "share ratio", *verdicts, sep=" | ")
    for (name, head), lengths, kept in product(HEADS.items(), LENGTHS, KEPT):
        table = simulate_cells(options.cells, options.items, lengths, kept=kept, **head)
        counts = Counter(table["verdict"])
        ratios = (f"{table[column].mean():.2f}" for column in ("v_ratio", "share_ratio"))
        tokens = "{}–{}".format(*lengths)
        print(name, tokens, kept, *ratios, *(counts[v] for v in verdicts), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
