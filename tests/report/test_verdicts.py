"""Each rule on tables written by hand: one that holds, one that fails, and one too wide to tell."""

from pathlib import Path

import pytest

from blink.report import verdicts
from blink.report.findings import judge_findings
from blink.report.run import Run
from blink.report.verdicts import FAILS, HOLDS, TOO_LITTLE
from blink.results.layout import StudyFiles
from blink.stats.settings import AnalysisSettings


def run(**tables):
    counts = [{"model": "m", "n": 100, "items": 100}]
    return Run(
        StudyFiles(Path()), ["m"], ["a", "b"], AnalysisSettings(), {"counts": counts, **tables}
    )


def cells(value, intervals, interval="ci", **shared):
    """A row for each of the data sets a and b, with its estimate midway. None is not measured."""
    return [
        {"model": "m", "dataset": dataset, **shared}
        | (
            {value: sum(ends) / 2, f"{interval}_low": ends[0], f"{interval}_high": ends[1]}
            if ends
            else {"reason": "too few items"}
        )
        for dataset, ends in zip("ab", intervals, strict=True)
    ]


STRONG, WEAK, NONE, WIDE, REVERSED = (-1.2, -0.6), (-0.5, -0.1), (-0.1, 0.1), (-1, 1), (0.4, 1.2)


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        ((STRONG, REVERSED), HOLDS),
        ((STRONG, NONE), HOLDS),
        ((STRONG, WEAK), FAILS),
        (((-0.15, -0.05),) * 2, HOLDS),  # a warning in every cell, and too faint to use
        ((STRONG, WIDE), TOO_LITTLE),
        ((STRONG, None), TOO_LITTLE),
    ],
)
def test_answer_entropy(answer, verdict):
    study = run(entropy=cells("d", answer, span="answer"))
    assert verdicts.answer_entropy(study).verdict == verdict


@pytest.mark.parametrize(
    ("full", "answer", "verdict"),
    [
        ((STRONG, STRONG), (WEAK, NONE), HOLDS),
        ((STRONG, NONE), (WEAK, NONE), FAILS),
        ((WEAK, WEAK), (STRONG, STRONG), FAILS),
        ((WEAK, WEAK), ((-0.6, -0.2),) * 2, TOO_LITTLE),
        ((STRONG, WIDE), (NONE, REVERSED), TOO_LITTLE),
        ((STRONG, None), (NONE, None), TOO_LITTLE),
    ],
)
def test_full_entropy(full, answer, verdict):
    study = run(entropy=cells("d", full, span="full") + cells("d", answer, span="answer"))
    assert verdicts.full_entropy(study).verdict == verdict


@pytest.mark.parametrize(
    ("second", "verdict"),
    [((2, 6), HOLDS), ((-30, -10), FAILS), ((-5, 5), FAILS), ((-5, 40), TOO_LITTLE)],
)
def test_decay(second, verdict):
    rows = cells("percent", [(70, 80), second], "percent", n=50)
    assert verdicts.decay(run(decay=rows)).verdict == verdict
    assert verdicts.evidence_decay(run(evidence_decay=rows)).verdict == verdict


def test_only_evidence_decay_can_hold_without_every_cell():
    rows = cells("percent", [(70, 80), None], "percent")
    rows[0]["n"] = 50
    assert verdicts.decay(run(decay=rows)).verdict == TOO_LITTLE
    assert verdicts.evidence_decay(run(evidence_decay=rows)) == (
        HOLDS,
        "It clearly falls in 1 of 1 cell (1 more not measured). "
        "The loss in percent is 75.0 [70.0, 80.0].",
        "",
    )


@pytest.mark.parametrize(
    ("second", "verdict"),
    [("fades faster", HOLDS), ("does not fade faster", FAILS), ("inconclusive", TOO_LITTLE)],
)
def test_dilution(second, verdict):
    rows = cells("share_ratio", [(0.4, 0.6)] * 2, "share_ci", verdict="fades faster")
    rows = [row | {"margin": 0.1, "bar": 0.95} for row in rows]
    rows[1]["verdict"] = second
    assert verdicts.dilution(run(dilution=rows)).verdict == verdict


@pytest.mark.parametrize(
    ("ends", "q", "verdict"),
    [(STRONG, 0.01, HOLDS), (NONE, 1, FAILS), ((0.05, 1), 0.2, TOO_LITTLE)],
)
def test_trajectories(ends, q, verdict):
    pair = {"dataset_a": "a", "dataset_b": "b", "position": "start", "p_robust": q / 7, "q": q}
    study = run(trajectory_differences=cells("difference", [ends, None], **pair)[:1])
    assert verdicts.trajectories(study).verdict == verdict


@pytest.mark.parametrize(
    ("changes", "q", "verdict"),
    [
        ([(-0.2, -0.1), (-0.1, 0.06)], (0.001, 0.6), HOLDS),
        ([(-0.01, 0.01)] * 2, (1, 1), HOLDS),
        ([(0.05, 0.1)] * 2, (0.001, 0.001), FAILS),
        ([(-0.2, 0.1)] * 2, (0.5, 0.5), TOO_LITTLE),
    ],
)
def test_fusion(changes, q, verdict):
    rows = cells("delta_auc", changes, "delta_auc", probe="entropy_vision")
    rows = [row | {"q": value} for row, value in zip(rows, q, strict=True)]
    rows += cells("delta_auc", [(0.3, 0.4)] * 2, "delta_auc", probe="full", q=0.0)
    assert verdicts.fusion(run(transfer=rows)).verdict == verdict


@pytest.mark.parametrize(
    ("betas", "difference", "q", "verdict"),
    [
        ((STRONG, NONE), (-1.3, -0.5), 0.001, HOLDS),
        ((NONE, STRONG), (0.5, 1.3), 0.001, HOLDS),
        ((STRONG, WIDE), (-2, 0.2), 0.1, TOO_LITTLE),
        ((NONE, REVERSED), (-1.2, -0.4), 0.001, TOO_LITTLE),
        ((STRONG, STRONG), (-0.3, 0.3), 1, FAILS),
        ((REVERSED, REVERSED), (-0.6, 0.6), 1, FAILS),
    ],
)
def test_penalty(betas, difference, q, verdict):
    pair = {"model": "m", "dataset_a": "a", "dataset_b": "b", "q": q}
    pair |= {"difference": sum(difference) / 2, "ci_low": difference[0], "ci_high": difference[1]}
    study = run(interaction=cells("beta_ev", betas), sign_flip=[pair])
    assert verdicts.penalty(study).verdict == verdict


@pytest.mark.parametrize(
    ("betas", "p", "verdict"),
    [
        ((STRONG, REVERSED), 0.01, HOLDS),
        ((STRONG, REVERSED), 0.3, TOO_LITTLE),
        ((STRONG, REVERSED), None, TOO_LITTLE),
        ((STRONG, STRONG), 0.01, FAILS),
        ((REVERSED, WIDE), None, FAILS),
    ],
)
def test_veto(betas, p, verdict):
    study = run(
        veto=cells("delta_risk", [(-0.04, -0.01), (0.01, 0.03)]),
        interaction=cells("beta_ev", betas),
        veto_prediction=[{"predictor": "beta_ev", "cells": 9, "agree": 9, "p": p}],
    )
    assert verdicts.veto(study).verdict == verdict


def test_finding_8_counts_the_cells_of_finding_7_and_asks_for_cells():
    study = run(
        veto=cells("delta_risk", [(-0.04, 0.01)] * 2),
        interaction=cells("beta_ev", [WIDE, None]),
    )
    for judge in (verdicts.penalty, verdicts.veto):
        assert "0 of 1 cell (1 more not measured)" in judge(study).evidence
    assert "at least 7 measured cells, and this run has 1" in verdicts.veto(study).remedy


def test_an_open_row_names_its_own_remedy():
    wide = run(entropy=cells("d", [STRONG, (-0.5, 0.3)], span="answer"))
    # A half-width of 0.4 must shrink to 0.1, which takes 16 times the items, and twice for luck.
    assert "about 4,000 more items" in verdicts.answer_entropy(wide).remedy
    unboxed = run(evidence_decay=[{"model": "m", "reason": "no evidence boxes"}])
    assert "blink boxes" in verdicts.evidence_decay(unboxed).remedy


def test_without_tables_nothing_is_claimed():
    findings = judge_findings(run())
    assert [row["finding"] for row in findings] == [*"123", "dilution", *"45678"]
    assert {row["verdict"] for row in findings} == {TOO_LITTLE}
