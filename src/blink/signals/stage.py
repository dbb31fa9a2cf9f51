"""The workflow's entry points for signals."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path

from blink.attention.schema import ATTENTION, BLINDFOLD, CALIBRATION
from blink.data.schema import BOXES, ITEMS
from blink.errors import BlinkError
from blink.generation.schema import GENERATIONS
from blink.grading.schema import GRADES
from blink.signals.curves import summarise, trace_curves
from blink.signals.item import stored_trace
from blink.signals.layers import grounding_block, score_layers
from blink.signals.schema import CURVES, FEATURES, LAYERS
from blink.tables import Row, check_sources, sources
from blink.trace import Boxes

_LABELS = ("correct", "parsed", "correct_robust", "correct_paper")


def read_boxes(path: Path) -> dict[str, Boxes]:
    return {row["id"]: row["boxes"] for row in BOXES.rows(path)}


def select_layers(
    model: str, calibration: Path, boxes: Path, pinned: list[int] | None, block: int, out: Path
) -> None:
    """Write the grounding layers: the pinned ones if given, with the calibration beside them."""
    scored = score_layers(CALIBRATION.rows(calibration), read_boxes(boxes))
    auroc = scored.mean_auroc()
    if not scored.ids and not pinned:
        reasons = "; ".join(f"{count} where {why}" for why, count in scored.skipped.items())
        raise BlinkError(
            f"No calibration item can rank the layers of {model} ({reasons or 'there are none'}). "
            f"Calibrate on items whose boxes cover part of the picture, or set "
            f"models.{model}.layers."
        )
    if pinned and scored.ids and max(pinned) >= len(auroc):
        raise BlinkError(
            f"models.{model}.layers names layer {max(pinned)}, "
            f"but the model's layers are 0 to {len(auroc) - 1}."
        )
    calibrated = grounding_block(auroc, block) if scored.ids else []
    content = {
        "model": model,
        "layers": sorted(set(pinned or calibrated)),
        "pinned": bool(pinned),
        "calibrated": calibrated,
        "peak": int(auroc.argmax()) if scored.ids else None,
        "auroc": auroc.tolist(),
        "used": len(scored.ids),
        "skipped": scored.skipped,
    }
    LAYERS.write_json(out, content)


def cell_features(
    model: str,
    dataset: str,
    generations: Path,
    attention: Path,
    grades: Path,
    items: Path,
    boxes: Path,
    blindfold: Path | None,
    out: Path,
    curves: Path,
    verification: Path | None = None,
) -> None:
    """Write one row of signals for each sampled item, and the cell's mean curves."""
    made_from = sources(generations, attention, grades, items, boxes, blindfold, verification)
    check_sources(*made_from)
    sampled = _by_id(ITEMS.rows(items, ["id", "prompt_key", "group", "category"]))
    verdicts = _by_id(GRADES.rows(grades, ["id", *_LABELS]))
    hidden = _by_id(BLINDFOLD.rows(blindfold)) if blindfold else {}
    evidence = read_boxes(boxes)
    _check_items(generations, GENERATIONS.rows(generations, ["id", "prompt_key"]), sampled)
    _check_items(attention, ATTENTION.rows(attention, ["id", "prompt_key"]), sampled)
    _check_items(grades, verdicts.values(), sampled)
    if blindfold:
        _check_items(blindfold, hidden.values(), sampled, whole=False)

    cell = {"model": model, "dataset": dataset}
    traced = []

    def rows() -> Iterator[Row]:
        for response, read in traces(generations, attention):
            item = response["id"]
            row = cell | sampled[item] | {"skipped": response["skipped"] or read["skipped"]}
            if not row["skipped"]:
                more = {"boxes": evidence.get(item), "blindfold": hidden.get(item)}
                trace = stored_trace(response, read, **more)
                row |= verdicts[item] | trace.signals
                if response["termination"] == "normal_stop":
                    traced.append(trace_curves(trace))
            yield row

    FEATURES.write(out, rows(), ATTENTION.provenance(attention), made_from)
    CURVES.write(curves, (cell | row for row in summarise(traced)), made_from=made_from)


def combine(cells: list[Path], out: Path) -> None:
    """Stack the cells' features, keeping each one's provenance under its model and data set."""
    provenance: dict[str, Row] = {}
    for path in cells:
        if first := next(FEATURES.rows(path, ["model", "dataset"]), None):
            provenance.setdefault(first["model"], {})[first["dataset"]] = FEATURES.provenance(path)
    rows = chain.from_iterable(map(FEATURES.rows, cells))
    FEATURES.write(out, rows, {"cells": provenance}, sources(*cells))


def traces(
    generations: Path, attention: Path, columns: list[str] | None = None
) -> Iterator[tuple[Row, Row]]:
    """Stream each response with its attention."""
    pairs = zip(GENERATIONS.rows(generations, columns), ATTENTION.rows(attention), strict=True)
    for response, read in pairs:
        if response["id"] != read["id"]:
            raise _stale(attention, f"has item {read['id']!r} in the place of {response['id']!r}")
        yield response, read


def _by_id(rows: Iterable[Row]) -> dict[str, Row]:
    return {row["id"]: row for row in rows}


def _stale(path: Path, fault: str) -> BlinkError:
    return BlinkError(f"{path} {fault}. It belongs to another run: delete it and run again.")


def _check_items(
    path: Path, rows: Iterable[Row], sampled: Mapping[str, Row], whole: bool = True
) -> None:
    waiting = dict(sampled)
    for row in rows:
        if (item := waiting.pop(row["id"], None)) is None:
            raise _stale(path, f"holds item {row['id']!r} more often than the sample does")
        if row.get("prompt_key", item["prompt_key"]) != item["prompt_key"]:
            raise _stale(path, f"was made from another prompt for item {row['id']!r}")
    if whole and waiting:
        raise _stale(path, f"lacks item {next(iter(waiting))!r}")
