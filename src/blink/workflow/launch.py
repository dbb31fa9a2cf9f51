"""Starts a job with any Python: `python -P launch.py CALL INPUT… -- OUTPUT…`.

It makes the blink that holds this file importable, and nothing that is installed beside it. A
job in a conda environment thus runs the workflow's code with its own libraries only.
"""

import gc
import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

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
