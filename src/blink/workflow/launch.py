"""Starts a job with any Python: `python -P launch.py CALL INPUT… -- OUTPUT…`.

It makes the blink that holds this file importable, and nothing that is installed beside it. A
job in a conda environment thus runs the workflow's code with its own libraries only.
"""

import gc
import json
import os
import socket
import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path


def hand_over(address: str) -> None:
    """Have `forks.py` run this job, and exit as it does. Returns if it declines."""
    job = {
        "function": json.loads(Path(sys.argv[1]).read_bytes())["function"],
        "arguments": sys.argv,
        "folder": str(Path.cwd()),
        "environment": dict(os.environ),
    }
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        socket.send_fds(server, [b"!"], [1, 2])
        server.sendall(json.dumps(job).encode() + b"\n")
        if not (status := server.recv(1)):
            sys.exit("blink: this job was killed, perhaps because memory ran out.")
    if status != b"\xff":
        sys.exit(status[0])


if __name__ == "__main__" and (address := os.environ.pop("BLINK_JOB_SERVER", None)):
    try:
        hand_over(address)
    except KeyboardInterrupt:
        sys.exit(130)

# At the top level, because the workers that vLLM spawns import this file and then blink.
spec = spec_from_file_location("blink", Path(__file__).parents[1] / "__init__.py")
assert spec and spec.loader
sys.modules["blink"] = module_from_spec(spec)
spec.loader.exec_module(sys.modules["blink"])

if __name__ == "__main__":
    # Importing torch makes a million objects. Sweeping them, then and at exit, takes a second.
    gc.set_threshold(100_000)
    from blink.workflow.run import main

    status = main(*sys.argv[1:])
    gc.freeze()
    sys.exit(status)
