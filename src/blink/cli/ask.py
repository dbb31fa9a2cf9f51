"""`blink ask`: put a question to a monitored model."""

import argparse
import json
from pathlib import Path
from typing import Any

_WHERE = ("checkpoint", "device", "signals", "family")


def register(commands: Any) -> None:
    summary = "answer a question about a picture, and say whether to trust the answer"
    parser = commands.add_parser("ask", help=summary, description=summary)
    add_monitor(parser)
    parser.add_argument("images", type=Path, nargs="+", metavar="image")
    parser.add_argument("question")
    parser.add_argument("--choices", nargs="+", metavar="OPTION", help="the options, in order")
    parser.add_argument("--precision", type=int, help="the decimal places asked for")
    parser.add_argument("--page", type=Path, help="write the trace viewer for this answer here")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.set_defaults(run=run)


def add_monitor(parser: argparse.ArgumentParser) -> None:
    """A saved monitor, and where and how to run its model."""
    parser.add_argument("monitor", type=Path, help="a file from results/STUDY/monitors")
    parser.add_argument("--checkpoint", help="where the monitor's checkpoint is now")
    parser.add_argument("--device", choices=["auto", "cuda", "mps", "cpu"])
    parser.add_argument(
        "--signals", action="append", metavar="FILE", help="defines your signals that it reads"
    )
    parser.add_argument("--family", metavar="FILE", help="the study's `family`, if that is a file")


def overrides(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name in _WHERE if (value := getattr(arguments, name))}


def run(arguments: argparse.Namespace) -> None:
    from blink.cli import show
    from blink.errors import BlinkError
    from blink.monitor.monitor import Monitor

    result = Monitor.load(arguments.monitor, **overrides(arguments)).ask(
        arguments.images, arguments.question, arguments.choices, arguments.precision
    )
    reading, probability = result.reading, result.probability
    facts = {
        "Answer": result.answer or "none found",
        "Probability right": "unknown" if probability is None else f"{probability:.2f}",
        "Decision": "accept" if result.accept else "defer",
        "Why": result.reason,
    }
    if arguments.json:
        print(json.dumps(result.brief() | {"response": reading.response}))
    else:
        show(reading.response, facts)
    if arguments.page:
        if reading.trace is None:
            raise BlinkError(f"There is no trace to show: {reading.signals['skipped']}.")
        reading.trace.save(arguments.page, facts)
