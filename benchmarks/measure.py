"""Times contenders side by side, and prints one table."""

import ctypes
import gc
import re
import resource
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import torch


@dataclass
class Measured:
    seconds: float
    gigabytes: float
    """The peak above what was in use before."""
    result: object


def _status(field: str) -> float:
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def _reset_peak() -> float:
    gc.collect()
    if torch.cuda.is_available():
        torch.cuda.reset_peak_memory_stats()
        return torch.cuda.memory_allocated()
    if sys.platform != "linux":
        return float("nan")
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return _status("VmRSS")


def _peak() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
        return torch.cuda.max_memory_allocated()
    return _status("VmHWM") if sys.platform == "linux" else float("nan")


def measure(work) -> Measured:
    # On one thread, CPU time is the same figure, and other processes do not add to it.
    alone = torch.get_num_threads() == 1 and not torch.cuda.is_available()
    clock = time.process_time if alone else time.perf_counter
    before, start = _reset_peak(), clock()
    result = work()
    peak = _peak()
    return Measured(clock() - start, (peak - before) / 1e9, result)


def process_cost(command, **options) -> tuple[float, float]:
    """The CPU seconds of a command with all its children, and its wall seconds."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(command, check=True, **options)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return sum(after[:2]) - sum(before[:2]), time.perf_counter() - start


def race(title: str, contenders: dict, rounds: int = 1) -> dict[str, Measured]:
    """Each contender's best of `rounds`, taken in turn. One is named `blink`."""
    best: dict[str, Measured] = {}
    for _ in range(rounds):
        for name, work in contenders.items():
            if name == "paper" and name in best:  # Minutes long, so chance matters little.
                continue
            found = measure(work)
            best[name] = min(best.get(name, found), found, key=lambda run: run.seconds)
    print(f"\n{title}\n{'':<18}{'seconds':>9}{'÷ blink':>9}{'GB extra':>10}")
    for name, run in best.items():
        ratio = run.seconds / best["blink"].seconds
        print(f"{name:<18}{run.seconds:>9.2f}{ratio:>9.2f}{run.gigabytes:>10.2f}", flush=True)
    return best
