"""Makes jobs fail. Python loads this when it is on PYTHONPATH.

BLINK_TEST_FAULT is `early`, `late` or `announce`, a space, and a rule's function. That rule's
jobs fail before their work, fail after it, or make the file `announced` as they start.
"""

import os
import sys

if "BLINK_TEST_FAULT" in os.environ and sys.argv[0].endswith("launch.py"):
    import atexit
    import json
    from pathlib import Path

    fault, _, function = os.environ["BLINK_TEST_FAULT"].partition(" ")
    if json.loads(Path(sys.argv[1]).read_bytes())["function"] == function:
        if fault == "early":
            os._exit(1)
        elif fault == "late":
            atexit.register(os._exit, 1)
        else:
            Path("announced").touch()
