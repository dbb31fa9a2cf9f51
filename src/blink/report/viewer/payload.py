"""What the viewer's scripts are given. assets/data.js unpacks it."""

from base64 import b64encode
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from blink.attention.schema import RECENT_KEYS
from blink.data.pictures import load_picture
from blink.errors import BlinkError
from blink.signals.dilution import dilution_line, image_share
from blink.signals.maps import picture_grids
from blink.signals.paper import evidence_mass
from blink.signals.schema import DENSE
from blink.tables import Row
from blink.trace import Skipped, Trace

PICTURE_SIDE = 1024
# The cells of all of a trace's heat maps, at a byte each. Past it, the maps get coarser.
MOST_CELLS = 4_000_000
_MISSING = 65535
_LISTED = (
    *("id", "item", "correct", "termination"),
    *("length", "h_full", "v_thinking_auc", "reliance_mean"),
)


def list_entry(features: Row, question: str, confident_blind: bool = False) -> Row:
    """An item's line in the list, from its FEATURES row."""
    dense = [features.get(name) for name in DENSE]
    return {
        **{name: features.get(name) for name in _LISTED},
        "question": question,
        "confidentBlind": confident_blind,
        "spark": [] if None in dense else [float(f"{value:.3g}") for value in dense],
    }


def picture_url(source: Image.Image | Path | bytes) -> str | None:
    """A data URL, since a page opened from disk may not export a canvas that shows a file."""
    try:
        small = source.convert("RGB") if isinstance(source, Image.Image) else load_picture(source)
    except BlinkError:
        return None  # the page says so in the picture's place
    small.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
    small.save(data := BytesIO(), "JPEG", quality=88, subsampling=0)
    return f"data:image/jpeg;base64,{b64encode(data.getvalue()).decode()}"


def item_payload(item: Trace | Skipped, pictures: list[int], facts: Mapping[str, str]) -> Row:
    """One item in full. `pictures` are the keys under which the page finds its `sources`."""
    order = range(len(pictures)) if item.picture_order is None else item.picture_order
    shown = {
        "question": item.question,
        "choices": list(item.choices or ()),
        "pictures": pictures,
        "pictureNumbers": [int(index) + 1 for index in order],
        "facts": [(str(name), str(value)) for name, value in facts.items()],
    }
    if isinstance(item, Skipped):
        return shown | {"boxes": [], "skipped": item.reason, "trace": None}
    boxes = [{name: float(value) for name, value in box.items()} for box in item.boxes or ()]
    return shown | {"boxes": boxes, "skipped": None, "trace": _trace(item)}


def _trace(trace: Trace) -> Row:
    read = trace.attention
    # A fresh trace has a time bin for each token.
    bin_edges, bin_maps = read.bin_edges, read.bin_maps
    if read.token_maps is not None:
        bin_edges, bin_maps = np.arange(len(trace.v) + 1, dtype=np.int32), read.token_maps
    maps = np.nan_to_num(read.position_maps), bin_maps
    evidence = np.concatenate([evidence_mass(part, trace.evidence) for part in maps])
    return {
        "opener": trace.opener,
        "pieces": trace.tokens,
        "positions": trace.spans.positions.tolist(),
        "answerToken": -1 if trace.answer_token is None else trace.answer_token,
        "promptLength": int(read.prompt_length),
        "visualTokens": len(read.visual_index),
        # Unless pictures came again, the page works it out from those two.
        "dilution": None if read.key_counts is None else _pack(dilution_line(read)),
        "recentKeys": RECENT_KEYS,
        "binEdges": bin_edges.tolist(),
        "v": _pack(trace.v),
        "share": _pack(image_share(read).at_tokens()),
        "entropy": _pack(trace.entropy),
        "reliance": None if trace.reliance is None else _pack(trace.reliance),
        "evidence": _pack(evidence) if trace.evidence.any() else None,
        "heat": None if read.rects is None else _heat(trace, np.concatenate(maps)),
    }


def _heat(trace: Trace, maps: NDArray) -> Row:
    """Each map as its pictures' grids in a row, in a byte for each cell."""
    grids = picture_grids(trace.attention, most_cells=MOST_CELLS // len(maps))
    density = np.hstack([grid.density(maps).reshape(len(maps), -1) for grid in grids])
    peaks = density.max(axis=1, initial=np.finfo(np.float32).tiny)
    return {
        "shapes": [grid.shape for grid in grids],
        "peaks": [float(f"{peak:.4g}") for peak in peaks],
        "levels": _base64(np.sqrt(density / peaks[:, None]) * 255, "u1"),
    }


def _pack(values: NDArray) -> Row:
    """Numbers in 16 bits each, on a square-root scale that keeps small ones sharp."""
    values = np.where(np.isfinite(values), values, np.nan)
    top = float(np.fmax.reduce(np.abs(values), initial=0)) or 1
    levels = (1 + np.sign(values) * np.sqrt(np.abs(values) / top)) * (_MISSING // 2)
    return {"top": top, "levels": _base64(np.nan_to_num(levels, nan=_MISSING), "<u2")}


def _base64(values: NDArray, dtype: str) -> str:
    return b64encode(values.round().astype(dtype).tobytes()).decode()
