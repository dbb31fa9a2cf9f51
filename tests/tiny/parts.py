"""What the tiny checkpoints share. A recipe gives (processor, config class, text, the rest)."""

import transformers as tf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

TOWER = {"num_hidden_layers": 2, "hidden_size": 32, "intermediate_size": 48}
TOWER |= {"num_attention_heads": 2}
EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 32}

_TEMPLATE = (
    "{%% for m in messages %%}<|im_start|>{{ m.role }}\n{%% for part in m.content %%}"
    "{%% if part.type == 'image' %%}%s{%% else %%}{{ part.text }}{%% endif %%}"
    "{%% endfor %%}<|im_end|>\n{%% endfor %%}"
    "{%% if add_generation_prompt %%}<|im_start|>assistant\n%s{%% endif %%}"
)


def template(image, reply=""):
    """`image` stands for a picture, and `reply` ends the prompt."""
    return _TEMPLATE % (image, reply)


def byte_tokenizer(specials, **named):
    """One token for each byte, then the control tokens. `named` ones become attributes."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    backend = Tokenizer(models.BPE({char: i for i, char in enumerate(alphabet)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    backend.add_special_tokens(
        ["<|im_start|>", "<|im_end|>", "<|pad|>", *specials, *named.values()]
    )
    backend.add_tokens(["<think>", "</think>"])
    return tf.PreTrainedTokenizerFast(
        tokenizer_object=backend,
        eos_token="<|im_end|>",
        pad_token="<|pad|>",
        extra_special_tokens=named,
    )
