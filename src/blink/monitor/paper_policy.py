"""The paper's monitor: a threshold on entropy, and the vision veto."""

from collections.abc import Mapping
from typing import Any, Literal

import polars as pl
from scipy.special import expit

from blink.monitor.decision import ENDING, Decision, without_answer
from blink.monitor.worth import Worth
from blink.settings import Settings


class Probe(Settings):
    """logit P(correct) = intercept + slope · h_full."""

    intercept: float
    slope: float

    def probability(self, h_full: Any) -> Any:
        return expit(self.intercept + self.slope * h_full)

    def risk(self, h_full: Any) -> Any:
        """Ranks as 1 − P(correct) does, without rounding. It is its own inverse."""
        return -h_full if self.slope > 0 else h_full


class Thresholds(Settings):
    entropy: float
    """The last h_full that is accepted, coming from the side that the probe trusts."""
    vision: float | None
    """The veto defers answers up to this v_thinking_auc. None when it is off."""


class VetoChoice(Settings):
    on: bool
    why: str
    delta_risk: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None


class PaperPolicy(Settings):
    """A monitor without thresholds defers everything, and `summary` says why."""

    method: Literal["paper"] = "paper"
    summary: str
    items: int
    probe: Probe | None = None
    thresholds: Thresholds | None = None
    veto: VetoChoice = VetoChoice(on=False, why="there is no monitor to add it to")
    coverage: float | None = None
    error_rate: float | None = None
    """Both as seen on the items that set the thresholds."""
    items_needed: int | None = None
    worth: Worth | None = None
    """Of its entropy probe. Format 1 did not measure it."""

    @property
    def signals(self) -> list[str]:
        """The columns that go into its decisions."""
        return self.columns if self.veto.on else self.required

    @property
    def columns(self) -> list[str]:
        """The columns of signals that it reads."""
        return ["h_full", "v_thinking_auc"]

    @property
    def required(self) -> list[str]:
        return ["h_full"]

    @property
    def usable(self) -> bool:
        return self.thresholds is not None

    def decide(self, features: pl.DataFrame) -> list[Decision]:
        """`features` is as `tidy` gives it."""
        read = features.select(name for name in (*ENDING, *self.columns) if name in features)
        return [without_answer(row) or self._decide(row) for row in read.iter_rows(named=True)]

    def _decide(self, signals: Mapping[str, Any]) -> Decision:
        h_full, vision = signals.get("h_full"), signals.get("v_thinking_auc")
        if h_full is None:
            return Decision(None, False, "its entropy, h_full, is not known")
        probability = float(self.probe.probability(h_full)) if self.probe else None
        if self.probe is None or self.thresholds is None:
            return Decision(probability, False, self.summary)
        cut, bar = self.thresholds.entropy, self.thresholds.vision
        if self.probe.risk(h_full) > self.probe.risk(cut):
            side = "above" if h_full > cut else "below"
            return Decision(
                probability, False, f"entropy {h_full:.3g} is {side} the limit {cut:.3g}"
            )
        confident = f"entropy {h_full:.3g} is within the limit {cut:.3g}"
        if bar is None:
            return Decision(probability, True, confident)
        if vision is None:
            return Decision(probability, False, "the veto needs v_thinking_auc, which is not known")
        looked = vision > bar
        engagement = f"visual engagement {vision:.3g} is {'' if looked else 'not '}above {bar:.3g}"
        if not looked:
            return Decision(probability, False, f"confident but blind: {engagement}")
        return Decision(probability, True, f"{confident}, and {engagement}")
