"""A running `vllm serve`, asked for several responses at once."""

import json
import shlex
from base64 import b64encode
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path, PurePosixPath
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from blink.errors import BlinkError
from blink.generation import uncertainty
from blink.generation.draft import Draft
from blink.generation.engines import turn
from blink.generation.engines.endpoint import Endpoint, Failed
from blink.generation.settings import TOP_LOGPROBS, GenerationSettings
from blink.models.chat import Chat

_CHAT = "/v1/chat/completions"
_TOKENS = "/inference/v1/generate"
_SWITCHED_OFF = {403, 404}
_MASKED = -9999.0  # What the server sends for −inf and for NaN.
_ROUNDING = 0.01
_POLL_SECONDS = 0.02  # how long a new draft may wait while others are in flight


class ServerEngine:
    """Uses the chat route, and the token route for a prompt that only ids can carry."""

    def __init__(self, chat: Chat, settings: GenerationSettings) -> None:
        self.chat, self.settings = chat, settings
        self._endpoint = Endpoint(settings.server)
        self._model = settings.server.model or chat.settings.checkpoint
        self._candidates = _candidates(settings)
        self._remedy = f"Serve this model with: {shlex.join(serve_command(chat, settings))}"
        # Parsed, a long response takes 100 MB, and many can reach the limit in the same step.
        self._parsing = Lock()
        self._check_model()
        self._check_logprobs()

    def run(self, drafts: Iterable[Draft | None]) -> Iterator[Draft]:
        """After a failure, the requests in flight still finish and are yielded."""
        source = iter(drafts)
        outcomes: SimpleQueue[Draft | Exception] = SimpleQueue()
        failures: list[Exception] = []
        running = 0

        def work(draft: Draft) -> None:
            try:
                self._finish(draft)
                outcomes.put(draft)
            except Exception as error:
                outcomes.put(error)

        def take() -> Draft | None:
            try:
                return next(source, None)
            except BlinkError as error:
                failures.append(error)
                return None

        while True:
            room = running < self.settings.server.concurrency and not failures
            if room and outcomes.empty() and (draft := take()):
                # Daemon threads, as a pool's would hold up Ctrl-C until the server had answered.
                Thread(target=work, args=(draft,), daemon=True).start()
                running += 1
            elif running:
                try:
                    outcome = outcomes.get(timeout=_POLL_SECONDS)
                except Empty:
                    continue
                running -= 1
                if isinstance(outcome, Draft):
                    yield outcome
                else:
                    failures.append(outcome)
            elif failures:
                raise failures[0]
            else:
                return

    def _finish(self, draft: Draft) -> None:
        # Text does not always encode back to the tokens that were sampled.
        in_turns = self.chat.settings.reasoning == "prompted" or bool(draft.prompt.again)
        by_ids = in_turns or draft.prompt.quotes_control_tokens
        try:
            self._turn(draft, by_ids=by_ids)
            while draft.next_turn():
                self._turn(draft, by_ids=by_ids)
        except Failed as error:
            if not (by_ids and error.status in _SWITCHED_OFF) or in_turns:
                raise BlinkError(f"Item {draft.name}: {error} {self._remedy}") from None
            draft.skipped = (
                "its text quotes a control token, which a server takes as text only when it is "
                "started with --enable-scale-out"
            )

    def _turn(self, draft: Draft, *, by_ids: bool) -> None:
        pictures = [_data_url(p.image) for p in draft.prompt.all_pictures(len(draft.token_ids))]
        sampling = turn.sampling(draft, self.settings)
        if by_ids:
            body = {
                "model": self._model,
                "token_ids": draft.prompt.compact(draft.token_ids),
                "content_parts": [{"type": "image_url", "url": url} for url in pictures],
                "sampling_params": sampling | {"logprobs": self._candidates, "detokenize": False},
                "return_token_ids": True,
            }
        else:
            body = self._chat_body(_with_pictures(draft.prompt.messages, pictures)) | sampling
        response = self._endpoint.ask(_TOKENS if by_ids else _CHAT, body)
        with self._parsing, self._understanding():
            self._accept(draft, response.json())

    def _accept(self, draft: Draft, reply: dict[str, Any]) -> None:
        (choice,) = reply["choices"]
        logprobs, top = self._logprobs(choice)
        tokens = choice["token_ids"]
        turn.accept(draft, reply["prompt_token_ids"], tokens, logprobs, top, self._remedy)
        message = choice.get("message") or {}
        draft.separate_reasoning = bool(
            message.get("reasoning") or message.get("reasoning_content")
        )

    def _chat_body(self, messages: list[dict[str, Any]]) -> dict[str, Any]:
        return {
            "model": self._model,
            "messages": messages,
            "logprobs": True,
            "top_logprobs": self._candidates,
            "return_token_ids": True,
            # As text, two tokens that each hold part of a character would look like one.
            "return_tokens_as_token_ids": True,
        } | ({"chat_template_kwargs": options} if (options := self.chat.template_options) else {})

    def _logprobs(self, choice: dict[str, Any]) -> tuple[list[float], NDArray[np.float64]]:
        """Of the sampled tokens (n,) and of the best (n, 20), provided that they are raw."""
        positions = choice["logprobs"]["content"]
        top = np.array(
            [
                uncertainty.best(
                    (each.get("token_id", each.get("token")), each["logprob"])
                    for each in position["top_logprobs"]
                )
                for position in positions
            ]
        ).reshape(len(choice["token_ids"]), TOP_LOGPROBS)
        if not (top > _MASKED).all() or (np.logaddexp.reduce(top, axis=1) > _ROUNDING).any():
            raise BlinkError(
                f"{self._endpoint.name} does not return the model's {TOP_LOGPROBS} best raw "
                f"log-probabilities, so its entropies would be wrong. {self._remedy}"
            )
        return [position["logprob"] for position in positions], top

    def _check_model(self) -> None:
        """What names can show. Other weights in a folder are for the `verify` rule to find."""
        response = self._endpoint.ask("/v1/models")
        with self._understanding():
            held = {card["id"]: card.get("root") for card in response.json()["data"]}
        checkpoint = self.chat.settings.checkpoint
        if self._model not in held:
            fault = f"serves {', '.join(held)}, and no {self._model} (see `server.model`)"
        elif _other_hub_model(held[self._model], checkpoint):
            fault = f"holds {held[self._model]}, not {checkpoint}"
        else:
            return
        raise BlinkError(f"{self._endpoint.name} {self._endpoint.quote(fault)}. {self._remedy}")

    def _check_logprobs(self) -> None:
        """With `top_k` 1, a server that reports what it samples from masks all but one token."""
        body = self._chat_body([{"role": "user", "content": [{"type": "text", "text": "Hello"}]}])
        try:
            response = self._endpoint.ask(
                _CHAT, body | {"max_tokens": 1, "temperature": 1.0, "top_k": 1}
            )
        except Failed as error:
            raise BlinkError(f"{error} {self._remedy}") from None
        with self._understanding():
            self._logprobs(response.json()["choices"][0])

    @contextmanager
    def _understanding(self) -> Iterator[None]:
        try:
            yield
        except ValueError, LookupError, TypeError, AttributeError:
            raise BlinkError(
                f"{self._endpoint.name} does not answer as vLLM 0.32 and later do, with token ids "
                f"and log-probabilities. {self._remedy}"
            ) from None


def serve_command(chat: Chat, settings: GenerationSettings) -> list[str]:
    """Starts a server that sees and reports what these settings need."""
    model = chat.settings
    options = {
        "--revision": model.revision,
        "--served-model-name": settings.server.model,
        "--dtype": model.dtype != "auto" and model.dtype,
        "--max-model-len": chat.context_length,
        "--mm-processor-kwargs": chat.size_limit and json.dumps(chat.size_limit),
        "--max-logprobs": _candidates(settings),
        "--logprobs-mode": "raw_logprobs",
    }
    words = [str(word) for pair in options.items() if pair[1] for word in pair]
    return ["vllm", "serve", model.checkpoint, *words, "--enable-scale-out"]


def _candidates(settings: GenerationSettings) -> int:
    """The server lists the sampled token first, at the cost of rank 20 if it ranks below that."""
    among_the_best = settings.temperature == 0 or 0 < settings.top_k <= TOP_LOGPROBS
    return TOP_LOGPROBS if among_the_best else TOP_LOGPROBS + 1


def _other_hub_model(root: str | None, checkpoint: str) -> bool:
    if not root or root.startswith(("/", ".")) or Path(checkpoint).is_dir():
        return False
    return PurePosixPath(root.lower()).name != PurePosixPath(checkpoint.lower()).name


def _data_url(image: Image) -> str:
    """PNG, so that the server decodes the very pixels that replay will see."""
    image.save(encoded := BytesIO(), "PNG", compress_level=1)
    return f"data:image/png;base64,{b64encode(encoded.getvalue()).decode()}"


def _with_pictures(messages: list[dict[str, Any]], urls: list[str]) -> list[dict[str, Any]]:
    parts = ({"type": "image_url", "image_url": {"url": url}} for url in urls)
    *system, user = messages
    content = [next(parts) if part["type"] == "image" else part for part in user["content"]]
    return [*system, user | {"content": content}]
