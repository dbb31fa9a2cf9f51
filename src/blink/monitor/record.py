"""A monitor's file."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, PositiveInt, ValidationError

from blink.errors import BlinkError
from blink.files import Format
from blink.grading.settings import Rule
from blink.monitor.paper_policy import PaperPolicy
from blink.monitor.policy import Policy
from blink.monitor.settings import MonitorSettings
from blink.settings import Settings, first_problem
from blink.stats.settings import AnalysisSettings

MONITOR = Format("monitor", 2)


class Asking(Settings):
    """What it takes, besides the setup and templates, to treat a new question as the study did."""

    reasoning_tags: tuple[str, str] | None = None
    family: str | None = None
    rule: Rule = "robust"
    """The grading rule that read the answers."""


class Record(Settings):
    """All that the file holds."""

    model: str
    dataset: str | None
    """None for a model's monitor across its data sets."""
    settings: MonitorSettings
    analysis: AnalysisSettings
    setup: dict[str, Any] | None
    """The checkpoint, generation settings and layers that the signals came from."""
    templates: dict[str, Any] | None
    asking: Asking = Asking()
    responses: PositiveInt = 1
    """How many to sample for each question. The first is judged, and the others may agree."""
    policy: Annotated[Policy | PaperPolicy, Field(discriminator="method")]

    @classmethod
    def read(cls, path: Path) -> Self:
        content = MONITOR.read_json(path)
        fields = {name: value for name, value in content.items() if name not in MONITOR.stamp()}
        if content["format_version"] == 1:  # It knew only the paper's monitor.
            for part in (fields.get("settings"), fields.get("policy")):
                if isinstance(part, dict):
                    part["method"] = "paper"
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise BlinkError(f"{path} is damaged. {first_problem(error)}.") from error

    def write(self, path: Path) -> None:
        MONITOR.write_json(path, self.model_dump())
