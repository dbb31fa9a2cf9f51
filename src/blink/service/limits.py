"""What the service will take on, and how it says no."""

from pydantic import Field, PositiveInt

from blink.settings import Settings

KEY_VARIABLE = "BLINK_API_KEY"


class Limits(Settings):
    max_requests: PositiveInt = 64
    """Requests that may be arriving, waiting or under way at once."""
    max_megabytes: float = Field(default=20, gt=0)
    """Of a request's body."""
    max_megapixels: float = Field(default=25, gt=0)
    """Of a request's pictures together."""
    upload_seconds: float = Field(default=30, gt=0)
    """For a request's body to arrive."""
    reply_seconds: float = Field(default=600, gt=0)
    """From then to the end of its reply."""
    stop_seconds: float = Field(default=20, ge=0)
    """For replies under way to end, once the service is told to stop."""


class Refusal(Exception):
    """An answer other than 200. The client sees the message."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    def body(self) -> dict[str, object]:
        """As OpenAI and vLLM word an error."""
        kind = "invalid_request_error" if self.status < 500 else "server_error"
        return {"error": {"message": str(self), "type": kind, "param": None, "code": self.status}}
