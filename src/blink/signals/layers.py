"""Which layers find the evidence."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from blink.data.evidence import evidence_mask
from blink.errors import BlinkError
from blink.signals.ratio import Floats
from blink.tables import Row
from blink.trace import Boxes


@dataclass(frozen=True)
class Calibration:
    ids: list[str]
    """The items that could be scored."""
    auroc: Floats
    """(items, layers)"""
    skipped: dict[str, int]
    """How many other items there were, by reason."""

    def mean_auroc(self) -> Floats:
        """Eq. 2: each layer's AUROC, averaged over the items. Empty when there are none."""
        return self.auroc.mean(axis=0) if self.ids else np.empty(0)


def auroc(scores: NDArray[np.floating], mask: NDArray[np.bool_]) -> float:
    """The chance that a token in the mask outscores one outside it. A tie counts half."""
    inside, outside = scores[mask], np.sort(scores[~mask])
    beaten = np.searchsorted(outside, inside, "left") + np.searchsorted(outside, inside, "right")
    return float(beaten.mean() / (2 * len(outside)))


def grounding_block(mean_auroc: Floats, size: int) -> list[int]:
    """Eq. 3: `size` layers around the peak, shifted to stay inside the stack."""
    size = min(size, len(mean_auroc))
    first = int(np.clip(mean_auroc.argmax() - size // 2, 0, len(mean_auroc) - size))
    return list(range(first, first + size))


def _evidence(row: Row, boxes: Boxes) -> NDArray[np.bool_]:
    return evidence_mask(row["rects"], row["rect_picture"], boxes or ())


def score_layers(rows: Iterable[Row], boxes: Mapping[str, Boxes]) -> Calibration:
    """The AUROC of every layer on every CALIBRATION row that has tokens in and out of a box."""
    scores: dict[str, list[float]] = {}
    skipped: Counter[str] = Counter()
    for row in rows:
        if row["skipped"]:
            skipped["the model could not take the item"] += 1
        elif row["rects"] is None:
            skipped["the places of the model's visual tokens are unknown"] += 1
        elif not (mask := _evidence(row, boxes.get(row["id"]))).any():
            skipped["no visual token is in a box"] += 1
        elif mask.all():
            skipped["every visual token is in a box"] += 1
        elif not np.isfinite(row["layer_maps"]).all():
            raise BlinkError(
                f"The attention on item {row['id']!r} is not finite. "
                "Run the `calibrate` rule again with a wider dtype."
            )
        else:
            maps = row["layer_maps"].reshape(-1, len(mask))
            scores[row["id"]] = [auroc(layer, mask) for layer in maps]
    return Calibration(list(scores), np.array(list(scores.values())), dict(sorted(skipped.items())))
