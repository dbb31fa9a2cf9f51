"""How far stored results may be from the reference that `verify` computes."""

from dataclasses import dataclass
from math import isnan, nan, sqrt

import numpy as np
from numpy.typing import NDArray

from blink.errors import BlinkError, ResponsesRefused

# Late tokens follow from the text so far, so a mean over a long response hides a wrong picture.
EARLY_WINDOWS = (64, 256)
_ADVICE = "docs/own-model.md says what to look at."
_CAUSES = {
    "mass": "V differs from eager attention's",
    "place": "the map over visual tokens differs from eager attention's",
    "logprob": "the log-probabilities differ from those stored at generation",
    "worst_logprob": "one log-probability differs from that stored at generation",
}


@dataclass(frozen=True)
class Differences:
    """A gap is a mean difference from the stored log-probabilities: see `gap`."""

    early: float
    """The gap over the first `early_tokens` sampled tokens."""
    control: float
    """The same gap, with blank pictures in place of the item's."""
    early_tokens: int
    # These are not measured once the early tokens have shown that the picture is wrong.
    tokens: int = 0
    """How many tokens were sampled, rather than forced."""
    logprob: float = nan
    """The gap over all of them."""
    worst_logprob: float = nan
    mass: float = nan
    """The mean, over tokens, of the difference in V, as a share of the mean V."""
    place: float = nan
    """The share of the visual attention at the seven positions that lies on other tokens."""

    @property
    def early_limit(self) -> float:
        """Half the way to the control, but within one to two times what rounding can do."""
        noise = rounding(self.early_tokens)
        return min(max(self.control / 2, noise), 2 * noise)


def gap(differences: NDArray[np.float32]) -> float:
    """The mean size, in nats, without the worst 2%: sound engines differ widely on a few."""
    sizes = np.sort(np.abs(differences))
    return float(sizes[: max(1, len(sizes) * 49 // 50)].mean()) if len(sizes) else 0.0


def rounding(tokens: int) -> float:
    """The largest gap of two sound 16-bit engines: 0.06 in the long run, more over a few tokens."""
    return 0.06 + 0.25 / sqrt(max(tokens, 1))


def early_differences(own: NDArray[np.float32], blank: NDArray[np.float32]) -> Differences:
    """The worst early window, from each sampled token's difference with either kind of picture."""
    windows = (Differences(gap(own[:n]), gap(blank[:n]), len(own[:n])) for n in EARLY_WINDOWS)
    return max(windows, key=lambda found: found.early / found.early_limit)


def check_server(differences: NDArray[np.float32]) -> None:
    """Refuse a server's response that these weights score otherwise. NaN marks a forced token."""
    sampled = differences[~np.isnan(differences)]
    for window in (sampled[:n] for n in EARLY_WINDOWS):
        if (found := gap(window)) > (limit := 2 * rounding(len(window))):
            raise ResponsesRefused(
                f"The server's log-probabilities differ from this checkpoint's by {found:.3g} (at "
                f"most {limit:.3g}), so it holds other weights or saw another picture."
            )


def judge(item: str, found: Differences, dtype: str) -> None:
    """Raise ResponsesRefused if generation is at fault, and BlinkError if only the reader is."""
    if found.early > found.early_limit:
        raise ResponsesRefused(
            f"Item {item} failed verification: over its first {found.early_tokens} tokens, the "
            f"log-probabilities differ from those stored at generation by {found.early:.3g} (at "
            f"most {found.early_limit:.3g}; a blank picture gives {found.control:.3g}). It was "
            f"generated with other pictures, positions or weights. {_ADVICE}"
        )
    if isnan(found.logprob):
        raise BlinkError(f"Item {item}: the model's output in {dtype} is not finite. Use float32.")
    exact = dtype == "float32"
    limits = {
        "mass": 1e-3 if exact else 0.05,
        "place": 1e-3 if exact else 0.1,
        "logprob": 1e-3 if exact else rounding(found.tokens),
        "worst_logprob": 1e-2 if exact else np.inf,
    }
    faults = {
        name: f"{_CAUSES[name]} by {getattr(found, name):.3g} (at most {limit:.3g} in {dtype})"
        for name, limit in limits.items()
        if not getattr(found, name) <= limit
    }
    if faults:
        error = ResponsesRefused if faults.keys() & {"logprob", "worst_logprob"} else BlinkError
        raise error(
            f"Item {item} failed verification: {'; '.join(faults.values())}. Generation, the "
            "reader and the checkpoint's own forward pass disagree on positions, pixels, the order "
            f"of the pictures or the weights. {_ADVICE}"
        )
