"""Which visual tokens hold the evidence."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

Boxes = Sequence[Mapping[str, float]] | None

# Rectangles are stored as float32, so an edge that a box only touches can be off by this much.
_ROUNDING = 1e-6


def evidence_mask(
    rects: NDArray[np.floating],
    rect_picture: NDArray[np.integer],
    boxes: Iterable[Mapping[str, float]],
) -> NDArray[np.bool_]:
    """The set B of Eq. 5: tokens whose rectangle, (m, 4) or flat, overlaps a box on its picture."""
    x0, y0, x1, y1 = rects.reshape(-1, 4).astype(np.float64).T
    mask = np.zeros(len(rect_picture), dtype=bool)
    for box in boxes:
        width = np.minimum(x1, box["x1"]) - np.maximum(x0, box["x0"])
        height = np.minimum(y1, box["y1"]) - np.maximum(y0, box["y0"])
        mask |= (rect_picture == box["picture"]) & (width > _ROUNDING) & (height > _ROUNDING)
    return mask
