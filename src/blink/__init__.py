"""Does a reasoning vision-language model keep looking at the image while it thinks?"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from blink.errors import BlinkError

if TYPE_CHECKING:
    from blink.grading.grade import grade
    from blink.models.families.family import Family
    from blink.models.families.registry import register_family
    from blink.monitor.monitor import Monitor
    from blink.results.study import open_study
    from blink.signals.registry import signal
    from blink.stats.analysis import analyze, compare
    from blink.trace import Trace
    from blink.tracer import Tracer

__version__ = "0.2.0"

# PyTorch's idle threads spin for milliseconds. If another program has one of the cores, that makes
# decoding ten times slower. It is read when torch is imported, and a study's jobs inherit it.
os.environ.setdefault("GOMP_SPINCOUNT", "1000")
__all__ = [
    "BlinkError",
    "Family",
    "Monitor",
    "Trace",
    "Tracer",
    "analyze",
    "compare",
    "grade",
    "open_study",
    "register_family",
    "signal",
]

_HOMES = {
    "Family": "blink.models.families.family",
    "Monitor": "blink.monitor.monitor",
    "Trace": "blink.trace",
    "Tracer": "blink.tracer",
    "open_study": "blink.results.study",
    "analyze": "blink.stats.analysis",
    "compare": "blink.stats.analysis",
    "grade": "blink.grading.grade",
    "register_family": "blink.models.families.registry",
    "signal": "blink.signals.registry",
}


def __getattr__(name: str) -> Any:
    """Import the public names on first use, so that `import blink` stays instant."""
    if name not in _HOMES:
        raise AttributeError(f"module 'blink' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
