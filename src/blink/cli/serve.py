"""`blink serve`: a monitored model behind an OpenAI-compatible endpoint."""

import argparse
import signal
from typing import Any

from blink.cli.ask import add_monitor, overrides

_LIMITS = {
    "max_requests": "requests waiting or under way at once (64)",
    "max_megabytes": "of a request's body (20)",
    "max_megapixels": "of a request's pictures together (25)",
    "upload_seconds": "for a request to arrive (30)",
    "reply_seconds": "for its reply to end (600)",
    "stop_seconds": "for replies to end when the service is stopped (20)",
}


def register(commands: Any) -> None:
    summary = "serve a model over HTTP, with the monitor's decision in each reply"
    parser = commands.add_parser("serve", help=summary, description=summary)
    add_monitor(parser)
    parser.add_argument(
        "--host", default="127.0.0.1", help="any but loopback needs a key in BLINK_API_KEY"
    )
    parser.add_argument("--port", type=int, default=8080, help="(8080)")
    parser.add_argument(
        "--batch-size", type=int, metavar="N", help="responses sampled at once (32)"
    )
    parser.add_argument("--vllm", metavar="URL", help="have this running vLLM server sample them")
    parser.add_argument("--vllm-model", metavar="NAME", help="that server's name for the model")
    limits = parser.add_argument_group("limits")
    for name, meaning in _LIMITS.items():
        limits.add_argument(f"--{name.replace('_', '-')}", type=float, metavar="N", help=meaning)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from blink.service.limits import Limits
    from blink.service.server import Service, key_for, reserve
    from blink.settings import divide

    key = key_for(arguments.host)
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    (limits,) = divide({name: given[name] for name in _LIMITS if name in given}, Limits)
    where = overrides(arguments)
    if "batch_size" in given:
        where["batch_size"] = arguments.batch_size
    if arguments.vllm:
        where["server"] = {
            "url": arguments.vllm,
            "model": arguments.vllm_model,
            "concurrency": given.get("batch_size", limits.max_requests),
            "timeout": limits.reply_seconds,
            "retries": 0,  # Clients do that.
        }
    from blink.monitor.monitor import Monitor

    with reserve(arguments.host, arguments.port) as place:
        monitor = Monitor.load(arguments.monitor, **where)
        print(monitor.record.policy.summary, flush=True)
        service = Service(monitor, limits, key)
        # uvicorn ends by passing the signal on to the handler that it found.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, service.handle_exit)
        service.run([place])
