"""`make bench`: blink beside its baselines, on random weights, on a GPU if there is one.

With no arguments it runs the headline race. `all` runs every row, and a row's name runs that one,
with settings such as `reader shape=narrow tokens=512 visual=4096 dtype=bfloat16`.
"""

import os
import platform
import sys
from ast import literal_eval
from contextlib import chdir, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import transformers

from benchmarks import attention, generation

BIG = "qwen3-vl-2b"
# A CPU takes most of a second for each token of a 2B model that is not batched.
TALKER = BIG if torch.cuda.is_available() else "smolvlm-256m"
ROWS = {
    "headline": (attention.reader, {"shape": BIG, "paper": True}),
    "reader": (attention.reader, {"shape": BIG, "tokens": 8192, "rounds": 1}),
    "job": (attention.job, {"shape": BIG}),
    "calibrate": (attention.calibrate, {"shape": BIG}),
    "blindfold": (attention.blindfolded, {"shape": TALKER}),
    "generation": (generation.generation, {"shape": TALKER}),
    "decoding": (generation.decoding, {"shape": TALKER}),
    "doctor": (generation.doctor, {"shape": TALKER}),
    "trace": (generation.trace, {"shape": TALKER}),
    "ask": (generation.trace, {"shape": TALKER, "reliance": False}),
    "memory": (attention.memory, {"shape": "qwen3-vl-8b"}),
    "memory-glm": (attention.memory, {"shape": "glm-4.6v-flash"}),
}


def main(row="headline", *settings):
    if row not in (*ROWS, "all"):
        raise SystemExit(f"{__doc__}\nThe rows are {', '.join(ROWS)}.")
    chosen = dict(setting.split("=") for setting in settings)
    for name, value in chosen.items():
        with suppress(ValueError, SyntaxError):
            chosen[name] = literal_eval(value)
    gpu = torch.cuda.is_available()
    if not gpu and os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") < 24e9:
        print("The paper's way needs 22 GB at full width, so the headline uses the narrow shape.")
        ROWS["headline"][1]["shape"] = "narrow"
    cpu = f"{platform.machine()}, {torch.get_num_threads()} threads"
    device = torch.cuda.get_device_name() if gpu else cpu
    print(f"{device}; torch {torch.__version__}; transformers {transformers.__version__}")
    for run, defaults in ROWS.values() if row == "all" else [ROWS[row]]:
        with TemporaryDirectory() as folder, chdir(folder):
            run(Path(folder), **defaults | chosen)


if __name__ == "__main__":
    main(*sys.argv[1:])
