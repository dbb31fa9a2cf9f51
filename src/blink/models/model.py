"""A checkpoint with its weights, run one stretch of tokens at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from blink.models import hook
from blink.models.chat import Chat, Prompt
from blink.models.encoder import Encoder
from blink.models.loading import load_network
from blink.models.tuning import chunk_mlps, use_onednn

_LOGIT_ROWS = 128


@dataclass(frozen=True)
class Inputs:
    """What the decoder takes for n tokens of one sequence."""

    embeddings: Tensor  # (n, hidden)
    positions: Tensor  # (n,) or (axes, n)
    visual: Tensor  # (n,) bool
    levels: Tensor  # (levels - 1, m, hidden)

    def after(self, start: int) -> "Inputs":
        seen = int(self.visual[:start].sum())
        return Inputs(
            self.embeddings[start:],
            self.positions[..., start:],
            self.visual[start:],
            self.levels[:, seen:],
        )


class Model:
    def __init__(self, chat: Chat, network: Any) -> None:
        self.chat, self.network = chat, network.eval().requires_grad_(False)
        self.decoder = network.get_decoder()
        network.set_attn_implementation({"text_config": hook.NAME})
        use_onednn(network)
        chunk_mlps(self.decoder)
        self.encode = Encoder(chat, network)

    @classmethod
    def load(cls, chat: Chat, layers: Sequence[int] | None = None) -> "Model":
        """With `layers`, load only what reading them takes: no later layer and no LM head."""
        return cls(chat, load_network(chat, layers))

    @property
    def depth(self) -> int:
        return len(self.decoder.layers)

    def inputs(self, prompt: Prompt, response: Sequence[int] = ()) -> Inputs:
        pixels = [picture.pixels for picture in prompt.pictures]
        visual = torch.from_numpy(prompt.visual)
        head = self.chat.family.positions(self.network, torch.tensor(prompt.ids), visual, pixels)
        # Every axis of a response token counts on from the prompt's largest position.
        tail = head.max() + 1 + torch.arange(len(response)).expand(*head.shape[:-1], -1)
        embeddings = self.embed([*prompt.ids, *response])
        device = embeddings.device
        features = torch.cat([self.encode(picture) for picture in prompt.pictures], dim=1)
        features = features.to(embeddings)
        visual = torch.cat([visual, visual.new_zeros(len(response))]).to(device)
        embeddings[visual] = features[0]
        return Inputs(embeddings, torch.cat([head, tail], dim=-1).to(device), visual, features[1:])

    def embed(self, token_ids: Sequence[int]) -> Tensor:
        table = self.network.get_input_embeddings()
        return table(torch.tensor(token_ids, device=self.network.device))

    def run(self, inputs: Inputs, attend: hook.Attend) -> Tensor:
        """The last hidden states, (n, hidden)."""
        extras = self.chat.family.decoder_extras(inputs.visual, inputs.levels)
        embeddings, positions = inputs.embeddings[None], inputs.positions.unsqueeze(-2)
        return self._decode(embeddings, positions, attend, **extras)[0]

    def step(self, tokens: Sequence[int], positions: Sequence[int], attend: hook.Attend) -> Tensor:
        """The last hidden states, (rows, hidden), of one text token for each row of a batch."""
        embeddings = self.embed(tokens)[:, None]
        at = torch.tensor(positions, device=embeddings.device)[:, None]
        return self._decode(embeddings, at, attend)[:, 0]

    def log_softmax(self, hidden: Tensor) -> Tensor:
        return torch.log_softmax(self.network.lm_head(hidden), dim=-1, dtype=torch.float32)

    def logprobs(self, hidden: Tensor, tokens: Sequence[int]) -> Tensor:
        """Each row's log-probability of its token. Only a few rows of logits exist at a time."""
        targets = torch.tensor(tokens)[:, None]
        parts = []
        for rows, wanted in zip(hidden.split(_LOGIT_ROWS), targets.split(_LOGIT_ROWS), strict=True):
            scores = self.log_softmax(rows)
            parts.append(scores.gather(1, wanted.to(scores.device))[:, 0])
        return torch.cat(parts).cpu()

    def _decode(
        self, embeddings: Tensor, positions: Tensor, attend: hook.Attend, **extras: Any
    ) -> Tensor:
        with hook.attending(attend), torch.inference_mode():
            output = self.decoder(
                inputs_embeds=embeddings, position_ids=positions, use_cache=False, **extras
            )
        return output.last_hidden_state
