"""The `generation` section. The sampling defaults are the paper's Table 2."""

from typing import Any, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from blink.errors import BlinkError
from blink.models.settings import LONGEST_CONTEXT, ModelSettings
from blink.settings import Settings

TOP_LOGPROBS = 20


class ServerSettings(Settings):
    url: str | None = None
    """Where `vllm serve` listens, such as http://localhost:8000/v1."""
    model: str | None = None
    """The name that the server knows the model by. Left out, the checkpoint's."""
    key_variable: str = "VLLM_API_KEY"
    """The environment variable that holds the server's key, if it has one."""
    concurrency: PositiveInt = 32
    """Requests in flight."""
    retries: int = Field(default=4, ge=0, le=20)
    """Further attempts after a lost connection or a busy server."""
    timeout: float = Field(default=3600, gt=0)
    """Seconds to wait for one response."""


class GenerationSettings(Settings):
    engine: Literal["auto", "vllm", "server", "transformers"] = "auto"
    """`auto` is vllm where vLLM and a GPU are present, and transformers elsewhere."""
    max_tokens: int = Field(default=8192, ge=1, le=LONGEST_CONTEXT)
    """The longest response, forced tokens included."""
    temperature: float = Field(default=0.7, ge=0)
    """0 always takes the likeliest token."""
    top_p: float = Field(default=0.8, gt=0, le=1)
    top_k: int = Field(default=20, ge=0)
    """0 keeps every token."""
    top_logprobs: Literal[20] = 20
    """The k of Eq. 1. Entropies are comparable only at one k, so it is fixed."""
    seed: int = 42
    """Each item's own seed comes from this and its id."""
    responses: int = Field(default=1, ge=1, le=1024)
    """Responses to sample for each item of a study. Raising it keeps the stored ones."""
    system_prompt: str | None = None
    batch_size: PositiveInt = 32
    """transformers: responses sampled at once. It shrinks by itself when memory runs out."""
    gpu_memory_utilization: float = Field(default=0.95, gt=0, le=1)
    """vllm: the share of each GPU's memory that it takes."""
    server: ServerSettings = ServerSettings()

    @model_validator(mode="after")
    def _server_has_a_url(self) -> Self:
        if self.engine == "server" and not self.server.url:
            raise ValueError("`engine: server` needs `server: {url: ...}`")
        return self

    def check_engine_for(self, model: ModelSettings) -> None:
        if model.boost and self.engine in ("vllm", "server"):
            raise BlinkError(
                f"{model.checkpoint} has a `boost`, which changes attention itself and so runs "
                "only on transformers. Set `engine: transformers`, for its baseline too."
            )

    def sampling(self) -> dict[str, Any]:
        """The settings that decide a response, as against how fast it comes."""
        return self.model_dump(
            exclude={"responses", "batch_size", "gpu_memory_utilization", "server"}
        )
