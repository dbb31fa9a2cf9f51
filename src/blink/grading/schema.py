"""The stored form of a verdict."""

import pyarrow as pa

from blink.tables import Table

TAIL_CHARACTERS = 300

# One row per item, in the order of the generations. A skipped item has only `id` and `answer`.
# The provenance holds `rule`, `match` and `judge`, the judging model's name if there is one.
# Version 2 adds `labelled_by` and `score`.
GRADES = Table(
    "grades",
    2,
    pa.schema(
        [
            ("id", pa.string()),
            # The verdict in force, and whose it is: "rule", "user", or "model" for the judge's.
            ("correct", pa.bool_()),
            ("labelled_by", pa.string()),
            ("overruled", pa.bool_()),  # by the overrides file
            ("score", pa.float64()),  # the configured rule's, from 0 to 1, by the data set's match
            # What the configured rule read, which takes no reference. Unparsed, it read nothing.
            ("parsed", pa.bool_()),
            ("extracted", pa.string()),
            # Without a reference, the rules have no verdict.
            ("correct_robust", pa.bool_()),
            ("correct_paper", pa.bool_()),
            ("extracted_robust", pa.string()),  # with choices, the option's letter
            ("extracted_paper", pa.string()),
            ("answer", pa.string()),  # the reference; with choices, as "(B) its text"
            ("answer_tail", pa.string()),  # the last TAIL_CHARACTERS of the text that was graded
            ("response_key", pa.string()),  # ties an override to the response that was read
        ]
    ),
)
