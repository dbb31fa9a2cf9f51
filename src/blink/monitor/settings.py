"""The `monitor` section of the configuration."""

from typing import Literal, Self

from pydantic import Field, model_validator

from blink.settings import Settings

DEFAULT_PROBABILITY = 0.8
PAPER_COVERAGE = 0.9


class MonitorSettings(Settings):
    """What a monitor aims for, and what it may draw on. Set at most one of the three targets."""

    min_probability: float | None = Field(default=None, gt=0, lt=1)
    """Accept an answer that is at least this likely to be right. With no target, it is 0.8."""

    coverage: float | None = Field(default=None, gt=0, le=1)
    """The share of all questions to accept."""

    max_error: float | None = Field(default=None, gt=0, lt=1)
    """The highest error rate to allow among accepted answers."""

    confidence: float = Field(default=0.95, ge=0.5, lt=1)
    """The probability with which `max_error` holds."""

    method: Literal["combined", "paper"] = "combined"
    """`paper` is entropy and the vision veto alone. With no target, its coverage is 0.9."""

    budget: Literal["one_pass", "resample"] = "one_pass"
    """`resample` also samples further responses to each question, and sees whether they agree."""

    ignore: tuple[str, ...] = ()
    """Columns never to use, or whole families of them, such as `heads` or `reliance`."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        targets = [name for name in TARGETS if getattr(self, name) is not None]
        if len(targets) > 1:
            raise ValueError(f"set {targets[0]} or {targets[1]}, not both")
        if self.method == "paper" and (self.min_probability or self.budget != "one_pass"):
            raise ValueError("the paper's monitor takes neither min_probability nor a budget")
        return self

    @property
    def target(self) -> str:
        if self.max_error is not None:
            return f"error rate at most {self.max_error:g} with confidence {self.confidence:g}"
        if self.coverage is not None or self.method == "paper":
            return f"coverage {self.coverage or PAPER_COVERAGE:g}"
        return f"probability at least {self.min_probability or DEFAULT_PROBABILITY:g}"


TARGETS = ("min_probability", "coverage", "max_error")
