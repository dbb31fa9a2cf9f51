"""The model behind `Monitor.ask`: a Tracer, held to the setup that the monitor was fitted with."""

from collections.abc import Mapping
from typing import Any

from blink.errors import BlinkError
from blink.models.checkpoint import fetch, same_weights
from blink.tracer import Tracer

# What may differ from the study that a monitor was fitted on.
_FREE = ("checkpoint", "device", "devices", "batch_size")


def fitted_tracer(
    setup: Mapping[str, Any], templates: Mapping[str, Any], **overrides: Any
) -> Tracer:
    fitted = {**setup["model"], **setup["generation"], "layers": setup["layers"]}
    for name, value in overrides.items():
        if name not in _FREE and (name not in fitted or value != fitted[name]):
            raise BlinkError(
                f"This monitor was not fitted for {name}={value!r}. "
                f"Only {', '.join(_FREE)} can be chosen."
            )
    chosen = {**fitted, "revision": setup["revision"], **overrides, "engine": "transformers"}
    weights = fetch(str(chosen.pop("checkpoint", setup["checkpoint"])), setup["revision"])
    if not same_weights(weights, setup["checkpoint"], setup["revision"]):
        raise BlinkError(
            f"This monitor was fitted for {setup['checkpoint']} at revision "
            f"{setup['revision']}, and {weights.name} is at {weights.revision}."
        )
    return Tracer(weights.name, prompts=templates, reliance=False, **chosen)
