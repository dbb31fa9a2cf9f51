"""HTTP to a server: the key, bounded retries, and errors that are safe to print."""

import os
from time import sleep
from typing import Any

import httpx

from blink.errors import BlinkError
from blink.generation.settings import ServerSettings

_BUSY = {408, 429, 500, 502, 503, 504}
_CONNECT_SECONDS = 10
_LONGEST_PAUSE = 60
_LONGEST_QUOTE = 400


class Failed(BlinkError):
    """A request failed. `status` is that of a refusal that no retry would change."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Endpoint:
    def __init__(self, settings: ServerSettings) -> None:
        self.settings = settings
        self._key = os.environ.get(settings.key_variable, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise BlinkError(f"{settings.key_variable} holds a character that no key can have.")
        try:
            url = httpx.URL(str(settings.url).rstrip("/").removesuffix("/v1"))
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query:
            raise BlinkError(
                "`server.url` must look like http://localhost:8000/v1, with no password or query. "
                f"A key belongs in the environment variable {settings.key_variable}."
            )
        self.name = f"The server at {url}"
        self._client = httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
            timeout=httpx.Timeout(settings.timeout, connect=_CONNECT_SECONDS),
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=0),
            # The key goes to the configured address alone.
            follow_redirects=False,
            trust_env=url.host not in ("localhost", "127.0.0.1", "::1"),
        )

    def ask(self, path: str, body: dict[str, Any] | None = None) -> httpx.Response:
        """A successful response to a POST of `body`, or without one to a GET."""
        attempts = self.settings.retries + 1
        for attempt in range(1, attempts + 1):
            pause = 2 ** (attempt - 1)
            try:
                response = self._client.request("POST" if body else "GET", path, json=body)
            except httpx.RequestError as error:
                cause = self.quote(f"{type(error).__name__}: {error}")
            else:
                if response.is_success:
                    return response
                cause = self._explain(response)
                if response.status_code not in _BUSY:
                    raise Failed(f"{self.name} refused {path} ({cause}).", response.status_code)
                if (asked := response.headers.get("Retry-After", "")).isdecimal():
                    pause = int(asked)
            if attempt < attempts:
                sleep(min(pause, _LONGEST_PAUSE))
        raise Failed(f"{self.name} failed on attempt {attempts} of {attempts} ({cause}).")

    def quote(self, text: str) -> str:
        """Words of the server's, fit for a message: some servers repeat the key."""
        return (text.replace(self._key, "<key>") if self._key else text)[:_LONGEST_QUOTE]

    def _explain(self, response: httpx.Response) -> str:
        status = f"HTTP {response.status_code}"
        if response.status_code == 401:
            return f"{status}: set {self.settings.key_variable} to its key"
        if response.is_redirect:
            return f"{status}: redirects are not followed, so give its final address"
        try:
            return f"{status}: {self.quote(response.json()['error']['message'])}"
        except ValueError, LookupError, TypeError, AttributeError:
            return status
