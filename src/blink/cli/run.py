"""`blink run`: the workflow, from wherever blink is installed."""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

from blink.errors import BlinkError
from blink.shipped import ROOT


def register(commands: Any) -> None:
    summary = "run a study, into results/ and reports/ in this folder"
    parser = commands.add_parser("run", help=summary, description=summary)
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="the study's configuration, or `demo`"
    )
    parser.add_argument(
        "options",
        nargs=argparse.REMAINDER,
        metavar="…",
        help="targets and options for Snakemake, such as --cores 4 or --dry-run",
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    file = arguments.file
    if file == Path("demo") and not file.is_file():
        file = ROOT / "config" / "demo.yaml"
    if not file.is_file():
        raise BlinkError(f"There is no configuration file {file}.")
    command = [
        *(sys.executable, "-m", "snakemake", "--cores", "all"),
        *("--configfile", str(file.absolute())),
        *("--workflow-profile", str(ROOT / "profiles" / "default")),
        *("--snakefile", str(ROOT / "workflow" / "Snakefile")),
    ]
    # In place of this process, so that Ctrl-C and a scheduler's signals reach Snakemake.
    os.execv(sys.executable, [*command, *arguments.options])
