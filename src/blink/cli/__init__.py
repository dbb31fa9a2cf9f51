"""The `blink` command. Each module here adds one subcommand, and imports its work lazily."""

import argparse
import io
import os
import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from pkgutil import iter_modules

from blink import __version__
from blink.errors import BlinkError


def show(response: str, facts: Mapping[str, str]) -> None:
    """Print a model's words, which must not steer the terminal, and some facts under them."""
    text = "\n".join([response, "", *(f"{name}: {value}" for name, value in facts.items())])
    print("".join(c for c in text if c.isprintable() or c in "\n\t"))


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="blink", description="Measure whether a vision-language model keeps looking."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in iter_modules(__path__):
        import_module(f"{__name__}.{module.name}").register(commands)
    arguments = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A console may lack users' characters.
    try:
        arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # `| head` has read enough. Python would flush again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (BlinkError, OSError) as error:
        print(f"blink: {error}", file=sys.stderr)
        return 1
    return 0
