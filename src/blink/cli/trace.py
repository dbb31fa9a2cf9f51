"""`blink trace`: where a model looked, for one question."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from blink.errors import BlinkError

if TYPE_CHECKING:
    from blink.trace import Trace

_SHOWN = {
    "Attention to the image (V), mean over the reasoning": "v_thinking_mean",
    "V at the start of the reasoning": "v_start",
    "V at its end": "v_end_think",
    "V at the answer": "v_ans_start",
    "Reliance on the image, nats a token": "reliance_mean",
    "Entropy, bits a token": "h_full",
}


def register(commands: Any) -> None:
    summary = "show where a model looks as it answers one question"
    parser = commands.add_parser("trace", help=summary, description=summary)
    parser.add_argument("model", help="a Hugging Face hub id, or a folder")
    parser.add_argument("images", type=Path, nargs="+", metavar="image")
    parser.add_argument("question")
    parser.add_argument("--choices", nargs="+", metavar="OPTION", help="the options, in order")
    parser.add_argument("--precision", type=int, help="the decimal places asked for")
    parser.add_argument("--response", metavar="TEXT", help="read this, and generate nothing")
    parser.add_argument("--exact", action="store_true", help="ask the question with no template")
    parser.add_argument("--page", type=Path, help="write the viewer for this trace here")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--layers", type=int, nargs="+", metavar="N", help="else calibrated")
    parser.add_argument("--max-tokens", type=int, metavar="N", help="the longest response")
    parser.add_argument("--max-image-tokens", type=int, metavar="N", help="scales pictures down")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="any other key of `models.<name>` or `generation`, such as reasoning=prompted",
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from blink.cli import show
    from blink.data.question import Question

    # A wrong path or question is told now, and not after the model has loaded.
    Question.of(arguments.images, arguments.question, arguments.choices, arguments.precision)
    settings = _settings(arguments)
    from blink.tracer import Tracer

    trace = Tracer(arguments.model, **settings).trace(
        arguments.images,
        choices=arguments.choices,
        response=arguments.response,
        precision=arguments.precision,
        **{"prompt" if arguments.exact else "question": arguments.question},
    )
    if arguments.json:
        said = {"response": trace.text, "answer": trace.answer, "layers": trace.layers}
        print(json.dumps(said | {"signals": trace.signals}))
    else:
        show(trace.text, _facts(trace))
    if arguments.page:
        trace.save(arguments.page)


def _settings(arguments: argparse.Namespace) -> dict[str, Any]:
    import yaml

    names = ("layers", "max_tokens", "max_image_tokens")
    settings = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    for pair in arguments.set:
        name, _, value = pair.partition("=")
        try:
            settings[name] = yaml.safe_load(value)
        except yaml.YAMLError as error:
            raise BlinkError(f"--set {name}: {value!r} is not a YAML value. Quote it.") from error
    return settings


def _facts(trace: Trace) -> dict[str, str]:
    signals = trace.signals
    facts = {"Answer": trace.answer or "none found", "Layers": str(trace.layers)}
    known = {label: signals[name] for label, name in _SHOWN.items() if signals[name] is not None}
    return facts | {label: f"{value:.3g}" for label, value in known.items()}
