"""Monitors on simulated signals whose truth is known, and how long one takes to fit.

python -m benchmarks.monitor [noise | needle | bound | paper_bound | veto | speed] [--runs N]
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from blink import Monitor
from blink.monitor.paper_fit import fit_paper_policy
from blink.monitor.paper_policy import PaperPolicy
from blink.monitor.settings import MonitorSettings
from blink.signals.schema import ANSWER_PROBABILITY, DENSE
from blink.stats.auc import auc
from blink.stats.settings import AnalysisSettings
from tests.monitor.haystack import Haystack, scores, with_heads
from tests.stats.planted import World, true_delta_risk

NEW_ITEMS = 20_000
NEEDLES = {
    "one strong signal": Haystack(2),
    "one moderate signal": Haystack(1.2),
    "one weak signal": Haystack(0.7),
    "one moderate signal, in groups of 3": Haystack(1.2, group_size=3),
    "one moderate signal among its own family": Haystack(1.2, planted=DENSE[:1]),
    "seven signals of one family": Haystack(1.2, planted=ANSWER_PROBABILITY),
}
HAYSTACK_BOUNDS = {
    "one signal, 900 items": (Haystack(1.5, 0.75), 900, 0.15),
    "one signal, 300 items": (Haystack(1.5, 0.75), 300, 0.2),
    "one signal, in groups of 3": (Haystack(1.5, 0.75, group_size=3), 900, 0.2),
    "noise, with 17% wrong": (Haystack(0, 0.83), 900, 0.15),
}
ANALYSIS = AnalysisSettings(resamples=400)
POPULATION = 400_000
ENTROPY = World(beta_0=1.5, beta_e=-1.2, beta_v=0, beta_ev=0)
VISION = World(beta_0=1.8, beta_e=-0.4, beta_v=1.2, beta_ev=-0.4)
BOUNDS = {
    "entropy, 0.15": (ENTROPY, 2000, 0.15),
    "entropy, 0.10": (ENTROPY, 2000, 0.10),
    "entropy, 0.08": (ENTROPY, 2000, 0.08),
    "vision, 0.18": (VISION, 2000, 0.18),
    "groups of 4, 0.15": (replace(ENTROPY, group_size=4), 2000, 0.15),
    "300 items, 0.15": (ENTROPY, 300, 0.15),
}
VETOES = {
    "helps, 3000 items": (VISION, 3000),
    "helps, 300 items": (VISION, 300),
    "no effect": (World(beta_e=-0.4, beta_v=0.41, beta_ev=0), 1000),
    "no effect, groups of 4": (World(beta_e=-0.4, beta_v=0.41, beta_ev=0, group_size=4), 1000),
    "hurts": (ENTROPY, 1000),
}


def monitors(world: Haystack, n: int, runs: int, **target: float) -> Iterator[Monitor]:
    return (Monitor.fit(world.frame([2, seed], n, str(seed)), **target) for seed in range(runs))


def noise(runs: int) -> Iterator[dict]:
    """300 items, 35% of them right, and nothing that tells which."""
    new, found = Haystack().frame(1, 2000), []
    for monitor in monitors(Haystack(), 300, runs):
        policy = monitor.record.policy
        accepts = policy.usable and monitor.score_table(new)["accept"].any()
        found.append((policy.worth.skill, accepts))
    skill, accepting = np.sum(found, axis=0)
    yield {"monitors": runs, "claim skill": skill, "accept any of 2,000 new answers": accepting}


def needle(runs: int) -> Iterator[dict]:
    """300 items. The best possible AUROC is that of the true probabilities."""
    for name, world in NEEDLES.items():
        new, chance = world.draw(np.random.default_rng(1), NEW_ITEMS)
        labels = new["correct"].to_numpy(), np.arange(NEW_ITEMS)
        best, found = auc(chance, *labels).value, []
        for monitor in monitors(world, 300, runs):
            score, policy = scores(monitor, new), monitor.record.policy
            reached, worth = auc(score, *labels).value, policy.worth
            off = np.abs(policy.scorer.probability(score) - chance).mean()
            covered = worth.auroc_low < reached < worth.auroc_high
            found.append((reached, best - reached <= 0.03, worth.auroc, covered, off))
        columns = ("reached", "within 0.03", "its own estimate", "in its interval", "P off by")
        yield {"setting": name, "best": best, **dict(zip(columns, np.mean(found, 0), strict=True))}


def bound(runs: int) -> Iterator[dict]:
    """The default monitor, which chooses its signals inside the procedure that is bounded."""
    for name, (world, n, limit) in HAYSTACK_BOUNDS.items():
        new, chance = world.draw(np.random.default_rng(1), NEW_ITEMS)
        errors = np.sort(1 - chance).cumsum() / np.arange(1, NEW_ITEMS + 1)
        found = np.zeros((runs, 3))
        for row, monitor in zip(found, monitors(world, n, runs, max_error=limit), strict=True):
            if (policy := monitor.record.policy).usable:
                accepted = scores(monitor, new) >= policy.min_score
                row[:] = 1, 1 - chance[accepted].mean() > limit, accepted.mean()
        shares = dict(zip(("given", "broken", "coverage"), found.mean(axis=0), strict=True))
        yield {"setting": name, "limit": limit, **shares, "oracle": np.mean(errors <= limit)}


def speed(runs: int) -> Iterator[dict]:
    """300 items, with every head of Qwen3-VL-8B over the reasoning and over the answer."""
    for layers in (6, 36):
        frame = with_heads(Haystack(1.2).frame(0, 300), np.random.default_rng(0), layers, 32, 1)
        start = time.process_time()
        Monitor.fit(frame)
        yield {"layers": layers, "heads": 32 * layers, "CPU-seconds": time.process_time() - start}


def policies(world: World, n: int, runs: int, **target: float) -> Iterator[PaperPolicy]:
    for seed in range(runs):
        cell = world.cell(np.random.default_rng([2, seed]), n, ANALYSIS, str(seed))
        yield fit_paper_policy(cell, MonitorSettings(method="paper", **target))


def widest(h_full: np.ndarray, chance: np.ndarray, keep: np.ndarray, limit: float) -> float:
    """The coverage of the best entropy threshold, chosen knowing every error probability."""
    errors = (1 - chance[keep][np.argsort(h_full[keep])]).cumsum()
    accepted = np.arange(1, len(errors) + 1)
    return accepted[errors <= limit * accepted].max() / len(h_full)


def paper_bound(runs: int) -> Iterator[dict]:
    for name, (world, n, limit) in BOUNDS.items():
        h_full, vision, _, chance, _, _ = world.draw(np.random.default_rng(1), POPULATION)
        looking = vision > np.quantile(vision, ANALYSIS.veto_rate)
        oracle = max(widest(h_full, chance, keep, limit) for keep in (vision > 0, looking))
        given = broken = coverage = 0.0
        for policy in policies(world, n, runs, max_error=limit):
            if cuts := policy.thresholds:
                accepted = policy.probe.risk(h_full) <= policy.probe.risk(cuts.entropy)
                accepted &= vision > (-np.inf if cuts.vision is None else cuts.vision)
                given += 1
                broken += 1 - chance @ accepted / accepted.sum() > limit
                coverage += accepted.mean()
        shares = {"given": given / runs, "broken": broken / runs, "coverage": coverage / runs}
        yield {
            "setting": name,
            "accuracy": chance.mean(),
            **shares,
            "oracle": oracle,
            "kept": coverage / runs / oracle,
        }


def veto(runs: int) -> Iterator[dict]:
    for name, (world, n) in VETOES.items():
        on = np.mean([policy.veto.on for policy in policies(world, n, runs)])
        yield {"setting": name, "true Δrisk": true_delta_risk(world, 2_000_000), "on": on}


def main() -> None:
    simulations = {run.__name__: run for run in (noise, needle, bound, paper_bound, veto, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", choices=simulations)
    parser.add_argument("--runs", type=int, default=100, help="simulations of each setting")
    arguments = parser.parse_args()
    for name in [arguments.only] if arguments.only else simulations:
        with pl.Config(tbl_width_chars=160, fmt_str_lengths=60, float_precision=3):
            print(pl.DataFrame(list(simulations[name](arguments.runs))), flush=True)


if __name__ == "__main__":
    main()
