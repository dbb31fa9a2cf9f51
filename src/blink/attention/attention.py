"""What is read from a response's attention, as shaped arrays. Needs nothing but NumPy."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from blink.tables import Row

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Attention:
    """T counts response tokens, and m visual ones. Token t has the row that produced it.

    Masses and maps are means over the heads of `layers`.
    """

    layers: tuple[int, ...]
    prompt_length: int
    visual_index: NDArray[np.int32]
    """(m,): each visual token's place in the prompt."""
    rect_picture: NDArray[np.int32]
    """(m,): which of the prompt's pictures it belongs to."""
    rects: Floats | None
    """(m, 4): x0, y0, x1, y1 as fractions of that picture. None for a model without geometry."""

    first: Floats
    """(T,): the mass on the prompt's first token, a sink. This and the next three sum to 1."""
    image: Floats
    """(T,): V, Eq. 4."""
    text: Floats
    """(T,): on the rest of the prompt."""
    response: Floats
    recent: Floats
    """(T,): on the last RECENT_KEYS keys, the query's own included and the first token never."""
    recent_image: Floats
    """(T,): on the visual tokens among those."""

    position_maps: Floats
    """(7, m): the mass on each visual token at POSITIONS. NaN where one does not exist."""
    bin_edges: NDArray[np.int32]
    """Time bin b is the tokens from edges[b] to edges[b + 1] - 1."""
    bin_maps: Floats
    """(bins, m): the mean map in each."""
    head_edges: NDArray[np.int32] | None = None
    """Finer bins, in which each of POSITIONS stands alone. None in format 1."""
    head_bins: Floats | None = None
    """(layers, heads, bins): each head's mean mass on the image in each of those."""
    again_index: NDArray[np.int32] | None = None
    """If pictures were shown again: the places of those visual tokens in the whole sequence."""
    key_counts: NDArray[np.int32] | None = None
    """(T,), in that case: how many keys each token's row sees."""

    token_maps: Floats | None = None
    """(T, m): the map at every token. This and the next are too large to store."""
    token_heads: Floats | None = None
    """(layers, heads, T)"""

    def row(self) -> Row:
        """The columns of ATTENTION, which hold matrices flat."""
        stored = {name: value for name, value in vars(self).items() if name not in _UNSTORED}
        return {name: np.ravel(v) if np.ndim(v) else v for name, v in stored.items()}

    @classmethod
    def of(cls, row: Row) -> Attention:
        """From a row of ATTENTION that was not skipped."""
        values: Row = {name: row.get(name) for name in cls.__dataclass_fields__}
        layers = () if row.get("layers") is None else tuple(map(int, row["layers"]))
        visual = len(row["visual_index"])
        shapes: dict[str, tuple[int, ...]] = {"rects": (-1, 4)}
        shapes |= {"position_maps": (-1, visual), "bin_maps": (-1, visual)}
        if values["head_bins"] is not None:
            shapes["head_bins"] = (len(layers), -1, len(row["head_edges"]) - 1)
        shaped = {n: row[n].reshape(shape) for n, shape in shapes.items() if row[n] is not None}
        values |= shaped | {"layers": layers}
        return cls(**values)


_UNSTORED = ("token_maps", "token_heads")
