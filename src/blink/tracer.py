"""A loaded model that turns questions into traces: the one place where generating and reading
are joined."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from pathlib import Path
from threading import RLock
from typing import Any

from platformdirs import user_cache_path

from blink.attention.reader import Reader
from blink.attention.reliance import reliance
from blink.attention.replay import replay, replay_and_score
from blink.attention.tolerances import check_server
from blink.data.question import Question
from blink.data.settings import PromptSettings
from blink.digests import load_digests, save_digests
from blink.errors import BlinkError, ResponsesRefused
from blink.files import digest
from blink.generation.draft import Engine
from blink.generation.engines.transformers import TransformersEngine
from blink.generation.generate import Outcome, generate
from blink.generation.given import Given, given_response
from blink.generation.request import Request
from blink.generation.response import Response
from blink.generation.settings import GenerationSettings
from blink.generation.spans import find_spans
from blink.grounding import grounding_layers
from blink.models.chat import Chat, Prompt, Unusable
from blink.models.checkpoint import Checkpoint, fetch
from blink.models.devices import fitting
from blink.models.model import Model
from blink.models.settings import ModelSettings
from blink.settings import divide
from blink.signals.registry import load_signals
from blink.trace import Trace


class Tracer:
    """`checkpoint` is a hub id, a folder, or a loaded model, which then needs its `processor`.

    A loaded model is left as it was found, and each call sees its weights as they are then.
    `settings` are the keys of `models.<name>` and of `generation`, `prompts` is that section of a
    configuration, and `signals` names files of your own. Without `reliance`, a trace is faster.
    """

    def __init__(
        self,
        checkpoint: Any,
        *,
        processor: Any = None,
        prompts: Mapping[str, Any] | None = None,
        signals: Iterable[str | Path] = (),
        reliance: bool = True,
        **settings: Any,
    ) -> None:
        named = isinstance(checkpoint, str | Path)
        if named == (processor is not None):
            raise BlinkError(
                "Give a hub id or a folder alone, or a loaded model with `processor=`."
            )
        name = str(checkpoint) if named else getattr(checkpoint, "name_or_path", "") or "model"
        self.settings, self.generation = divide(
            settings | {"checkpoint": name}, ModelSettings, GenerationSettings
        )
        if self.generation.engine == "vllm":
            raise BlinkError(
                "A Tracer holds the model itself, so vLLM would be a second copy. Leave `engine` "
                "out, or use `engine='server'` with a running vLLM."
            )
        self.generation.check_engine_for(self.settings)
        (self.templates,) = divide(prompts or {}, PromptSettings)
        self.own_signals = load_signals([signals] if isinstance(signals, str | Path) else signals)
        self.reliance = reliance
        self.weights: Checkpoint | None = None
        """None for a model that was given in memory."""
        self._lock = RLock()
        if named:
            cache = user_cache_path("blink")
            load_digests(cache / "digests.json")  # A large local checkpoint is read only once.
            self.weights = fetch(name, self.settings.revision)
            save_digests(cache / "digests.json")
            probes = cache / "probes" / digest(self.weights.revision)
            self.chat = Chat.load(self.weights.folder(), self.settings, probes=probes)
            with fitting(name):
                self._model = Model.load(self.chat)
        else:
            if placed := {"dtype", "device", "devices", "revision"} & settings.keys():
                raise BlinkError(f"A loaded model is run as it is, so {min(placed)} cannot be set.")
            self.chat, self._network = Chat.of(checkpoint, processor, self.settings), checkpoint

    def __repr__(self) -> str:
        return f"<Tracer of {self.settings.checkpoint}>"

    @cached_property
    def layers(self) -> list[int]:
        """Those that were set, or else calibrated on a built-in task, once for these weights."""
        if self.settings.layers:
            return self.settings.layers
        with self._lock, self.model() as model:
            return grounding_layers(model, self.weights, self.generation, self.templates)

    def trace(
        self,
        images: Any,
        question: Any = None,
        choices: Any = None,
        response: Any = None,
        *,
        precision: Any = None,
        prompt: Any = None,
        id: str | None = None,
    ) -> Trace:
        """Generate a response and read it, or read the `response` given, as text or token ids.

        `images` is a path, a PIL image, an array or bytes, or a list of them. `prompt`, a text or
        chat messages, is your exact turn in place of `question` and the templates. `id` seeds the
        sampling as an item's id does in a study.
        """
        one = {"question": question, "choices": choices, "response": response, "id": id}
        one |= {"images": images, "precision": precision, "prompt": prompt}
        return self.trace_many([one])[0]

    def trace_many(self, items: Iterable[Mapping[str, Any]]) -> list[Trace]:
        """Each item holds the arguments of `trace`. Their responses are sampled in batches."""
        items = list(items)
        questions, responses, ids = [], [], []
        for item in map(dict, items):
            responses.append(item.pop("response", None))
            ids.append(item.pop("id", None))
            questions.append(self.question(**item))
        traces = {}
        for index, outcome in self.run(questions, responses, ids):
            if isinstance(outcome, Unusable):
                which = f"Item {index}" if len(items) > 1 else "This question"
                raise BlinkError(f"{which} cannot be traced: {outcome}.") from outcome
            traces[index] = outcome
        return [traces[index] for index in range(len(items))]

    def question(
        self,
        images: Any = None,
        question: Any = None,
        choices: Any = None,
        precision: Any = None,
        prompt: Any = None,
        **unknown: Any,
    ) -> Question:
        """The arguments of `trace`, checked and laid out by this tracer's templates."""
        if unknown:
            raise BlinkError(f"An item holds the arguments of `trace`, and {min(unknown)} is none.")
        if prompt is None:
            return Question.of(images, question, choices, precision, self.templates)
        if question is not None:
            raise BlinkError(
                "Give a `question` for the templates, or your exact `prompt`: not both."
            )
        return Question.exact(images, prompt, choices, precision)

    def run(
        self,
        questions: Sequence[Question],
        responses: Sequence[Given | None] | None = None,
        ids: Sequence[str | None] | None = None,
    ) -> list[tuple[int, Trace | Unusable]]:
        """Each question's index, with its trace or with why the model cannot take it."""
        given = responses or [None] * len(questions)
        requests = list(map(Request.of, questions, ids or [None] * len(questions), strict=True))
        index = {request: at for at, request in enumerate(requests)}
        found: list[tuple[int, Trace | Unusable]] = []
        with self._lock, self.model() as model, fitting(self.settings.checkpoint):
            for request, outcome in self._respond(model, dict(zip(requests, given, strict=True))):
                at = index[request]
                if isinstance(outcome, Unusable):
                    found.append((at, outcome))
                else:
                    found.append((at, self.read(model, questions[at], request.id, *outcome)))
        return sorted(found, key=lambda pair: pair[0])

    def follow(
        self, coming: Iterable[tuple[Question, Request] | None]
    ) -> Iterator[tuple[Request, Trace | Unusable]]:
        """Sample and read questions that join the batch as they come, and yield each when done.

        None says that none is waiting just now. It ends at a None while no response is under way.
        """
        questions: dict[Request, Question] = {}

        def requests() -> Iterator[Request | None]:
            for asked in coming:
                if asked:
                    questions[asked[1]] = asked[0]
                yield asked[1] if asked else None

        with self._lock, self.model() as model, fitting(self.settings.checkpoint):
            sampled = generate(self.chat, self.engine(model), requests(), self.generation)
            for request, outcome in sampled:
                question = questions.pop(request)
                if isinstance(outcome, Unusable):
                    yield request, outcome
                    continue
                try:
                    yield request, self.read(model, question, request.id, *outcome)
                except ResponsesRefused as reason:  # The others may still be sound.
                    yield request, Unusable(str(reason))

    def model(self) -> AbstractContextManager[Model]:
        """The model, for as long as its weights stay as they are."""
        return nullcontext(self._model) if self.weights else Model.borrow(self._network, self.chat)

    def engine(self, model: Model) -> Engine:
        if self.generation.engine != "server":
            return TransformersEngine(model, self.generation, self.layers)
        from blink.generation.engines.server import ServerEngine

        return ServerEngine(self.chat, self.generation)

    def read(
        self,
        model: Model,
        question: Question,
        id: str,
        prompt: Prompt,
        response: Response,
        reader: Reader | None = None,
    ) -> Trace:
        """`reader` has read the attention while decoding. Without it, one replay gives the
        attention, a given response's numbers, and half of the reliance."""
        spans = find_spans(response, self.settings.reasoning_tags)
        replayed = (model, prompt, response.token_ids, spans.positions, self.layers)
        relied = None
        served = self.generation.engine == "server" and response.is_scored
        if reader:
            attention = reader.attention(spans.positions, every_token=True)
            if self.reliance:
                sighted = response.logprob if model.network.dtype.itemsize >= 4 else None
                relied = reliance(model, prompt, response.token_ids, sighted)
        elif self.reliance or served or not response.is_scored:
            attention, scores = replay_and_score(*replayed, every_token=True)
            if served:
                check_server(scores.logprob - response.logprob)
            response = response if response.is_scored else response.scored(**vars(scores))
            if self.reliance:
                relied = reliance(model, prompt, response.token_ids, scores.logprob)
        else:
            attention = replay(*replayed, every_token=True)
        return Trace(
            response,
            spans,
            attention,
            relied,
            question=question.text,
            choices=question.choices or None,
            precision=question.precision,
            sources=question.pictures,
            picture_order=question.picture_order,
            id=id,
            model=self.settings.checkpoint,
            opener=prompt.opener,
            own_signals=self.own_signals,
        )

    def _respond(
        self, model: Model, requests: Mapping[Request, Given | None]
    ) -> Iterator[tuple[Request, Outcome]]:
        for request, given in requests.items():
            if given is not None:
                try:
                    prompt, response = given_response(self.chat, request, given, self.generation)
                    yield request, (prompt, response, None)
                except Unusable as reason:
                    yield request, reason
        if to_sample := [request for request, given in requests.items() if given is None]:
            yield from generate(self.chat, self.engine(model), to_sample, self.generation)
