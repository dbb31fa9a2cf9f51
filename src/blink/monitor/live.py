"""The model behind a monitor: a Tracer, held to the setup that the monitor was fitted with."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from blink.data.question import Question
from blink.errors import BlinkError
from blink.generation.request import Request
from blink.grading.grade import read_answer
from blink.models.chat import Unusable
from blink.models.checkpoint import Checkpoint, fetch, same_weights
from blink.monitor.inputs import family_of
from blink.monitor.reading import Reading
from blink.monitor.record import Record
from blink.signals.agreement import agreement
from blink.signals.registry import load_signals
from blink.trace import Trace
from blink.tracer import Tracer

# What may differ from the study that a monitor was fitted on.
_FREE = ("checkpoint", "device", "devices", "batch_size", "server", "signals", "family")
_HUB_COMMIT_LENGTH = 40


def fitted_tracer(record: Record, near: Iterable[Path], overrides: Mapping[str, Any]) -> Tracer:
    """`near` are the folders from which the study may have named a local checkpoint."""
    setup, asking = record.setup or {}, record.asking
    fitted = {**setup["model"], **setup["generation"], "layers": setup["layers"]}
    fitted |= {"reasoning_tags": asking.reasoning_tags, "family": asking.family}
    for name, value in overrides.items():
        if name not in _FREE and (name not in fitted or value != fitted[name]):
            raise BlinkError(
                f"This monitor was not fitted for {name}={value!r}. "
                f"Only {', '.join(_FREE)} can be chosen."
            )
    # A monitor's file is data, so it never decides which code is run.
    if (asking.family or "").endswith(".py") and "family" not in overrides:
        raise BlinkError(f"This monitor's model needs {asking.family}. Give it as `family`.")
    chosen = {**fitted, "revision": setup["revision"], **overrides}
    chosen["engine"] = "server" if "server" in overrides else "transformers"

    files = chosen.pop("signals", ())
    files = [files] if isinstance(files, str | Path) else files
    families = {name: family_of(name) for name in record.policy.signals}
    own = [name for name, family in families.items() if family == "own"]
    if own and not load_signals(files):
        raise BlinkError(
            f"This monitor reads your own signal {own[0]}. Give the file that defines it as "
            f"`signals`, or refit with `ignore={own}`."
        )
    named = chosen.pop("checkpoint", None)
    weights = _weights(setup, [str(named)] if named else _places(record, near))
    reliance = bool(own) or "reliance" in families.values()  # An own signal may read it.
    return Tracer(
        weights.name, prompts=record.templates, signals=files, reliance=reliance, **chosen
    )


def _places(record: Record, near: Iterable[Path]) -> list[str]:
    setup = record.setup or {}
    name = setup["checkpoint"]
    if len(setup["revision"].partition("+")[0]) == _HUB_COMMIT_LENGTH:
        return [name]
    places = [Path(name), *(folder / name for folder in near)]
    if found := [str(place) for place in places if any(place.glob("*config.json"))]:
        return found
    raise BlinkError(
        f"This monitor is for the weights in the folder {name}, which is not there. "
        "Say where they are now with `checkpoint`."
    )


def _weights(setup: Mapping[str, Any], places: Sequence[str]) -> Checkpoint:
    for place in places:
        weights = fetch(place, setup["revision"])
        if same_weights(weights, setup["checkpoint"], setup["revision"]):
            return weights
    raise BlinkError(
        f"This monitor was fitted for {setup['checkpoint']} at revision "
        f"{setup['revision']}, and {weights.name} is at {weights.revision}."
    )


def requests_for(record: Record, question: Question, seed: int | None = None) -> list[Request]:
    """The one whose response is judged, and any whose responses are compared with it."""
    first = Request.of(question)
    name = first.id if seed is None else f"{first.id} {seed}"
    others = (f"{name}#{number}" for number in range(2, record.responses + 1))
    return [replace(first, id=id) for id in (name, *others)]


def reading_of(record: Record, outcomes: Sequence[Trace | Unusable]) -> Reading:
    """From the outcomes of `requests_for`, in their order."""
    trace = outcomes[0]
    if isinstance(trace, Unusable):
        return Reading(None, {"skipped": str(trace), "termination": None, "parsed": False}, None)
    answer = read_answer(
        trace.spans.answer_text, trace.choices, trace.precision, record.asking.rule
    )
    agreed = agreement([outcome for outcome in outcomes if isinstance(outcome, Trace)])[0]
    return Reading(trace, trace.signals | agreed | {"parsed": answer is not None}, answer)


def read_questions(record: Record, tracer: Tracer, questions: Sequence[Question]) -> list[Reading]:
    requests = [requests_for(record, question) for question in questions]
    asked = [(q, request) for q, own in zip(questions, requests, strict=True) for request in own]
    outcomes = dict(tracer.follow(asked))
    return [reading_of(record, [outcomes[request] for request in own]) for own in requests]
