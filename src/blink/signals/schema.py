"""The stored forms of signals. docs/signals.md defines every column."""

from collections.abc import Iterable
from dataclasses import replace

import pyarrow as pa

from blink.attention.schema import CONDITIONS
from blink.files import Format
from blink.generation.schema import POSITIONS
from blink.tables import Table

DENSE_PARTS = 16
CURVE_PARTS = 40

# Mean V in equal parts of the reasoning.
DENSE = tuple(f"v_dense_{part:02}" for part in range(DENSE_PARTS))
# `uniform` is the dilution line m/n: the V of attention that ignores content.
MEASURES = ("v", "uniform", "share", "lift", "enrichment")
WINDOWS = tuple(f"{name}_window_{side}" for name in MEASURES for side in ("early", "late"))
# How far the whole answer's log-probability falls under each blindfold, in nats.
DROPS = tuple(f"drop_{condition}" for condition in CONDITIONS if condition != "seeing")
RELIANCE = tuple(
    f"reliance_{span}" for span in ("mean", "thinking_mean", "early", "mid", "late", "answer")
)
# Means over the first 16, 32, …, 8192 reasoning tokens.
PREFIX_TOKENS = tuple(2**power for power in range(4, 14))
PREFIXES = tuple(f"{name}_upto_{n}" for name in ("v", "share", "h") for n in PREFIX_TOKENS)
ANSWER_PROBABILITY = (
    *("p_answer", "p_answer_mean", "p_answer_min", "p_answer_token"),
    *("h_answer_token", "h_answer_max", "margin_answer_token"),
)
KIND = ("guess_rate", "answer_is_number", "answer_is_first_option")
# Between several responses to one item, so no single trace has them.
AGREEMENT = ("agreement", "agreement_words")

COUNTS = (
    "length",
    "reasoning_length",
    "answer_length",
    "prompt_length",
    "visual_tokens",
    "evidence_tokens",
    "window_tokens",
)
SIGNALS = (
    "h_full",
    "h_ans",
    "h_max",
    "perplexity",
    "margin",
    *(f"{name}_{position}" for name in ("v", "a_bbox", "rvar") for position in POSITIONS),
    "v_thinking_auc",
    "a_bbox_thinking_auc",
    "v_reengagement",
    "v_thinking_mean",
    *DENSE,
    "image_nearness",
    "window_reach",
    *WINDOWS,
    *DROPS,
    *RELIANCE,
    *PREFIXES,
    *ANSWER_PROBABILITY,
    "v_answer_token",
    "v_answer_mean",
    "h_thinking",
    "repetition",
    "answer_in_reasoning",
    *KIND,
    *AGREEMENT,
)

# One row for every response. A signal that it does not have is null, never NaN. Format 2 added
# `item`, `reward` and everything from RELIANCE on, and lets the user's own signals follow.
FEATURES = Table(
    "features",
    2,
    pa.schema(
        [
            *[(name, pa.string()) for name in ("model", "dataset", "id", "group", "category")],
            ("item", pa.string()),  # the same for several responses to one item
            # Why the model could not take the item. Every later column is then null.
            ("skipped", pa.string()),
            ("termination", pa.string()),
            ("budget_reached", pa.bool_()),
            # `correct` and `parsed` follow the configured rule; an unparsed answer is wrong.
            ("correct", pa.bool_()),
            ("parsed", pa.bool_()),
            ("correct_robust", pa.bool_()),
            ("correct_paper", pa.bool_()),
            ("reward", pa.float64()),  # the user's own
            *[(name, pa.int32()) for name in COUNTS],
            *[(name, pa.float64()) for name in SIGNALS],
            ("heads", pa.string()),  # see signals/heads.py
        ]
    ),
    group_rows=512,
)


def features_with(columns: Iterable[str]) -> Table:
    """FEATURES, followed by those of the columns that it lacks, as floats."""
    known = set(FEATURES.schema.names)
    own = [(name, pa.float64()) for name in dict.fromkeys(columns) if name not in known]
    return replace(FEATURES, schema=pa.schema([*FEATURES.schema, *own]))


# A cell's normal stops, with each response cut into CURVE_PARTS equal parts.
CURVES = Table(
    "curves",
    1,
    pa.schema(
        [
            ("model", pa.string()),
            ("dataset", pa.string()),
            # One of MEASURES, `reliance`, or `prompt_recent`: 1 where the prompt is still among
            # the recent keys, which distorts share and lift.
            ("measure", pa.string()),
            ("progress", pa.float64()),  # the part's middle, as a fraction of the response
            ("n", pa.int32()),
            *[(name, pa.float64()) for name in ("mean", "q25", "q75")],  # over items
        ]
    ),
)

LAYERS = Format("layers", 1)
