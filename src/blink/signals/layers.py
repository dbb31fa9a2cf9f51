"""Which layers find the evidence."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from blink.data.evidence import Boxes, evidence_mask
from blink.errors import BlinkError
from blink.signals.ratio import Floats
from blink.tables import Row

GROUNDING_LAYERS = 6
"""The k of Eq. 3."""


@dataclass(frozen=True)
class Calibration:
    ids: list[str]
    """The items that could be scored."""
    auroc: Floats
    """(items, layers). NaN in the layers that are left out."""
    skipped: dict[str, int]
    """How many other items there were, by reason."""
    left_out: tuple[str, ...] = ()
    """For each layer, why it cannot be a grounding layer. "" if it can."""
    geometry: bool = True
    """Whether it is known where the model's visual tokens lie."""

    def mean_auroc(self) -> Floats:
        """Eq. 2: each layer's AUROC, averaged over the items. Empty when there are none."""
        return self.auroc.mean(axis=0) if self.ids else np.empty(0)


def auroc(scores: NDArray[np.floating], mask: NDArray[np.bool_]) -> float:
    """The chance that a token in the mask outscores one outside it. A tie counts half."""
    inside, outside = scores[mask], np.sort(scores[~mask])
    beaten = np.searchsorted(outside, inside, "left") + np.searchsorted(outside, inside, "right")
    return float(beaten.mean() / (2 * len(outside)))


def grounding_block(mean_auroc: Floats, size: int) -> list[int]:
    """Eq. 3: `size` layers around the peak, shifted to stay inside the stack.

    Layers whose AUROC is NaN are passed over.
    """
    usable = np.flatnonzero(~np.isnan(mean_auroc))
    size = min(size, len(usable))
    first = int(np.clip(mean_auroc[usable].argmax() - size // 2, 0, len(usable) - size))
    return usable[first : first + size].tolist()


def choose_layers(
    model: str, rows: Iterable[Row], boxes: Mapping[str, Boxes], pinned: list[int] | None, size: int
) -> Row:
    """The content of layers.json: the `pinned` layers if given, with the calibration beside them.

    Without geometry nothing can rank the layers, so all that can see the picture are read.
    """
    scored = score_layers(rows, boxes)
    auroc = scored.mean_auroc()
    calibrated = grounding_block(auroc, size) if scored.ids else []
    usable = [layer for layer, reason in enumerate(scored.left_out) if not reason]
    if not (layers := pinned or (calibrated if scored.geometry else usable)):
        reasons = "; ".join(f"{count} where {why}" for why, count in scored.skipped.items())
        raise BlinkError(
            f"No calibration item can rank the layers of {model} ({reasons or 'there are none'}). "
            f"Calibrate on items whose boxes cover part of the picture, or set "
            f"models.{model}.layers."
        )
    if scored.ids and max(layers) >= len(auroc):
        raise BlinkError(
            f"models.{model}.layers names layer {max(layers)}, "
            f"but the model's layers are 0 to {len(auroc) - 1}."
        )
    return {
        "model": model,
        "layers": sorted(set(layers)),
        "pinned": bool(pinned),
        "calibrated": calibrated,
        "peak": int(np.nanargmax(auroc)) if scored.ids else None,
        "auroc": [None if np.isnan(value) else value for value in auroc.tolist()],
        "used": len(scored.ids),
        "skipped": scored.skipped,
        "left_out": {str(layer): why for layer, why in enumerate(scored.left_out) if why},
        "geometry": scored.geometry,
    }


def _evidence(row: Row, boxes: Boxes) -> NDArray[np.bool_]:
    return evidence_mask(row["rects"], row["rect_picture"], boxes or ())


def score_layers(rows: Iterable[Row], boxes: Mapping[str, Boxes]) -> Calibration:
    """The AUROC of every layer on every CALIBRATION row that has tokens in and out of a box."""
    scores: dict[str, Floats] = {}
    skipped: Counter[str] = Counter()
    left_out: tuple[str, ...] = ()
    geometry = True
    for row in rows:
        left_out = tuple(row["left_out"] or left_out)
        if row["skipped"]:
            skipped["the model could not take the item"] += 1
        elif row["rects"] is None:
            skipped["the places of the model's visual tokens are unknown"] += 1
            geometry = False
        elif not (mask := _evidence(row, boxes.get(row["id"]))).any():
            skipped["no visual token is in a box"] += 1
        elif mask.all():
            skipped["every visual token is in a box"] += 1
        else:
            maps = row["layer_maps"].reshape(-1, len(mask))
            read = [not reason for reason in left_out or [""] * len(maps)]
            if not np.isfinite(maps[read]).all():
                raise BlinkError(
                    f"The attention on item {row['id']!r} is not finite. "
                    "Run the `calibrate` rule again with a wider dtype."
                )
            scores[row["id"]] = np.where(read, [auroc(layer, mask) for layer in maps], np.nan)
    by_reason = dict(sorted(skipped.items()))
    return Calibration(list(scores), np.array([*scores.values()]), by_reason, left_out, geometry)
