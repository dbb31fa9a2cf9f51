"""`blink doctor`: whether a model works on this machine, before any time is spent on it."""

import argparse
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from blink.errors import BlinkError

if TYPE_CHECKING:
    from blink.conditions import Condition

_MODEL_KEYS = ("device", "dtype", "reasoning", "max_image_tokens")


def register(commands: Any) -> None:
    summary = "load a model, generate briefly, and verify what blink reads from it"
    parser = commands.add_parser("doctor", help=summary, description=summary)
    parser.add_argument("model", help="a hub id, a folder, or a name under `models`")
    parser.add_argument("--config", type=Path, metavar="FILE", help="take this study's settings")
    parser.add_argument("--engine", help="auto, transformers, vllm or server")
    parser.add_argument("--device", help="auto, cuda, mps or cpu")
    parser.add_argument("--dtype", help="auto, float32, bfloat16 or float16")
    parser.add_argument("--reasoning", help="native or prompted")
    parser.add_argument("--max-image-tokens", type=int, metavar="N", help="scales pictures down")
    parser.add_argument("--tokens", type=int, default=64, help="the longest response (64)")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    condition = _condition(arguments)
    from blink.doctor import examine

    began = time.perf_counter()
    try:
        for step in examine(condition):
            print(f"{step.name:<11}{time.perf_counter() - began:>5.0f} s  {step.found}", flush=True)
    except BlinkError:
        print("FAIL", flush=True)
        raise
    print("PASS")


def _condition(arguments: argparse.Namespace) -> Condition:
    import yaml

    from blink.config import load
    from blink.settings import merge
    from blink.shipped import ROOT

    shipped = yaml.safe_load((ROOT / "config" / "config.yaml").read_bytes())
    try:
        own = yaml.safe_load(arguments.config.read_bytes()) if arguments.config else {}
    except yaml.YAMLError as error:
        raise BlinkError(f"{arguments.config} is not YAML: {error}") from error
    if not isinstance(own, dict):
        raise BlinkError(f"{arguments.config} is not a configuration: it has no sections.")
    is_named = arguments.model in load(own, shipped).models
    entry = {"extends" if is_named else "checkpoint": arguments.model}
    entry |= {key: value for key in _MODEL_KEYS if (value := getattr(arguments, key))}
    entry["generation"] = {"max_tokens": arguments.tokens}
    if arguments.engine:
        entry["generation"]["engine"] = arguments.engine
    return load(merge(own, {"models": {"tried": entry}}), shipped).condition("tried")
