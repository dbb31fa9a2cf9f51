"""Runs one job: the call that a rule made, and then its receipt."""

import json
import os
import sys
from inspect import signature
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, get_type_hints

from pydantic import TypeAdapter

from blink.digests import load_digests
from blink.errors import BlinkError
from blink.results.receipts import Receipt, fingerprints
from blink.workflow.calls import DIGESTS


def main(call_file: str, *files: str) -> int:
    """`files` are the job's inputs, `--`, and its outputs."""
    # Snakemake holds the other numerical libraries to the job's threads, but not polars.
    os.environ["POLARS_MAX_THREADS"] = os.environ.get("OMP_NUM_THREADS", "1")
    call = json.loads(Path(call_file).read_bytes())
    inputs, outputs = files[: files.index("--")], files[files.index("--") + 1 :]
    load_digests(DIGESTS)
    try:
        read = fingerprints(inputs)
        # A function returns the files that it wrote and that its rule cannot name beforehand.
        further = _invoke(call["function"], call["arguments"]) or []
        inside = [path for output in outputs for path in Path(output).rglob("[!.]*")]
        Receipt(read, fingerprints([*outputs, *inside, *further])).write(Path(call["receipt"]))
    except (BlinkError, OSError) as error:
        print(f"\nblink: {error}\n", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _invoke(name: str, given: dict[str, Any]) -> Any:
    """Each argument is turned from JSON into the type that the function declares."""
    function = resolve_name(name)
    hints = get_type_hints(function)
    arguments = signature(function).bind(**given).arguments
    return function(**{n: TypeAdapter(hints[n]).validate_python(v) for n, v in arguments.items()})
