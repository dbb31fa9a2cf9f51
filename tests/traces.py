"""Made-up traces whose every map and head is known."""

from dataclasses import replace

import numpy as np
from PIL import Image

from blink.attention.attention import Attention
from blink.signals.item import stored_trace
from tests.simulated_study import grid_tokens, simulate_trace


def tiled(rows, columns, side=2):
    """The rectangles of so many tiles of side² tokens each, then those of a thumbnail."""
    one = grid_tokens(side)["rects"].reshape(-1, 4)
    tiles = [(one + [x, y] * 2) / ([columns, rows] * 2) for y, x in np.ndindex(rows, columns)]
    return np.concatenate([*tiles, one]).astype(np.float32)


def fresh_trace(tokens=100, rects=None, *, token_maps=None, seed=0, **fields):
    """`rects` has an array for each picture. The maps are random unless they are given."""
    rng = np.random.default_rng(seed)
    rects = [grid_tokens(4)["rects"].reshape(-1, 4)] if rects is None else rects
    visual = sum(map(len, rects))
    generation, row = simulate_trace(rng, tokens, side=2)
    fields = {"sources": [Image.new("RGB", (80, 60), "white")] * len(rects)} | fields
    trace = stored_trace(generation, row, **fields)
    if token_maps is None:
        token_maps = rng.dirichlet(np.ones(visual), tokens) * trace.v[:, None]
    token_maps = np.asarray(token_maps, np.float32)
    heads = (6 * rng.dirichlet(np.ones(6), tokens).T * trace.v).reshape(2, 3, -1).astype(np.float32)
    positions, edges = trace.spans.positions, row["bin_edges"]
    head_edges = np.unique([*edges, *positions, *positions + 1]).astype(np.int32)
    attention = replace(
        trace.attention,
        layers=(4, 5),
        visual_index=np.arange(5, 5 + visual, dtype=np.int32),
        rects=np.concatenate(rects),
        rect_picture=np.repeat(np.arange(len(rects), dtype=np.int32), list(map(len, rects))),
        token_maps=token_maps,
        position_maps=token_maps[positions],
        bin_maps=_bin_means(token_maps, edges),
        token_heads=heads,
        head_edges=head_edges,
        head_bins=_bin_means(heads.T, head_edges).T,
    )
    return replace(trace, attention=attention)


def _bin_means(values, edges):
    return np.array([part.mean(axis=0) for part in np.split(values, edges[1:-1])])


def as_stored(trace):
    return replace(trace, attention=Attention.of(trace.attention.row()))


def without_geometry(trace):
    return replace(trace, attention=replace(trace.attention, rects=None))


def answering(trace, *pieces):
    """The trace with three other pieces as its answer."""
    response = replace(trace.response, pieces=[*trace.tokens[:-4], *pieces, "<eos>"])
    return replace(
        trace, response=response, spans=replace(trace.spans, answer_text="".join(pieces))
    )
