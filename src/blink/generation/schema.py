"""The stored form of a response."""

import pyarrow as pa

from blink.tables import Table

POSITIONS = ("start", "early", "mid", "late", "end_think", "ans_start", "ans_end")
TERMINATIONS = ("normal_stop", "max_tokens", "max_tokens_loop")

GENERATIONS = Table(
    "generations",
    2,
    pa.schema(
        [
            ("id", pa.string()),
            ("prompt_key", pa.string()),
            # Why the model could not take the item. Every later column is then null.
            ("skipped", pa.string()),
            ("prompt_token_ids", pa.list_(pa.int32())),
            ("token_ids", pa.list_(pa.int32())),
            # One value per entry of token_ids. The three numbers are null at forced tokens.
            ("pieces", pa.list_(pa.string())),  # the text that each token adds
            ("entropy", pa.list_(pa.float32())),  # Eq. 1, in bits
            ("logprob", pa.list_(pa.float32())),  # of the sampled token, in nats
            ("margin", pa.list_(pa.float32())),  # best minus second-best probability
            # Indices into token_ids, in the order of POSITIONS; -1 where the span is empty.
            # Reasoning runs from start to end_think, the answer from ans_start to ans_end.
            ("positions", pa.list_(pa.int32())),
            ("reasoning_text", pa.string()),
            ("answer_text", pa.string()),  # A.3's evaluation text: what the grader reads
            ("termination", pa.string()),
            ("think_end_found", pa.bool_()),
            ("parser_mode", pa.string()),
            ("budget_reached", pa.bool_()),  # prompted reasoning was cut at its budget
            # Since format 2. `Response` says what they mean.
            ("stop", pa.string()),
            ("prompt_end", pa.string()),
            ("cue", pa.list_(pa.int32())),
            ("separate_reasoning", pa.bool_()),
        ]
    ),
    group_rows=16,
)
