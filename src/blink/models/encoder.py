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
from blink.models.prompt import joined

# More than a batch, so that a replay right after generation finds its pictures. In host memory.
_KEPT = 48
_LARGEST_SAVED = 32 << 20
# The tower's own states are several times larger than what the decoder takes of them.
_UNUSED = ("last_hidden_state", "hidden_states", "attentions")
_BY_LEVEL = "deepstack_features"

Features = dict[str, Any]
"""The fields of what `get_image_features` returns."""


class Encoder:
    """Takes the place of a network's `get_image_features`.

    On a CPU the vision tower is most of a short item's cost, so there `folder` also carries small
    encodings from one stage to the next. It must be for these weights alone.
    """

    def __init__(self, network: Any, folder: Path | None) -> None:
        self.showing = [""]
        """Names the pictures of the pass that is about to run: the prompt's, then each look's."""
        self._device, self._dtype = network.device, str(network.dtype)
        self._folder = folder if self._device.type == "cpu" else None
        self._recent: OrderedDict[str, Features] = OrderedDict()
        self._tower: Any = getattr(network.base_model, "get_image_features", None)
        self.serve(network)

    def serve(self, network: Any) -> None:
        network.base_model.get_image_features = self

    def forget(self) -> None:
        self._recent.clear()

    def knows(self, key: str) -> bool:
        features = self._recent.pop(key, None) or self._read(key)
        if features is not None:
            self._keep(key, features)
        return features is not None

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        """Where several are `showing`, it must know each of them."""
        if not self.knows(key := self.showing[0]):
            output = self._tower(*arguments, **options)
            features = vars(output) | dict.fromkeys(_UNUSED)
            self._keep(key, tree_map_only(Tensor, Tensor.cpu, features))
            self._write(key, self._recent[key])
        features = _together([self._recent[key] for key in self.showing])
        # A copy, since a model may go on to work on it in place.
        copies = tree_map_only(Tensor, lambda x: x.to(self._device, copy=True), features)
        output = BaseModelOutputWithPooling(pooler_output=copies["pooler_output"])
        vars(output).update(copies)  # Some models have more, such as DeepStack's features.
        return output

    def _keep(self, key: str, features: Features) -> None:
        self._recent[key] = features
        if len(self._recent) > _KEPT:
            self._recent.popitem(last=False)

    def _read(self, key: str) -> Features | None:
        if not self._folder or not (path := self._path(self._folder, key)).is_file():
            return None
        checksum, _, data = path.read_bytes().partition(b"\n")
        if checksum != digest(data).encode():  # A damaged file counts as missing.
            return None
        return dict(torch.load(BytesIO(data), weights_only=True))

    def _write(self, key: str, features: Features) -> None:
        size = sum(leaf.nbytes for leaf in tree_leaves(features) if isinstance(leaf, Tensor))
        if self._folder and size <= _LARGEST_SAVED:
            torch.save(features, buffer := BytesIO())
            with atomic(self._path(self._folder, key)) as scratch:
                scratch.write_bytes(digest(buffer.getvalue()).encode() + b"\n" + buffer.getvalue())

    def _path(self, folder: Path, key: str) -> Path:
        return folder / f"{digest([key, self._dtype, transformers.__version__])}.features"


def _together(parts: list[Features]) -> Features:
    features = {name: joined([part[name] for part in parts]) for name in parts[0]}
    if features.get(_BY_LEVEL):
        features[_BY_LEVEL] = list(map(joined, zip(*(p[_BY_LEVEL] for p in parts), strict=True)))
    return features
