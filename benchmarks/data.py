"""`python -m benchmarks.data`: what it costs to get 20 of 5,000 items as far as the model.

Each file is run through the workflow up to its stored prompts, from nothing.
"""

import base64
import csv
import json
import os
import subprocess
import sys
import time
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

ROWS = 5000
SNAKEFILE = Path(__file__).parents[1] / "Snakefile"


def pictures():
    """JPEGs of 150 kB. Bytes after a picture's end make each one a file of its own."""
    noise = np.random.default_rng(0).integers(0, 256, (135, 180, 3), np.uint8)
    Image.fromarray(noise).resize((1024, 768)).save(out := BytesIO(), "JPEG", quality=50)
    return (out.getvalue().ljust(150_000) + str(n).encode() for n in range(ROWS))


def write_files(folder):
    with (folder / "base64.tsv").open("w", newline="") as table:
        writer = csv.writer(table, delimiter="\t", quoting=csv.QUOTE_ALL)
        writer.writerow(["index", "question", "answer", "image"])
        for n, data in enumerate(pictures()):
            (folder / f"{n}.jpg").write_bytes(data)
            table.write(f'"{n}"\t"How many?"\t"3"\t"{base64.b64encode(data).decode()}"\r\n')
    rows = [{"image": f"{n}.jpg", "question": "How many?", "answer": "3"} for n in range(ROWS)]
    named = [{"id": n, **row} for n, row in enumerate(rows)]
    for name, content in {"with-ids.jsonl": named, "without-ids.jsonl": rows}.items():
        (folder / name).write_text("".join(json.dumps(row) + "\n" for row in content))
    return [folder / name for name in ("with-ids.jsonl", "without-ids.jsonl", "base64.tsv")]


def measure(path):
    work = path.with_suffix("")
    work.mkdir()
    study = {"name": "s", "datasets": ["d"], "calibration": "find_label"}
    config = {"study": study, "datasets": {"d": {"path": str(path), "samples": 20}}}
    (work / "s.json").write_text(json.dumps(config))
    command = [sys.executable, "-m", "snakemake", "results/s/datasets/d/prompts.parquet"]
    command += ["-s", SNAKEFILE, "-c1", "--configfile", "s.json", "--quiet", "all"]
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, cwd=work).pid, 0)
    assert status == 0
    seconds, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    print(f"{path.name:<20}{cpu:>6.1f} CPU s{seconds:>6.1f} s{usage.ru_maxrss / 1024:>6.0f} MB")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        for file in write_files(Path(scratch)):
            measure(file)
