"""The `grading` section of the configuration."""

from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field, PositiveInt, field_validator

from blink.settings import Settings

Rule = Literal["robust", "paper"]


class JudgeSettings(Settings):
    """An OpenAI-compatible endpoint. It is sent questions, references and responses as text."""

    url: str
    """Such as http://localhost:8000/v1. Nothing is sent anywhere else."""
    model: str = Field(min_length=1)
    """The name that the endpoint knows the model by."""
    key_variable: str = "BLINK_JUDGE_KEY"
    """The environment variable that holds the endpoint's key, if it has one."""
    temperature: float | None = Field(default=0, ge=0)
    """null leaves it to the endpoint, as some reasoning models demand."""
    concurrency: PositiveInt = 8
    """Requests in flight."""
    retries: int = Field(default=4, ge=0, le=20)
    """Further attempts after a lost connection or a busy server."""
    timeout: float = Field(default=300, gt=0)
    """Seconds to wait for one verdict."""

    @field_validator("url")
    @classmethod
    def _a_plain_address(cls, url: str) -> str:
        parts = urlsplit(url)
        extras = "@" in parts.netloc or parts.query or parts.fragment
        if parts.scheme not in ("http", "https") or not parts.hostname or extras:
            raise ValueError("must look like http://localhost:8000/v1, with no password or query")
        return url


class GradingSettings(Settings):
    """How a response is judged right or wrong."""

    rule: Rule = "robust"
    """Whose verdict the statistics use: blink's grader, or the paper's A.4. Both are stored."""

    overrides: Path | None = None
    """A CSV, TSV or JSON Lines file of verdicts that you overrule. See docs/grading.md."""

    judge: JudgeSettings | None = None
    """A language model that judges the responses in which the rule finds no answer."""
