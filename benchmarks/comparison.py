"""Do the paired intervals cover the truth, and is a model that did not change left alone?

python -m benchmarks.comparison
"""

import argparse
import time
from itertools import cycle, islice, product

import numpy as np
import polars as pl

import blink
from blink.stats.comparison import LOWER, UNCLEAR
from tests.stats.conditions import Condition, Items
from tests.stats.planted import World, paper_sized

BASELINE = Condition()
CHANGED = Condition(skill=0.8, tokens=400, weight=0.85, uneven=0.6)
LONGER = Condition(tokens=900)
MEASURES = ["accuracy", "length", "v_thinking_mean", "v_equal_tokens", "h_full"]
# Items, mean items in a group (5.7 is HallusionBench's), and responses to each item.
DESIGNS = list(product((60, 150, 300), (2, 5.7), (2, 4)))


def compare(rng, model: Condition, items: int, group_size: float, responses: int) -> pl.DataFrame:
    drawn = Items.draw(rng, items, group_size)
    sides = {"base": BASELINE, "new": model}
    frames = [side.answer(rng, drawn, name, responses) for name, side in sides.items()]
    return blink.compare(pl.concat(frames), "base").with_columns(items=items, responses=responses)


def simulate(model: Condition, cells: int, seed: int) -> pl.DataFrame:
    rng, designs = np.random.default_rng(seed), islice(cycle(DESIGNS), cells)
    tables = (compare(rng, model, *d).with_columns(cell=i) for i, d in enumerate(designs))
    return pl.concat(tables, how="vertical_relaxed")


def coverage(cells: int) -> pl.DataFrame:
    """The truth is the difference over 100,000 independent items."""
    rng = np.random.default_rng(0)
    truths = pl.concat(compare(rng, CHANGED, 100_000, 1, responses) for responses in (2, 4))
    truths = truths.select("measure", "responses", truth="difference")
    found = simulate(CHANGED, cells, 1).join(truths, on=["measure", "responses"])
    covered = pl.col("truth").is_between("ci_low", "ci_high")
    return (
        found.filter(pl.col("measure").is_in(MEASURES))
        .group_by("measure", maintain_order=True)
        .agg(
            cells=covered.count(),
            truth=pl.mean("truth"),
            covered=covered.mean(),
            at_60_items=covered.filter(items=60).mean(),
        )
    )


def signal_intervals(cells: int) -> pl.DataFrame:
    """How often the `signals` table covers the AUC of a strong, a weak and a useless signal."""
    world, rng = World(beta_0=0.8, group_size=5.7), np.random.default_rng(0)

    def table(items: int) -> pl.DataFrame:
        frame = world.frame(rng, items).with_columns(noise=rng.random(items)).drop("length")
        return blink.analyze(frame, tables="signals")["signals"]

    truths = table(400_000).select("signal", truth="auc", true_delta="delta_auc")
    found = pl.concat((table(300) for _ in range(cells)), how="vertical_relaxed")
    return (
        found.join(truths, on="signal")
        .group_by("signal")
        .agg(
            truth=pl.mean("truth"),
            auc=pl.mean("auc"),
            covered=pl.col("truth").is_between("ci_low", "ci_high").mean(),
            delta_covered=pl.col("true_delta").is_between("delta_auc_low", "delta_auc_high").mean(),
        )
    )


def signal_speed(columns: int = 300) -> str:
    features = paper_sized(rng := np.random.default_rng(0))
    own = {f"own_{index}": rng.random(features.height) for index in range(columns)}
    began = time.process_time()
    table = blink.analyze(features.with_columns(**own), tables="signals")["signals"]
    return f"{table.height // 9} signals in 9 cells: {time.process_time() - began:.1f} CPU-s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=2004)
    cells = parser.parse_args().cells
    print(coverage(cells))
    same = simulate(BASELINE, cells, 2).with_columns(different=pl.col("verdict") != UNCLEAR)
    for name, rows in {"main": same.filter("main"), "any": same}.items():
        called = rows.group_by("cell").agg(pl.any("different"))["different"].mean()
        print(f"Against itself, different in {name} measure: {called:.1%}")
    outside = same.group_by("measure").agg(outside=(pl.col("p_robust") < 0.05).mean())
    print("Zero lies outside the interval:", outside.sort("measure").rows())
    longer = simulate(LONGER, cells // 4, 3)
    for name in ("v_thinking_mean", "v_equal_tokens"):
        less = (longer.filter(measure=name)["verdict"] == LOWER).mean()
        print(f"Three times as long, {name} is called lower: {less:.1%}")
    print(signal_intervals(cells // 2), signal_speed(), sep="\n")


if __name__ == "__main__":
    main()
