"""A checkpoint with its weights, run through its own forward pass."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import torch
from torch import Tensor

from blink.models import hook, kernels
from blink.models.boost import Boost
from blink.models.chat import Chat, Prompt
from blink.models.encoder import Encoder
from blink.models.loading import load_network
from blink.models.prompt import Again, per_token, pixels_of
from blink.models.tap import Finished
from blink.models.tuning import chunk_mlps, float32_products, use_onednn
from blink.models.twin import twin


@dataclass(frozen=True)
class Inputs:
    """The arguments of a forward pass, on the host."""

    tokens: Mapping[str, Tensor]
    """Those with a value for each token, along their last axis: ids, positions, token types."""
    visible: Tensor | None = None
    """The 2D attention mask, cached tokens included: 0 hides a token from every layer."""
    pixels: Mapping[str, Any] = field(default_factory=dict)
    pictures_key: str = ""
    boost: Boost | None = None
    parts: Sequence[Inputs] = ()
    """With pictures that come again: the prompt alone, then each look alone."""
    wanted: Tensor | None = None
    """With those: which tokens' states to give. The others produce no token of the response."""

    @classmethod
    def alone(cls, shown: Prompt | Again) -> Inputs:
        own = shown.inputs
        return cls(per_token(own), own["attention_mask"], pixels_of(own), shown.pictures_key)

    def __len__(self) -> int:
        return self.tokens["input_ids"].shape[-1]

    def hiding(self, places: Tensor) -> Inputs:
        """No token sees those at `places`. All keep their positions."""
        return replace(self, visible=torch.ones(1, len(self)).long().index_fill(1, places, 0))

    def text(self, kept: slice | Tensor) -> Inputs:
        """Some of the tokens, none of them visual, each at its position in the whole."""
        tokens = {name: self.tokens[name][..., kept] for name in ("input_ids", "position_ids")}
        wanted = None if self.wanted is None else self.wanted[kept]
        # Without a mask, transformers would take a jump in the positions for a new sequence.
        return Inputs(tokens, torch.ones_like(tokens["input_ids"]), wanted=wanted)


class Model:
    """Works on a twin of the network that it is given, and so never changes that one."""

    def __init__(self, chat: Chat, network: Any) -> None:
        self.chat, self.given = chat, network
        self.network = twin(network, hook.NAME)
        self.decoder = self.network.get_decoder()
        self.encoder = Encoder(self.network, chat.encodings)
        use_onednn(self.network)
        chunk_mlps(self.decoder)
        self._decoder_output: Any = None

    @classmethod
    def load(cls, chat: Chat, layers: Sequence[int] | None = None) -> Self:
        """With `layers`, load only what reading them takes: no later layer and no LM head."""
        chat.check_layers(layers or ())
        return cls._checked(chat, load_network(chat, layers))

    @classmethod
    @contextmanager
    def borrow(cls, network: Any, chat: Chat) -> Iterator[Self]:
        """For a network that is in other use, as in a training loop.

        Its weights must not change within the block. Each block encodes its pictures anew.
        """
        model = cls._checked(chat, network)
        try:
            yield model
        finally:
            model.encoder.forget()

    @classmethod
    def _checked(cls, chat: Chat, network: Any) -> Self:
        from blink.models.probe import probe, refusing  # It runs a Model, so it imports this.

        with refusing(chat):
            model = cls(chat, network)
            probe(model, network)
        return model

    @property
    def depth(self) -> int:
        return len(self.decoder.layers)

    def stock(self, attention: str = "eager") -> Any:
        """The same weights in the network as transformers ships it, with no hook of blink's."""
        return twin(self.given, attention)

    def inputs(self, prompt: Prompt, response: Sequence[int] = ()) -> Inputs:
        """The processor's output, continued over the response as `generate` would."""
        tokens, pixels = prompt.continued(response), prompt.all_pixels(len(response))
        visible = torch.ones_like(tokens["input_ids"])
        known = {**tokens, **pixels, "attention_mask": visible}
        positions = self.network._prepare_position_ids_for_generation(tokens["input_ids"], known)
        tokens |= {"position_ids": positions}
        inputs = Inputs(tokens, visible, pixels, prompt.pictures_key, Boost.of(prompt, self.chat))
        if not (looks := prompt.shown_again(len(response))):
            return inputs
        wanted = torch.arange(len(inputs)) < len(prompt.ids) - 1
        wanted[prompt.places(len(response) + 1)] = True
        parts = [Inputs.alone(prompt), *map(Inputs.alone, looks)]
        return replace(inputs, parts=parts, wanted=wanted)

    def arguments(self, inputs: Inputs) -> dict[str, Any]:
        """On the network's device, with the pixels in its dtype."""
        device, dtype = self.network.device, self.network.dtype

        def placed(value: Any) -> Any:
            if not isinstance(value, Tensor):
                return value
            return value.to(device, dtype if value.is_floating_point() else None)

        named = {**inputs.tokens, **inputs.pixels, "attention_mask": inputs.visible}
        return {name: placed(value) for name, value in named.items()}

    def run(self, inputs: Inputs, attend: hook.Attend = kernels.attend, cache: Any = None) -> Any:
        """The decoder's last hidden states, (batch, tokens, hidden), and no logits yet.

        None if `attend` ends the pass early. `cache` is transformers', and is continued.
        """
        states = None

        def finish(decoder: Any, arguments: Any, output: Any) -> None:
            nonlocal states
            states, self._decoder_output = output.last_hidden_state, type(output)
            raise Finished

        def boosted(call: kernels.Call) -> Tensor:
            return attend(inputs.boost.apply(call) if inputs.boost else call)

        for part in inputs.parts:
            self._encode(part)
        self.encoder.showing = [part.pictures_key for part in inputs.parts or [inputs]]
        caching = {"cache": cache, "use_cache": cache is not None}
        stopping = self.decoder.register_forward_hook(finish)
        with stopping, self.running(), hook.attending(boosted), suppress(Finished):
            self.network(**self.arguments(inputs), **caching)
        return states if states is None or inputs.wanted is None else states[:, inputs.wanted]

    def _encode(self, inputs: Inputs) -> None:
        """Have the encoder know these pictures."""

        def finish(*_: Any) -> None:
            raise Finished

        if not self.encoder.knows(inputs.pictures_key):
            with self.decoder.register_forward_pre_hook(finish):
                self.run(inputs)

    def log_softmax(self, states: Tensor) -> Tensor:
        """(rows, vocabulary), in float32, from a few rows of what `run` gave.

        Some models scale or cap their logits after `lm_head`. So the whole network runs, with a
        decoder that only hands over the states.
        """
        output = self._decoder_output(last_hidden_state=states[None])
        ids = torch.zeros(1, len(states), dtype=torch.long, device=self.network.device)
        forward, self.decoder.forward = self.decoder.forward, lambda *_, **__: output
        try:
            with self.running():
                logits = self.network(input_ids=ids, use_cache=False).logits[0]
                return torch.log_softmax(logits, dim=-1, dtype=torch.float32)
        finally:
            self.decoder.forward = forward

    @contextmanager
    def running(self) -> Iterator[None]:
        """For any pass: no gradients, and no autocast from a training loop around the call."""
        no_autocast = torch.autocast(self.network.device.type, enabled=False)
        with torch.inference_mode(), no_autocast, float32_products(self.network):
            yield

    def run_hiding(self, inputs: Inputs, places: Tensor) -> Tensor:
        """`run`, with the tokens at `places` hidden. Only the states after them are meaningful."""
        hidden = inputs.hiding(places)
        kept = hidden.visible[0].bool()  # type: ignore[index]
        visual = inputs.tokens["input_ids"][0] == self.chat.image_token_id
        if self.chat.left_out or (visual & kept).any():
            return self.run(hidden)
        # No layer has a window or a state that counts tokens, so the picture can be left out.
        return self.run(replace(inputs.text(kept), boost=inputs.boost and inputs.boost.among(kept)))
