"""From the attention on visual tokens to a map over the picture."""

import math

import numpy as np
from numpy.typing import NDArray

from blink.attention.attention import Attention
from blink.errors import BlinkError
from blink.signals.ratio import Floats

NO_GEOMETRY = "There is no heat map: blink does not know where this model's visual tokens lie."


def visual_mass(attention: Attention, positions: NDArray[np.int32], token: int | slice) -> Floats:
    """(m,): at one token, or the mean over a span. A stored trace has its time bins stand in."""
    tokens = token_indices(token, len(attention.image))
    if attention.token_maps is not None:
        return attention.token_maps[tokens].mean(axis=0, dtype=np.float64)
    if len(tokens) == 1 and tokens[0] in positions:
        return attention.position_maps[positions.tolist().index(tokens[0])].astype(np.float64)
    in_each_bin, _ = np.histogram(tokens, attention.bin_edges)
    return np.average(attention.bin_maps.astype(np.float64), axis=0, weights=in_each_bin)


def averaged_over(attention: Attention, positions: NDArray[np.int32], token: int) -> range:
    """The tokens whose mean is the map at `token`: itself alone, where that map is exact."""
    if attention.token_maps is not None or token in positions:
        return range(token, token + 1)
    stop = np.searchsorted(attention.bin_edges, token, side="right")
    return range(attention.bin_edges[stop - 1], attention.bin_edges[stop])


def token_indices(token: int | slice, length: int) -> NDArray[np.int64]:
    try:
        tokens = np.atleast_1d(np.arange(length)[token])
    except IndexError:
        tokens = np.arange(0)
    if not len(tokens):
        raise BlinkError(f"There is no token at {token!r}: this trace has 0 to {length - 1}.")
    return tokens


class Grid:
    """Rows and columns over one picture, among which each visual token's mass is shared by area.

    That adds up tiles and a thumbnail, which cover the same pixels with tokens of other sizes.
    """

    def __init__(
        self, attention: Attention, picture: int, shape: tuple[int, int] | None = None
    ) -> None:
        if attention.rects is None:
            raise BlinkError(NO_GEOMETRY)
        own = attention.rect_picture == picture
        if not own.any():
            last = attention.rect_picture.max()
            raise BlinkError(f"There is no picture {picture!r}: this trace has 0 to {last}.")
        self._share_of_tokens = own.mean()
        x0, y0, x1, y1 = attention.rects.astype(np.float64).clip(0, 1).T
        # A token that lies wholly on padding, or only ends a row, has no place on the picture.
        self._tokens = placed = np.flatnonzero(own & (x1 > x0) & (y1 > y0))
        x0, y0, x1, y1 = (side[placed] for side in (x0, y0, x1, y1))
        self.shape = shape or (_cell_count(y1 - y0), _cell_count(x1 - x0))
        band_y, self._down = _bands(y0, y1, self.shape[0])
        band_x, self._across = _bands(x0, x1, self.shape[1])
        self._crossing = band_y * len(self._across) + band_x

    def mass(self, visual_mass: NDArray) -> Floats:
        """(…, rows, columns), from the mass on each of the prompt's visual tokens, (…, m)."""
        maps = visual_mass[..., self._tokens].reshape(-1, len(self._tokens))
        size = len(self._down) * len(self._across)
        places = self._crossing + size * np.arange(len(maps))[:, None]
        crossings = np.bincount(places.ravel(), maps.ravel(), size * len(maps))
        bands = crossings.reshape(*visual_mass.shape[:-1], len(self._down), len(self._across))
        return self._down.T @ bands @ self._across

    def density(self, visual_mass: NDArray) -> Floats:
        """Mass per unit area, on one scale for all pictures: V everywhere, if attention is even."""
        return self.mass(visual_mass) * (self.shape[0] * self.shape[1] / self._share_of_tokens)


def picture_grids(attention: Attention, most_cells: float = math.inf) -> list[Grid]:
    """One for each picture, made coarser if together they would have too many cells."""
    grids = [Grid(attention, picture) for picture in range(attention.rect_picture.max() + 1)]
    scale = math.sqrt(most_cells / sum(math.prod(grid.shape) for grid in grids))
    if scale >= 1:
        return grids
    shapes = [[max(1, int(side * scale)) for side in grid.shape] for grid in grids]
    return [Grid(attention, picture, (rows, cols)) for picture, (rows, cols) in enumerate(shapes)]


def _cell_count(sides: Floats) -> int:
    """The lower quartile picks a tile's tokens: not the thumbnail's, nor slivers at an edge."""
    return round(1 / np.sort(sides)[len(sides) // 4])


def _bands(low: Floats, high: Floats, cells: int) -> tuple[NDArray[np.intp], Floats]:
    """Along an axis, tokens lie in few bands: each token's, and each band's part in each cell."""
    distinct, band = np.unique(low + 1j * high, return_inverse=True)
    low, high = distinct.real[:, None], distinct.imag[:, None]
    return band, np.diff(np.linspace(0, 1, cells + 1).clip(low, high), axis=1) / (high - low)
