"""A rule's one call to a Python function, as a file that the rule takes as input.

The file is newer than the rule's outputs exactly when the call has no receipt that holds. That
makes Snakemake run the job, whatever its own records say.
"""

import json
import os
import shlex
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from blink import __version__
from blink.files import digest
from blink.results.receipts import Receipt
from blink.workflow.code import code_digest

Values = Callable[[Any], Any]
"""From a job's wildcards."""

DIGESTS = Path(".snakemake/blink/digests.json")
_CALLS = Path(".snakemake/blink/calls")
_LAUNCH = str(Path(__file__).with_name("launch.py"))


@dataclass(frozen=True)
class Calls:
    python: str
    receipts: Path

    def call(
        self, function: str, arguments: Values, reruns_on: Values | None = None, code: bool = True
    ) -> Callable[[Any], str]:
        """An input function, for the call `function(**arguments)`. `function` is `module:name`.

        The job runs again when `reruns_on` changes, which is `arguments` by default, and with
        `code` when the function's code does.
        """

        def call_file(wildcards: Any) -> str:
            given = to_jsonable_python(arguments(wildcards))
            watched = to_jsonable_python(reruns_on(wildcards)) if reruns_on else given
            version = [__version__, code and code_digest(function.partition(":")[0])]
            name = digest([str(self.receipts), function, dict(wildcards.items()), watched, version])
            receipt = self.receipts / f"{name}.json"
            call = {"function": function, "arguments": given, "receipt": str(receipt)}
            # In a folder of its own, since Snakemake lists each folder only once.
            _write(path := _CALLS / name / "call.json", call, Receipt.read(receipt))
            return str(path)

        return call_file

    def command(self, wildcards: Any, input: Any, output: Any) -> str:
        """The shell command that makes a rule's `call`, and then writes its receipt."""
        call = input.get("call")
        read = [file for file in input if file != call]
        return shlex.join([self.python, "-P", _LAUNCH, str(call), *read, "--", *output])


def _write(path: Path, call: dict[str, Any], receipt: Receipt | None) -> None:
    due = receipt is None or not receipt.holds()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(uuid.uuid4().hex)
    # Snakemake overlooks a newer input whose content it has seen before.
    scratch.write_text(json.dumps(call | {"due": due and scratch.name}))
    if not due:
        os.utime(scratch, (1, 1))
    scratch.replace(path)
