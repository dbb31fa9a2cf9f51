"""The claims that a report judges, each with its rule in words."""

from collections.abc import Callable
from dataclasses import dataclass

from blink.report import verdicts
from blink.report.captions import thresholds
from blink.report.run import Run
from blink.report.verdicts import MEDIUM_D, SMALL_D, USEFUL_AUC, USEFUL_INTERACTION, Judgement
from blink.tables import Row


@dataclass(frozen=True)
class Finding:
    name: str
    claim: str
    judge: Callable[[Run], Judgement]
    holds: str
    fails: str
    """These two are format strings over `captions.thresholds`."""


_NO_FALL = "in some cell the interval shows no loss, and rules out one of {margin}"

FINDINGS = (
    Finding(
        "1",
        "Entropy over the answer alone is not a dependable warning of errors",
        verdicts.answer_entropy,
        f"some cell's interval for d lies above −{SMALL_D}, which rules out a useful warning",
        "every cell's interval lies below zero",
    ),
    Finding(
        "2",
        "Entropy over the whole response is a stronger and steadier warning",
        verdicts.full_entropy,
        "every cell's interval for d lies below zero, and d is lower than the answer's in most",
        f"some cell's interval reaches zero or above and rules out −{SMALL_D}, or in most cells "
        "the answer's interval lies wholly below the whole response's",
    ),
    Finding(
        "3",
        "Attention to the image falls from the first reasoning token to the last answer token",
        verdicts.decay,
        "the interval for the loss lies above zero in every cell",
        _NO_FALL,
    ),
    Finding(
        "dilution",
        "During the reasoning, the fall is more than dilution by a growing text",
        verdicts.dilution,
        "the picture fades faster than the prompt's text in every cell, by the rule under “Is that "
        "more than dilution?”",
        "by that rule it fades no faster in some cell",
    ),
    Finding(
        "4",
        "Attention to the evidence itself falls over that stretch too",
        verdicts.evidence_decay,
        "the interval for the loss lies above zero in every cell that has boxes",
        _NO_FALL,
    ),
    Finding(
        "5",
        "How attention differs between right and wrong answers depends on the data set",
        verdicts.trajectories,
        "one model's d at one of the seven positions differs between two data sets, with "
        "q < {alpha} over all such comparisons",
        f"every difference's interval lies within ±{MEDIUM_D}",
    ),
    Finding(
        "6",
        "Simply adding attention to entropy does not carry over to another data set",
        verdicts.fusion,
        "attention raises the AUC in at most half of the transfers and lowers it with q < {alpha} "
        f"in one, or most intervals rule out a gain of {USEFUL_AUC}",
        "it raises the AUC with q < {alpha} in most transfers",
    ),
    Finding(
        "7",
        "Being confident without looking is dangerous on some tasks and not on others",
        verdicts.penalty,
        "some cell's interval for β_EV lies below zero, and its β_EV is lower than the same "
        "model's on another data set with q < {alpha}",
        f"either every such difference's interval lies within "
        f"±{USEFUL_INTERACTION} or every interval for β_EV lies above zero",
    ),
    Finding(
        "8",
        "Vetoing answers that looked least helps exactly where that danger is found",
        verdicts.veto,
        "β_EV < 0 goes with a fall in errors across the cells (Fisher's one-sided p < {alpha}), "
        "and in no cell do the intervals for the two lie on opposite sides of zero",
        "in some cell they do",
    ),
)


def judge_findings(run: Run) -> list[Row]:
    values = thresholds(run.settings)
    return [
        {
            "finding": finding.name,
            "claim": finding.claim,
            **finding.judge(run)._asdict(),
            "rule": f"It holds if {finding.holds}. If not, it fails if {finding.fails}.".format(
                **values
            ),
        }
        for finding in FINDINGS
    ]
