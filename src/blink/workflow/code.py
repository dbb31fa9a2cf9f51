"""A digest of the code that a stage runs, since Snakemake does not follow imports."""

import ast
import atexit
import json
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import blink
from blink.files import atomic, digest

_PACKAGE = Path(blink.__file__).parent

_parsed: dict[str, tuple[str, list[str]]] = {}  # by the digest of a module's file


def remember_parsing(folder: Path) -> None:
    """Between runs, since parsing the package takes a fifth of a run that has nothing to do."""
    parser = digest([sys.version, digest(Path(__file__).read_bytes())])
    path = folder.absolute() / f"code-{parser}.json"
    with suppress(OSError, ValueError):
        _parsed.update(json.loads(path.read_bytes()))

    @atexit.register
    def save() -> None:
        with suppress(OSError), atomic(path) as scratch:
            scratch.write_text(json.dumps(_parsed))


@cache
def code_digest(module: str) -> str:
    """Covers the blink modules that `module` can reach, and their assets.

    Comments, docstrings and layout do not count.
    """
    reached: dict[str, str] = {}
    pending = [module]
    while pending:
        if (name := pending.pop()) not in reached:
            reached[name], imported = _read(name)
            pending += imported
    return digest(reached)


@cache
def _read(module: str) -> tuple[str, list[str]]:
    """A module's own digest, and the modules it names."""
    path = _PACKAGE.joinpath(*module.split(".")[1:])
    if path.is_dir():
        # A package that is named as a whole has its modules loaded by name.
        return "", [f"{module}.{file.stem}" for file in path.glob("[!_]*.py") if path != _PACKAGE]
    if not (source := path.with_suffix(".py")).exists():
        return "", []
    if (content := digest(text := source.read_bytes())) not in _parsed:
        _parsed[content] = _parse(text)
    code, named = _parsed[content]
    return digest([code, _assets(source.parent)]), named


def _parse(source: bytes) -> tuple[str, list[str]]:
    tree, named = ast.parse(source), []
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [statement for statement in body if not _is_docstring(statement)]
        elif isinstance(node, ast.Import):
            named += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            is_package = _PACKAGE.joinpath(*node.module.split(".")[1:]).is_dir()
            named += (
                [f"{node.module}.{a.name}" for a in node.names] if is_package else [node.module]
            )
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            text = node.value.partition(":")[0].rstrip(".")
            named += [text] if text.replace(".", "_").isidentifier() else []
    return digest(ast.dump(tree)), [name for name in named if name.startswith("blink.")]


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


@cache
def _assets(folder: Path) -> list[str]:
    """Templates, scripts and styles beside a module, or in a folder of them beside it."""
    subfolders = [
        child
        for child in folder.iterdir()
        if child.is_dir() and child.name != "__pycache__" and not (child / "__init__.py").exists()
    ]
    files = [*folder.iterdir(), *(file for child in subfolders for file in child.rglob("*"))]
    # Editors and file managers leave hidden files and backups about.
    own = (f for f in files if not f.name.startswith(".") and not f.name.endswith((".py", "~")))
    return sorted(digest(file.read_bytes()) for file in own if file.is_file())
