"""The viewer's one HTML file."""

from collections.abc import Mapping
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Template

from blink.files import atomic
from blink.report.viewer.payload import item_payload, list_entry, picture_url
from blink.signals.causal import RELIANCE_CAVEAT
from blink.signals.maps import NO_GEOMETRY
from blink.trace import Trace

_SCRIPTS = ("data", "heat", "chart", "pane", "figure", "list", "address", "app")
_FRAME_HEIGHT = 760  # pixels


def render(title: str, study: Mapping[str, Any]) -> str:
    """`study` names the `cells`, and holds their data `inline` or names the `folder` that does."""

    def asset(name: str) -> str:
        return (files(__package__) / "assets" / name).read_text(encoding="utf-8")

    return Template(asset("viewer.html"), autoescape=True).render(
        title=title,
        study={**study, "relianceCaveat": RELIANCE_CAVEAT, "noGeometry": NO_GEOMETRY},
        style=asset("viewer.css"),
        script="\n".join(asset(f"{name}.js") for name in _SCRIPTS),
    )


def write_page(out: Path, page: str) -> None:
    with atomic(out) as scratch:
        scratch.write_text(page, encoding="utf-8")


def trace_page(trace: Trace, facts: Mapping[str, str] | None = None, framed: bool = False) -> str:
    """A page for one trace that needs no other file."""
    facts = {"Answer": trace.answer or "none found", **(facts or {})}
    inline = {
        "0/list": [list_entry(trace.shipped_signals | {"id": trace.id}, trace.question)],
        "0/0": item_payload(trace, list(range(len(trace.sources))), facts),
        **{f"pictures/{key}": picture_url(source) for key, source in enumerate(trace.sources)},
    }
    cells = [{"model": trace.model, "dataset": ""}]
    return render(trace.model, {"cells": cells, "inline": inline, "framed": framed})


def trace_frame(trace: Trace) -> str:
    """That page for a notebook. The sandbox keeps it and the notebook out of each other's reach."""
    return (
        '<iframe sandbox="allow-scripts allow-downloads" title="blink trace" '
        f'style="width: 100%; height: {_FRAME_HEIGHT}px; border: 0" '
        f'srcdoc="{escape(trace_page(trace, framed=True))}"></iframe>'
    )
