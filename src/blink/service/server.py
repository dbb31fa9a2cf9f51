"""Listening, and stopping."""

import asyncio
import os
import socket
from contextlib import suppress
from ipaddress import ip_address
from typing import TYPE_CHECKING

import uvicorn

from blink.errors import BlinkError
from blink.service.limits import KEY_VARIABLE, Limits

if TYPE_CHECKING:
    from blink.monitor.monitor import Monitor

_LAST_SECONDS = 5  # for the refusals to be sent, and for the model to end its step


def key_for(host: str) -> str:
    """The key that clients must send. Only on loopback may there be none."""
    key = os.environ.get(KEY_VARIABLE, "").strip()
    loopback = host == "localhost"
    with suppress(ValueError):
        loopback = ip_address(host).is_loopback
    if not (key or loopback):
        raise BlinkError(
            f"Other machines can reach {host!r}, so the service needs a key there. Put one in the "
            f"environment variable {KEY_VARIABLE}, or leave --host out."
        )
    return key


def reserve(host: str, port: int) -> socket.socket:
    """Bound but not listening, so that a port in use is told before the model loads."""
    place = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    place.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        place.bind((host, port))
    except (OSError, OverflowError) as error:
        place.close()
        raise BlinkError(f"Cannot listen on {host}, port {port}: {error}") from error
    return place


class Service(uvicorn.Server):
    """`run([socket])` serves until SIGINT or SIGTERM, or until `should_exit` is set."""

    def __init__(self, monitor: Monitor, limits: Limits, key: str, log_level: str = "info"):
        from blink.service.app import make_app  # brings in torch
        from blink.service.door import Door
        from blink.service.worker import Worker

        with monitor.tracer.model() as model:
            monitor.tracer.engine(model)  # A vLLM server that will not do is refused now.
        self.door = Door(Worker(monitor), limits, key)
        config = uvicorn.Config(
            make_app(self.door),
            log_level=log_level,
            ws="none",
            # Longer than clients keep theirs, so that none sends on a connection as it is closed.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=round(limits.stop_seconds) + _LAST_SECONDS,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        self.door.worker.thread.start()
        await super().startup(sockets)
        for host, port, *_ in (place.getsockname() for place in sockets or ()):
            print(f"Listening on http://{f'[{host}]' if ':' in host else host}:{port}", flush=True)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().call_later(self.door.limits.stop_seconds, self.door.close)
        await super().shutdown(sockets)
        self.door.close()
        await asyncio.to_thread(self.door.worker.stop, _LAST_SECONDS)
