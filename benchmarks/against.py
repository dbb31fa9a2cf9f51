"""The rows of `make bench` in this checkout and in another, such as the last release.

python -m benchmarks.against OTHER_CHECKOUT ["ROW SETTINGS"…]

Each runs blink alone, once, on one thread, with its own checkout's benchmark code.
"""

import os
import subprocess
import sys
from pathlib import Path

ROWS = [
    "reader tokens=2048",
    "reader",
    "reader tokens=256 visual=64",
    "reader shape=narrow tokens=512 visual=4096",
    "reader shape=smolvlm-256m tokens=4096 visual=320",
    "reader shape=qwen2.5-vl-3b tokens=1024 visual=144",
    "reader shape=glm-4.6v-flash tokens=512 visual=64 dtype=bfloat16",
    "calibrate",
    "calibrate shape=smolvlm-256m visual=1088",
    "job",
    "job shape=smolvlm-256m lengths=60,900,250,1800",
    "generation",
    "generation shape=narrow items=8 tokens=64 visual=300",
    "ask",
    "ask shape=narrow tokens=512 visual=1024",
]
BLINK_ALONE = """
import sys, time
from benchmarks import measure

def race(title, contenders, rounds=1):
    began = time.process_time()
    gigabytes = measure.measure(contenders["blink"]).gigabytes
    print(time.process_time() - began, gigabytes)
    sys.exit()

measure.race = race
from benchmarks.__main__ import main
main(*sys.argv[1:])
"""


def cost(checkout, row):
    """CPU seconds, and gigabytes above what was in use before."""
    settings = {"PYTHONPATH": f"{checkout / 'src'}{os.pathsep}{checkout}", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-c", BLINK_ALONE, *row.split()]
    output = subprocess.check_output(command, cwd=checkout, env=os.environ | settings, text=True)
    return tuple(map(float, output.split()[-2:]))


def main(other, *rows):
    print(f"{'':<66}{'this':>16}{'the other':>20}")
    for row in rows or ROWS:
        ours, theirs = cost(Path(__file__).parents[1], row), cost(Path(other).absolute(), row)
        both = "".join("{:>6.1f} CPU-s{:>5.1f} GB".format(*side) for side in (ours, theirs))
        print(f"{row:<66}{both}{ours[0] / theirs[0]:>6.2f}×", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
