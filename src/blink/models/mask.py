"""A model's own attention mask, kept as its rule so that the T×T matrix never exists."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from torch import Tensor
from transformers.masking_utils import causal_mask_function, sdpa_mask

_BLOCK_ROWS = 512


@dataclass(eq=False)
class Mask:
    """Stands in for the (batch, 1, queries, keys) tensor that transformers would build.

    It is not a tensor, so a model that computes with its mask fails, and is refused at load.
    """

    arguments: dict[str, Any]
    """What transformers' `sdpa_mask` takes."""
    ndim = 4

    @classmethod
    def of(cls, attention_mask: Tensor | Mask | None = None, **arguments: Any) -> Mask:
        """The mask function that is registered with transformers."""
        if isinstance(attention_mask, Mask):  # The outer model made it already.
            return attention_mask
        if attention_mask is not None and attention_mask.all():
            attention_mask = None
        return cls(
            {"mask_function": causal_mask_function, **arguments, "attention_mask": attention_mask}
        )

    @property
    def shape(self) -> tuple[int, int, int, int]:
        sizes = self.arguments
        return sizes["batch_size"], 1, sizes["q_length"], sizes["kv_length"]

    def __getitem__(self, index: tuple[slice, ...]) -> Mask:
        """Gemma 4 takes a slice that is the whole mask."""
        if any(part.indices(n) != (0, n, 1) for part, n in zip(index, self.shape, strict=False)):
            raise NotImplementedError("it cuts up its attention mask")
        return self

    def from_row(self, row: int, visible: Tensor) -> Mask:
        """The rows from that one on, which see only the keys where `visible`, (1, keys), is 1."""
        later = {"q_offset": row, "q_length": self.shape[2] - row}
        hidden = {"attention_mask": visible.bool().to(self.arguments["device"])}
        return Mask(self.arguments | later | hidden)

    @property
    def plain(self) -> bool:
        """Causal over one whole sequence, which the fused kernels need no mask for."""
        return (
            self.arguments["mask_function"] is causal_mask_function
            and self.arguments["attention_mask"] is None
            and self.shape[2] == self.shape[3]
        )

    def allows(self, queries: Tensor, keys: Tensor) -> Tensor:
        """Whether the text tokens at the places `queries` may see those at `keys`. Broadcasts."""
        zero = keys.new_zeros(())
        return self.arguments["mask_function"](zero, zero, queries, keys)

    def blocks(self) -> Iterator[tuple[slice, slice, Tensor]]:
        """A few queries at a time: their rows, the keys within their reach, and the mask there."""
        for rows, keys in self._reach:
            yield rows, keys, self._block(rows, keys)

    @cached_property
    def _reach(self) -> list[tuple[slice, slice]]:
        """Found once for all layers. In a sliding layer it spares most of the work."""
        *_, queries, keys = self.shape
        found = []
        for start in range(0, queries, _BLOCK_ROWS):
            rows = slice(start, min(start + _BLOCK_ROWS, queries))
            seen = self._block(rows, slice(0, keys)).any(0).nonzero()
            found.append((rows, slice(int(seen[0]), int(seen[-1]) + 1)))
        return found

    def _block(self, rows: slice, keys: slice) -> Tensor:
        first_query = int(self.arguments.get("q_offset", 0)) + rows.start
        first_key = int(self.arguments.get("kv_offset", 0)) + keys.start
        part = {"q_offset": first_query, "q_length": rows.stop - rows.start}
        part |= {"kv_offset": first_key, "kv_length": keys.stop - keys.start}
        always = {"allow_is_causal_skip": False, "allow_is_bidirectional_skip": False}
        allowed = sdpa_mask(**self.arguments | part | always)[0, 0].clone()
        # A hidden token may have no key left. No other token reads it, but a NaN would spread.
        allowed.diagonal(first_query - first_key).fill_(True)
        return allowed
