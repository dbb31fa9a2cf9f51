"""Measures of visual attention that adding keys does not move, and the windows they compare."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from blink.attention.attention import Attention
from blink.attention.schema import RECENT_KEYS
from blink.signals.ratio import Floats, Ratio, mean_of

if TYPE_CHECKING:
    from blink.trace import Trace

# A wider early window would blur a decay that is over within the first few hundred tokens.
WIDEST_WINDOW = 64
NARROWEST_WINDOW = 8
# In tokens. A power law is a mixture of exponentials, so these stand for it too.
_RECENCY_SCALES = np.geomspace(16, 4096, 5)


def key_counts(attention: Attention) -> NDArray[np.int64]:
    """n: how many keys the row that produced each response token sees."""
    if attention.key_counts is not None:
        return attention.key_counts.astype(np.int64)
    return attention.prompt_length + np.arange(len(attention.image))


def visual_places(attention: Attention) -> NDArray[np.int32]:
    """In order, with those of any picture that was shown again."""
    again = () if attention.again_index is None else (attention.again_index,)
    return np.sort(np.concatenate([attention.visual_index, *again]))


def dilution_line(attention: Attention) -> Floats:
    """m/n: the V of attention that ignores content."""
    keys = key_counts(attention)
    return np.searchsorted(visual_places(attention), keys) / keys


def image_share(attention: Attention) -> Ratio:
    """V over the mass on the whole prompt but its first token."""
    image = attention.image.astype(np.float64)
    return Ratio(image, image + attention.text)


def lift(attention: Attention) -> Ratio:
    """The mass on distant visual tokens, over what an even spread on distant keys gives them."""
    image, text, response, recent, recent_image = (
        getattr(attention, name).astype(np.float64)
        for name in ("image", "text", "response", "recent", "recent_image")
    )
    first_recent = key_counts(attention) - RECENT_KEYS
    visual = visual_places(attention)
    distant_visual = np.searchsorted(visual[visual > 0], first_recent)
    expected = (image + text + response - recent) * distant_visual / np.maximum(first_recent - 1, 1)
    return Ratio(np.where(distant_visual > 0, image - recent_image, 0), expected)


def enrichment(attention: Attention, evidence: NDArray[np.bool_]) -> Ratio:
    """RVAR over the boxes' share of the visual tokens. Each token takes its time bin's value."""
    maps = attention.bin_maps.astype(np.float64)
    widths = np.diff(attention.bin_edges)
    return Ratio(
        np.repeat(maps[:, evidence].sum(axis=1), widths),
        np.repeat(maps.sum(axis=1), widths) * evidence.mean(),
    )


def measures(attention: Attention, evidence: NDArray[np.bool_]) -> dict[str, Ratio]:
    """Each of MEASURES that the item has. Enrichment needs tokens in and out of the boxes."""
    found = {
        "v": mean_of(attention.image),
        "uniform": mean_of(dilution_line(attention)),
        "share": image_share(attention),
        "lift": lift(attention),
    }
    if evidence.any() and not evidence.all():
        found["enrichment"] = enrichment(attention, evidence)
    return found


def image_nearness(attention: Attention) -> float:
    """The most that a preference for recent tokens can favour an image token over a text token.

    Such a preference wears off as the response grows, so above 1 it can pass for fading.
    """
    places = np.arange(1, attention.prompt_length)
    visual = np.isin(places, attention.visual_index)
    if visual.all() or not visual.any():
        return np.nan
    weights = np.exp((places - places[-1]) / _RECENCY_SCALES[:, None])
    text = np.maximum(weights[:, ~visual].mean(axis=1), 1e-12)
    return float((weights[:, visual].mean(axis=1) / text).max())


def window_edges(start: int, end_think: int) -> NDArray[np.int64] | None:
    """Where the early window begins and ends, then the late one. None if the trace is too short.

    The early one waits until the prompt has left the recent keys. The two are equally wide, so
    that noise biases neither, and at least that width apart.
    """
    first, stop = max(start, RECENT_KEYS), end_think + 1
    width = min(WIDEST_WINDOW, (stop - first) // 3)
    if width < NARROWEST_WINDOW:
        return None
    return np.array([first, first + width, stop - width, stop])


def windows(trace: Trace) -> dict[str, float]:
    """Each measure in the early window and in the late one."""
    span = trace.reasoning_span
    if (edges := window_edges(span.start, span.stop - 1)) is None:
        return {}
    signals = {
        "image_nearness": image_nearness(trace.attention),
        "window_tokens": edges[1] - edges[0],
        "window_reach": (edges[2] - edges[0]) / (span.stop - span.start),
    }
    for name, measure in trace.measures.items():
        signals[f"{name}_window_early"], _, signals[f"{name}_window_late"] = measure.over(edges)
    return signals
