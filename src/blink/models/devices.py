"""Which device a model runs on, and keeping other jobs off it."""

import os
import re
import resource
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from blink.errors import BlinkError
from blink.models.settings import ModelSettings


def usable_gpus(settings: ModelSettings) -> int:
    """`device_count` alone also counts a card that the driver or this PyTorch cannot use."""
    if settings.device in ("cpu", "mps") or not torch.cuda.is_available() or _too_old():
        return 0
    return torch.cuda.device_count()


def placement(settings: ModelSettings) -> tuple[str, str]:
    """The device type and the dtype, with `auto` resolved. This starts CUDA: see `claim`."""
    if usable_gpus(settings):
        _check_size(settings)
        return "cuda", _gpu_dtype(settings)
    if settings.device == "cuda":
        raise BlinkError(
            f"{settings.checkpoint} is set to run on a GPU, and {_why_no_gpu()}. `make demo` runs "
            "a small model anywhere. To run this one on the CPU all the same, set `device: cpu` "
            "in its entry under `models`."
        )
    if settings.device != "cpu" and torch.backends.mps.is_available():
        return "mps", "bfloat16" if settings.dtype == "auto" else settings.dtype
    if settings.device == "mps":
        raise BlinkError(
            f"{settings.checkpoint} has `device: mps`, and PyTorch finds no Apple GPU here. Set it "
            "to `auto`."
        )
    return "cpu", "float32" if settings.dtype == "auto" else settings.dtype


def _capability() -> tuple[int, int]:
    """The compute capability of the oldest card."""
    return min(map(torch.cuda.get_device_capability, range(torch.cuda.device_count())))


def _too_old() -> bool:
    """Whether a card predates all of this PyTorch's kernels, which have names such as sm_75."""
    built = [divmod(int(n), 10) for n in re.findall(r"sm_(\d+)", str(torch.cuda.get_arch_list()))]
    return bool(built) and _capability() < min(built)


def _why_no_gpu() -> str:
    if not torch.cuda.device_count():
        return "this machine has none that PyTorch can use"
    build = f"this PyTorch, built for CUDA {torch.version.cuda},"
    if torch.cuda.is_available():
        return f"{build} has no kernels for so old a card. Install one built for an older CUDA"
    return (
        f"{build} cannot use the one here. Update the NVIDIA driver, or install a PyTorch built "
        "for the CUDA version that `nvidia-smi` shows"
    )


def _check_size(settings: ModelSettings) -> None:
    name, gpus = settings.checkpoint, torch.cuda.device_count()
    if gpus < settings.devices:
        raise BlinkError(f"{name} has `devices: {settings.devices}`, of {gpus} here.")
    if settings.gpu_memory:
        smallest = min(torch.cuda.get_device_properties(i).total_memory for i in range(gpus))
        if (there := settings.devices * smallest / 2**30) < settings.gpu_memory:
            raise BlinkError(
                f"{name} needs {settings.gpu_memory:g} GiB of GPU memory, and would get "
                f"{there:.1f}. Use a larger card, raise its `devices`, or leave it out of "
                "`study.models`. If you have lowered its `context_length`, lower `gpu_memory` too."
            )


def _gpu_dtype(settings: ModelSettings) -> str:
    # Older cards only emulate bfloat16, and the fused attention kernels do not run in it.
    has_bfloat16 = _capability() >= (8, 0)
    if settings.dtype == "auto":
        return "bfloat16" if has_bfloat16 else "float16"
    if settings.dtype == "bfloat16" and not has_bfloat16:
        raise BlinkError(
            f"{settings.checkpoint} has `dtype: bfloat16`, which this GPU lacks. Set it to "
            "`float16` or `auto`."
        )
    return settings.dtype


def describe(settings: ModelSettings, *, remote: bool = False) -> dict[str, Any]:
    """The device, dtype and libraries that go into a result's provenance."""
    libraries = {}
    for name in ("torch", "transformers", "tokenizers", "pillow", "vllm"):
        with suppress(PackageNotFoundError):
            libraries[name] = version(name)
    if remote:
        return {"device": "server", "dtype": settings.dtype, "libraries": libraries}
    device, dtype = placement(settings)
    label = torch.cuda.get_device_name() if device == "cuda" else device
    return {"device": label, "dtype": dtype, "libraries": libraries}


@contextmanager
def claim(settings: ModelSettings, locks: Path) -> Iterator[None]:
    """Wait for free GPUs, and show CUDA only those. Call it before CUDA starts.

    Snakemake counts GPUs but does not hand them out. The system drops a dead process's locks.
    """
    names = [] if settings.device in ("cpu", "mps") else _visible_gpus()
    wanted = min(settings.devices, len(names))  # `placement` refuses too few.
    if not names:  # Snakemake does share out the cores.
        yield
        return
    if torch.cuda.is_initialized() and wanted < len(names):
        raise RuntimeError("CUDA started before this job had claimed its GPUs.")
    # SLURM numbers each job's devices from 0, and keeps jobs apart by itself.
    scope = f"{socket.gethostname()}-{os.environ.get('SLURM_JOB_ID', 'local')}"
    locks.mkdir(parents=True, exist_ok=True)
    while True:
        with ExitStack() as held:
            taken: list[str] = []
            for name in names:
                if len(taken) < wanted:
                    with suppress(Timeout):
                        lock = FileLock(locks / f"{scope}-{name.replace('/', '-')}.lock")
                        held.enter_context(lock.acquire(blocking=False))
                        taken.append(name)
            if len(taken) == wanted:
                os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(taken)
                yield
                return
        time.sleep(0.5)


@contextmanager
def fitting(what: str) -> Iterator[None]:
    """Name the settings to change when `what`, which has no batch to shrink, runs out of memory."""
    try:
        yield
    except RuntimeError as error:
        # On an Apple GPU the error has no class of its own.
        if not isinstance(error, torch.OutOfMemoryError) and "out of memory" not in str(error):
            raise
        raise BlinkError(
            f"{what} does not fit in the GPU's memory. Finished items are kept. Use a larger GPU "
            "or raise the model's `devices` to go on from here; lowering `max_image_tokens` or "
            "`max_tokens` generates anew."
        ) from error


def peak_gigabytes() -> float:
    """This process's host memory, which is what a job on a cluster has to ask for."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def _visible_gpus() -> list[str]:
    count = torch.cuda.device_count()  # It asks NVML, and does not start CUDA.
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    return listed.split(",")[:count] if listed else [str(index) for index in range(count)]
