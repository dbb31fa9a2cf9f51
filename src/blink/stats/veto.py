"""Confident but blind answers: the quadrants (Table 5) and the vision veto (Table 1)."""

from collections.abc import Callable, Iterator
from itertools import compress

import numpy as np
from scipy.stats import fisher_exact

from blink.stats.cutoffs import Veto, quadrant
from blink.stats.effects import pearson, wilson
from blink.stats.interaction import TERMS, fit_interaction, interaction
from blink.stats.probes import FEWEST_PER_CLASS, split_probes
from blink.stats.rows import Row, Undefined, explained, table
from blink.stats.selective import portion
from blink.stats.study import Cell, Study
from blink.stats.transfer import ONE_DATASET

SIGNALS = ("h_full", "v_thinking_auc")
_QUADRANTS = tuple(f"q{number}_{name}" for number in range(1, 5) for name in ("n", "error"))


def veto_sample(cell: Cell) -> Cell:
    sample = cell.sample("correct", *SIGNALS)
    sample.require_classes(FEWEST_PER_CLASS)
    sample.require_varying(*SIGNALS)
    return sample


def measure_veto(row: Row, sample: Cell, risk: np.ndarray, coverage: float) -> None:
    """Add to `row` what the veto does to the answers that `risk` would accept."""
    policy = Veto(risk, sample["v_thinking_auc"], coverage, sample.settings.veto_rate)
    plain, vetoed = policy.accepted(np.ones((1, len(sample))))
    row |= {"accepted": int(plain.sum()), "swapped": int((plain > vetoed).sum())}
    if plain.all() or not portion(policy.rate, plain.sum()):
        raise Undefined(f"too few items: with {len(sample)}, the veto has none to exchange")
    correct = sample["correct"]
    risks = sample.value(lambda weights: policy.risks(weights, correct))
    row["risk_entropy"], row["risk_veto"], row["delta_risk"] = risks
    interval = sample.interval(sample.draws(lambda weights: policy.risks(weights, correct)[:, 2]))
    if interval.low == interval.high:
        raise Undefined("no interval: the exchanged answers are too few and too alike")
    row |= interval.columns() | {"p_robust": interval.p}


@table(
    *("model", "dataset", "n", "coverage", "accepted", "swapped", "risk_entropy", "risk_veto"),
    *("delta_risk", "ci_low", "ci_high", "p_robust", "q"),
    *("wins", "fits", "transfers_helped", "transfers", "beta_ev", "beta_v"),
)
def veto(study: Study) -> Iterator[Row]:
    """Table 1, for each target. A negative Δrisk means that the veto helps."""
    return (_veto(study, cell) for cell in study.cells)


def _veto(study: Study, cell: Cell) -> Row:
    if "veto" in cell.memo:
        return cell.memo["veto"]
    settings = study.settings
    row = cell.memo["veto"] = cell.row(coverage=settings.coverage)
    with explained(row):
        row["n"] = len(cell.sample("correct", *SIGNALS))
        sample = veto_sample(cell)
        with explained(row):
            measure_veto(row, sample, sample["h_full"], settings.coverage)

        def change(risk: np.ndarray) -> float:
            policy = Veto(risk, sample["v_thinking_auc"], settings.coverage, settings.veto_rate)
            return sample.value(lambda weights: policy.risks(weights, sample["correct"]))[2]

        if "delta_risk" in row:
            with explained(row):
                changes = _over_transfers(row, study, sample, change)
                row |= {"wins": (changes < 0).sum(), "fits": changes.size}
                row["transfers_helped"] = (changes.mean(axis=1) < 0).sum()
                row["transfers"] = len(changes)
        terms = dict(zip(TERMS, fit_interaction(cell).values, strict=True))
        row |= {name: terms[name] for name in ("beta_ev", "beta_v")}
    return row


def _over_transfers(
    row: Row, study: Study, target: Cell, measure: Callable[[np.ndarray], float]
) -> np.ndarray:
    """`measure` of the risk that each split of each other data set's entropy probe assigns.

    A probe of one feature can only rank by it or against it, so two values serve them all.
    """
    sources = [cell for cell in study.models[target.model] if cell.dataset != target.dataset]
    if not sources:
        raise Undefined(ONE_DATASET)
    slopes = []
    for source in sources:
        with explained(row), source.named():
            slopes.append(split_probes(source, "entropy").slopes[:, 0])
    if not slopes:
        raise Undefined("no other data set supports a probe")
    return np.where(np.array(slopes) < 0, measure(target["h_full"]), measure(-target["h_full"]))


@table(
    *("model", "dataset", "n", "h_cut", "v_cut", *_QUADRANTS),
    *("gap", "ci_low", "ci_high", "wins", "fits"),
)
def quadrants(study: Study) -> Iterator[Row]:
    """Table 5, for each target. `gap` is the error rate of Q2 minus that of Q1."""
    for cell in study.cells:
        row = cell.row()
        with explained(row):
            row["n"] = len(cell.sample("correct", *SIGNALS))
            _quadrants(row, study, veto_sample(cell))
        yield row


def _quadrants(row: Row, study: Study, sample: Cell) -> None:
    share, wrong = study.settings.quadrant_quantile, ~sample["correct"]
    row["h_cut"], row["v_cut"] = np.quantile(sample.matrix(*SIGNALS), share, axis=0)

    def members(risk: np.ndarray) -> list[np.ndarray]:
        places = quadrant(risk, sample["v_thinking_auc"], share)
        return [places == number for number in range(1, 5)]

    def gap(risk: np.ndarray) -> float:
        q1, q2, *_ = (wrong[inside].sum() / inside.sum() for inside in members(risk))
        return q2 - q1

    parts = members(sample["h_full"])
    for number, inside in enumerate(parts, 1):
        row[f"q{number}_n"] = inside.sum()
        with explained(row):
            if not inside.any():
                raise Undefined(f"no item is in Q{number}")
            row[f"q{number}_error"] = wrong[inside].mean()
    if parts[0].any() and parts[1].any():
        row["gap"] = gap(sample["h_full"])
        # Newcombe's interval. With a handful of items in Q2, resampling them would often find
        # no error at all, and claim certainty.
        (low_1, high_1), (low_2, high_2) = (
            wilson(wrong[inside], sample.groups[inside], study.settings.alpha)
            for inside in parts[:2]
        )
        row["ci_low"] = row["gap"] - np.hypot(row["q2_error"] - low_2, high_1 - row["q1_error"])
        row["ci_high"] = row["gap"] + np.hypot(high_2 - row["q2_error"], row["q1_error"] - low_1)
    gaps = _over_transfers(row, study, sample, gap)
    row |= {"wins": (gaps > 0).sum(), "fits": gaps.size}


@table("predictor", "cells", "helped", "agree", "p", "correlation")
def veto_prediction(study: Study) -> Iterator[Row]:
    """Finding 8 as a hypothesis: does β_EV < 0, or β_V > 0, tell where the veto helps?"""
    # A β_EV without an interval is not measured for Finding 7, so it does not count here either.
    fitted = interaction(study)["ci_low"].is_not_null()
    measured = [_veto(study, cell) for cell in compress(study.cells, fitted)]
    known = [row for row in measured if "delta_risk" in row]
    changes = np.array([row["delta_risk"] for row in known])
    helped = changes < 0
    for predictor, danger in {"beta_ev": -1, "beta_v": 1}.items():
        coefficients = np.array([row[predictor] for row in known])
        predicted = danger * coefficients > 0
        row: Row = {"predictor": predictor, "cells": len(known), "helped": helped.sum()}
        row["agree"] = (predicted == helped).sum()
        with explained(row):
            if len(known) < 3:
                raise Undefined("fewer than 3 cells have both a Δrisk and an interval for β_EV")
            counts = np.bincount(2 * predicted + helped, minlength=4).reshape(2, 2)
            row["p"] = fisher_exact(counts, alternative="greater").pvalue
            row["correlation"] = pearson(np.ones((1, len(known))), coefficients, changes)[0]
        yield row
