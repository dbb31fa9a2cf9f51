"""The `weights` rule."""

from dataclasses import asdict

from blink.files import digest
from blink.models.checkpoint import CHECKPOINT, Checkpoint, fetch
from blink.results.layout import ModelFiles


def fetch_weights(model: ModelFiles, name: str, revision: str | None) -> None:
    """A study stays at the commit that it first got: a push to the hub must not void its work."""
    first = model.study.store / "checkpoints" / f"{digest([name, revision])}.json"
    found = fetch(name, Checkpoint.read(first).revision if first.exists() else revision)
    from_hub = not found.local or "+" in found.revision  # An adapter's base may be the hub's.
    for path in [first, model.checkpoint] if from_hub else [model.checkpoint]:
        CHECKPOINT.write_json(path, asdict(found))
