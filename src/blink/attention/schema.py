"""The stored forms of attention. Matrices are flat and row-major; m counts visual tokens."""

import pyarrow as pa

from blink.tables import Table

RECENT_KEYS = 32
TIME_BINS = 32
# With two more edges for each of POSITIONS, 6 layers of 16 heads take at most 49 kB.
HEAD_BINS = 112

_FLOATS = pa.list_(pa.float32())
_ITEM = [("id", pa.string()), ("prompt_key", pa.string()), ("skipped", pa.string())]
_VISUAL_TOKENS = [
    ("visual_index", pa.list_(pa.int32())),  # (m,) place in the prompt
    # (m, 4) x0, y0, x1, y1 as fractions of the token's picture. Null without a model's geometry.
    ("rects", _FLOATS),
    ("rect_picture", pa.list_(pa.int32())),  # (m,) index into the prompt's pictures
]

# Means over heads and grounding layers. Response token t has the row that produced it: the query
# at prompt_length + t - 1, which sees prompt_length + t keys.
ATTENTION = Table(
    "attention",
    2,
    pa.schema(
        [
            *_ITEM,
            *_VISUAL_TOKENS,
            ("prompt_length", pa.int32()),
            # Per response token. These four sum to 1.
            ("first", _FLOATS),  # the first token of the prompt, a sink, and any learned sinks
            ("image", _FLOATS),  # V, Eq. 4
            ("text", _FLOATS),  # the rest of the prompt
            ("response", _FLOATS),
            # The last RECENT_KEYS keys, the query's own included and the first token never.
            ("recent", _FLOATS),
            ("recent_image", _FLOATS),  # the visual tokens among them
            ("position_maps", _FLOATS),  # (7, m), null where the position does not exist
            ("bin_edges", pa.list_(pa.int32())),  # bin b is tokens edges[b] to edges[b + 1] - 1
            ("bin_maps", _FLOATS),  # (bins, m), the mean of each bin; bins = min(TIME_BINS, tokens)
            # Since format 2: each head's mass on the image, in bins in which each of POSITIONS
            # stands alone.
            ("layers", pa.list_(pa.int32())),
            ("head_edges", pa.list_(pa.int32())),
            ("head_bins", _FLOATS),  # (layers, heads, bins), the mean of each bin
            # Null unless pictures were shown again. Their mass is then in `image` and in the maps.
            ("again_index", pa.list_(pa.int32())),  # the places of their visual tokens
            ("key_counts", pa.list_(pa.int32())),  # how many keys each token's row sees
        ]
    ),
    group_rows=8,
)

CALIBRATION = Table(
    "calibration",
    2,
    pa.schema(
        [
            *_ITEM,
            *_VISUAL_TOKENS,
            # (layers, m): the last prompt token's row, averaged over heads. Null where left out.
            ("layer_maps", _FLOATS),
            # Since format 2. For each layer, why it cannot be a grounding layer; "" if it can.
            ("left_out", pa.list_(pa.string())),
        ]
    ),
    group_rows=8,
)

RELIANCE = Table(
    "reliance",
    1,
    # Per response token, in nats: its log-probability minus that with the picture hidden.
    pa.schema([*_ITEM, ("reliance", _FLOATS)]),
    group_rows=64,
)

# SIGHTED hides nothing. A cut hides the image from the row that produces that position's token,
# and from all later rows: it blocks direct reads only. `blind` hides the image from every token
# after it. `evidence` and `control` do as `blind` for the boxed tokens, and for as many others.
CUTS = ("start", "early", "mid", "late", "end_think", "ans_start")
SIGHTED = "seeing"  # as format 1 named the column
CONDITIONS = (SIGHTED, *CUTS, "blind", "evidence", "control")

BLINDFOLD = Table(
    "blindfold",
    1,
    pa.schema(
        [
            *_ITEM,
            # Under each condition, the log-probability in nats of each answer token, from
            # ans_start to ans_end. The last two are null without boxes.
            *[(condition, _FLOATS) for condition in CONDITIONS],
        ]
    ),
)

# How far an item's stored results are from the reference; see attention.tolerances.Differences.
_GAPS = ("mass", "place", "logprob", "worst_logprob", "early", "control")
VERIFICATION = Table(
    "verification",
    2,
    pa.schema(
        [
            *_ITEM,
            *[(name, pa.float64()) for name in _GAPS],
            ("early_tokens", pa.int32()),
            ("tokens", pa.int32()),
        ]
    ),
)
