"""Does a reasoning vision-language model keep looking at the image while it thinks?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from blink.grading.grade import grade
    from blink.monitor.monitor import Monitor
    from blink.stats.analysis import analyze, compare

__version__ = "0.1.0"
__all__ = ["Monitor", "analyze", "compare", "grade"]

_HOMES = {"grade": "blink.grading.grade", "Monitor": "blink.monitor.monitor"}
_HOMES |= dict.fromkeys(("analyze", "compare"), "blink.stats.analysis")


def __getattr__(name: str) -> Any:
    """Import the public names on first use, so that `import blink` stays instant."""
    if name not in _HOMES:
        raise AttributeError(f"module 'blink' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
