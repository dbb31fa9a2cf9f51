"""`blink ask`: put a question to a monitored model."""

import argparse
import json
from pathlib import Path
from typing import Any


def register(commands: Any) -> None:
    summary = "answer a question about a picture, and say whether to trust the answer"
    parser = commands.add_parser("ask", help=summary, description=summary)
    parser.add_argument("monitor", type=Path, help="a file from results/STUDY/monitors")
    parser.add_argument("images", type=Path, nargs="+", metavar="image")
    parser.add_argument("question")
    parser.add_argument("--choices", nargs="+", metavar="OPTION", help="the options, in order")
    parser.add_argument("--precision", type=int, help="the decimal places asked for")
    parser.add_argument("--page", type=Path, help="write the trace viewer for this answer here")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--checkpoint", help="where the monitor's checkpoint is now")
    parser.add_argument("--device", choices=["auto", "cuda", "cpu"])
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from blink.data.pictures import load_picture
    from blink.errors import BlinkError
    from blink.monitor.monitor import Monitor

    where = {name: value for name in ("checkpoint", "device") if (value := vars(arguments)[name])}
    monitor = Monitor.load(arguments.monitor, **where)
    for image in arguments.images:
        load_picture(image)  # A wrong path is told now, and not after the model has loaded.
    result = monitor.ask(
        arguments.images, arguments.question, arguments.choices, arguments.precision
    )
    reading = result.reading
    facts = {
        "Answer": result.answer or "none found",
        "Probability right": "unknown"
        if result.probability is None
        else f"{result.probability:.2f}",
        "Decision": "accept" if result.accept else "defer",
        "Why": result.reason,
    }
    if arguments.json:
        fields = {
            name: getattr(result, name) for name in ("answer", "probability", "accept", "reason")
        }
        print(json.dumps(fields | {"response": reading.text}))
    else:
        lines = [reading.text, "", *(f"{name}: {value}" for name, value in facts.items())]
        # A model's words must not steer the terminal.
        print(
            "".join(c for c in "\n".join(lines) if c.isprintable() or (c.isspace() and c != "\r"))
        )
    if arguments.page:
        from blink.signals.item import stored_trace

        if reading.generation["skipped"]:
            raise BlinkError(f"There is no trace to show: {reading.generation['skipped']}.")
        asked = {name: vars(arguments)[name] for name in ("question", "choices", "precision")}
        shown = {"sources": reading.pictures, "model": monitor.record.model, "id": "", **asked}
        stored_trace(reading.generation, reading.attention, **shown).save(arguments.page, facts)
