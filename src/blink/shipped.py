"""Where the workflow, its configurations and its resources are."""

from pathlib import Path

_PACKAGE = Path(__file__).parent

# A wheel holds them inside the package. A checkout has them at its top.
ROOT = _PACKAGE / "files" if (_PACKAGE / "files").is_dir() else _PACKAGE.parents[1]
