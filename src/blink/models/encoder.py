"""Runs the vision tower once for a prompt's pictures, however often the prompt is run."""

from collections import OrderedDict
from io import BytesIO
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only
from transformers.modeling_outputs import BaseModelOutputWithPooling

from blink.files import atomic, digest

# More than a batch, so that a replay right after generation finds its pictures. In host memory.
_KEPT = 48
_LARGEST_SAVED = 4 << 20
# The tower's own states are several times larger than what the decoder takes of them.
_UNUSED = ("last_hidden_state", "hidden_states", "attentions")

Features = dict[str, Any]
"""The fields of what `get_image_features` returns."""


class Encoder:
    """Takes the place of a network's `get_image_features`.

    On a CPU the vision tower is most of a short item's cost, so there `folder` also carries small
    encodings from one stage to the next. It must be for these weights alone.
    """

    def __init__(self, network: Any, folder: Path | None) -> None:
        self.showing = ""
        """Names the pictures of the pass that is about to run."""
        self._device, self._dtype = network.device, str(network.dtype)
        self._folder = folder if self._device.type == "cpu" else None
        self._recent: OrderedDict[str, Features] = OrderedDict()
        self._tower: Any = getattr(network.base_model, "get_image_features", None)
        self.serve(network)

    def serve(self, network: Any) -> None:
        network.base_model.get_image_features = self

    def forget(self) -> None:
        self._recent.clear()

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        features = self._recent.pop(self.showing, None) or self._read()
        if features is None:
            output = self._tower(*arguments, **options)
            features = vars(output) | dict.fromkeys(_UNUSED)
            features = tree_map_only(Tensor, Tensor.cpu, features)
            self._write(features)
        self._recent[self.showing] = features
        if len(self._recent) > _KEPT:
            self._recent.popitem(last=False)
        # A copy, since a model may go on to work on it in place.
        copies = tree_map_only(Tensor, lambda x: x.to(self._device, copy=True), features)
        output = BaseModelOutputWithPooling(pooler_output=copies["pooler_output"])
        vars(output).update(copies)  # Some models have more, such as DeepStack's features.
        return output

    def _read(self) -> Features | None:
        if not self._folder or not (path := self._path(self._folder)).is_file():
            return None
        checksum, _, data = path.read_bytes().partition(b"\n")
        if checksum != digest(data).encode():  # A damaged file counts as missing.
            return None
        return dict(torch.load(BytesIO(data), weights_only=True))

    def _write(self, features: Features) -> None:
        size = sum(leaf.nbytes for leaf in tree_leaves(features) if isinstance(leaf, Tensor))
        if self._folder and size <= _LARGEST_SAVED:
            torch.save(features, buffer := BytesIO())
            with atomic(self._path(self._folder)) as scratch:
                scratch.write_bytes(digest(buffer.getvalue()).encode() + b"\n" + buffer.getvalue())

    def _path(self, folder: Path) -> Path:
        return folder / f"{digest([self.showing, self._dtype, transformers.__version__])}.features"
