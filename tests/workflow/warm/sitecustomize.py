"""Hands a job's process over to `server.py`. Python loads this when it is on PYTHONPATH.

BLINK_TEST_FAULT is `early`, `late` or `announce`, a space, and a rule's function. That rule's
jobs fail before their work, fail after it, or make the file `announced` as they start.
"""

import os
import sys

if sys.argv[0].endswith("launch.py"):
    import json
    import socket
    from pathlib import Path

    fault, _, function = os.environ.get("BLINK_TEST_FAULT", "").partition(" ")
    if json.loads(Path(sys.argv[1]).read_bytes())["function"] != function:
        fault = ""
    if fault == "early":
        os._exit(1)
    if fault == "announce":
        Path("announced").touch()

    server = socket.socket(socket.AF_UNIX)
    server.connect(os.environ["BLINK_TEST_SERVER"])
    socket.send_fds(server, [b"!"], [1, 2])
    server.sendall(json.dumps([sys.argv, os.getcwd(), dict(os.environ)]).encode() + b"\n")  # noqa: PTH109
    os._exit(ord(server.recv(1) or b"\x01") or fault == "late")
