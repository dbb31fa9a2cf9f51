"""Starts a run's jobs as forks of one process that has imported the libraries, and none of blink.

Importing is otherwise most of what a job costs: half a second for pyarrow, and six for torch.
`launch.py` is the other end. This file runs by its path, and needs the standard library alone.
"""

import atexit
import gc
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
import threading
import traceback
import warnings
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NoReturn

ADDRESS = "BLINK_JOB_SERVER"
"""The variable that tells a job where to ask."""
DECLINED = 255
"""In place of an exit status: the job is to run in its own process."""

_LIBRARIES = ["numpy", "PIL.Image", "pyarrow.parquet", "pandas", "polars", "pydantic.type_adapter"]
_MODEL_LIBRARIES = [
    *("accelerate", "transformers.modeling_utils", "transformers.generation.utils"),
    *("transformers.models.auto.modeling_auto", "transformers.models.auto.processing_auto"),
]
_MODEL_STAGES = tuple(
    f"blink.workflow.stages.{name}:" for name in ("generate", "replays", "verify")
)


def start(*, models: bool, libraries: tuple[str, ...] = ()) -> str:
    """Start a server that ends with this process, and return its address.

    Without `models` it declines model jobs, as it must where they use a GPU: CUDA cannot be forked.
    """
    folder = TemporaryDirectory(prefix="blink-")  # No other user can enter it.
    address = str(Path(folder.name, "jobs"))
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        arguments = json.dumps([listener.fileno(), models, libraries])
        server = subprocess.Popen(
            [sys.executable, "-P", __file__, arguments],
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        )
    atexit.register(folder.cleanup)
    atexit.register(server.communicate)
    return address


def _serve(descriptor: int, models: bool, libraries: list[str]) -> None:
    from select import select

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The jobs are told, and Snakemake ends the run.
    # The allocators of Arrow and polars start threads as they are imported, and are safe to fork.
    warnings.filterwarnings("ignore", "This process .* is multi-threaded", DeprecationWarning)
    gc.disable()
    listener, children = socket.socket(fileno=descriptor), []
    _import(libraries)
    # Standard input closes when the process that started this one ends, however it does.
    while sys.stdin not in select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as client, client.makefile("rb") as lines:
            streams = socket.recv_fds(client, 1, 2)[1]
            if job := json.loads(lines.readline() or "null"):
                needs_model = job["function"].startswith(_MODEL_STAGES)
                if needs_model and not models:
                    client.send(bytes([DECLINED]))
                else:
                    _import(_LIBRARIES + _MODEL_LIBRARIES * needs_model)
                    if not (child := os.fork()):
                        listener.close()
                        _run(job, client, streams)
                    children.append(child)
            for stream in streams:
                os.close(stream)
        children = [child for child in children if not os.waitpid(child, os.WNOHANG)[0]]
    for child in children:
        os.waitpid(child, 0)


def _import(names: list[str]) -> None:
    for name in names:
        import_module(name)
    gc.freeze()


def _run(job: dict[str, Any], client: socket.socket, streams: list[int]) -> NoReturn:
    """Become the job: take its output streams, folder, environment and share of the cores."""
    status = 1
    try:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=_end_with, args=[client], daemon=True).start()
        for number, stream in enumerate(streams, start=1):
            os.dup2(stream, number)
        os.chdir(job["folder"])
        os.environ.clear()
        os.environ.update(job["environment"])
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(int(os.environ.get("OMP_NUM_THREADS", "1")))
        sys.argv = job["arguments"]
        gc.enable()
        runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as stop:
        status = 0 if stop.code in (0, None) else 1
    except BaseException:
        traceback.print_exc()
    try:
        sys.stdout.flush()
        client.send(bytes([status]))
    finally:
        os._exit(status)


def _end_with(client: socket.socket) -> None:
    """Snakemake stops a job by ending the process that it started, which is the client."""
    client.recv(1)
    os._exit(1)


if __name__ == "__main__":
    _serve(*json.loads(sys.argv[1]))
    os._exit(0)  # Taking torch apart again would take a second.
