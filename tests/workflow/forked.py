"""Runs Snakemake as a fork of a process that has imported it, which spares 1.5 s a run.

This imports nothing of blink's, since each run may take it from another checkout.
"""

import atexit
import multiprocessing
import os
import runpy
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["snakemake.cli", "pyarrow.parquet", "PIL.Image", "pydantic.main"])


def snakemake(arguments, environment):
    """Its exit status, and all that it printed."""
    from pytest import MonkeyPatch  # The forks import this file, and do not need it.

    with TemporaryDirectory() as scratch:
        log = Path(scratch, "log")
        process = _FORKS.Process(target=_become, args=(arguments, environment, log))
        with MonkeyPatch.context() as patch:  # The fork would import the main script again.
            patch.setitem(sys.modules, "__main__", ModuleType("__main__"))
            process.start()
        process.join()
        return process.exitcode, log.read_text()


def _become(arguments, environment, log):
    with log.open("w") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    os.environ.clear()
    os.environ.update(environment)
    assert "blink" not in sys.modules
    sys.path[:0] = environment["PYTHONPATH"].split(os.pathsep)
    sys.argv = ["snakemake", *map(str, arguments)]
    try:
        runpy.run_module("snakemake", run_name="__main__")
    finally:
        atexit._run_exitfuncs()
