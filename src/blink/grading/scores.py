"""The scores that benchmarks customarily give, each from 0 to 1."""

from collections.abc import Sequence

from rapidfuzz.distance import Levenshtein

RELAXED_TOLERANCE = "0.05"
"""ChartQA's relaxed accuracy lets a number be off by this share of the reference."""
PASS_MARK = 0.5
"""Statistics need right or wrong. A response is right if its score is above this."""


def anls(given: str, references: Sequence[str]) -> float:
    """DocVQA: one minus the normalised edit distance to the nearest reference, if above a half."""
    ours, *theirs = (" ".join(text.lower().split()) for text in (given, *references))
    similarity = max(Levenshtein.normalized_similarity(ours, text) for text in theirs)
    return similarity if similarity > PASS_MARK else 0.0


def vqa_accuracy(agrees: Sequence[bool]) -> float:
    """VQA: a third for each person who agrees, averaged over leaving each of them out.

    Of ten answers, one to four that agree give 0.3, 0.6, 0.9 and 1. With fewer than four answers
    no response could score 1, so then any one of them is enough.
    """
    if len(agrees) < 4:
        return float(any(agrees))
    return sum(min(3, sum(agrees) - left_out) for left_out in agrees) / (3 * len(agrees))
