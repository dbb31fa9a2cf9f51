"""The server engine against a loopback imitation of `vllm serve`."""

import json
import threading
import time
import traceback
from base64 import b64decode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from scipy import stats

from blink.errors import BlinkError
from blink.generation.engines import endpoint
from blink.generation.engines.server import ServerEngine
from blink.generation.generate import generate
from blink.generation.settings import GenerationSettings
from blink.models.chat import Chat, Picture
from blink.models.settings import ModelSettings
from tests.reference import PICTURES, item, rows_of

KEY = "sesame-4711"
CHAT, TOKENS = "/v1/chat/completions", "/inference/v1/generate"
RANKED = stats.zipf.logpmf(np.arange(1, 40), 1.5)
ITEMS = [item(str(n), ["wide", "tall"][: 1 + n % 2], f"Question {n}?") for n in range(6)]


def pictures_of(body):
    parts = body.get("content_parts") or [
        part["image_url"] for part in body["messages"][-1]["content"] if "image_url" in part
    ]
    return [Image.open(BytesIO(b64decode(part["url"].partition(",")[2]))) for part in parts]


class Imitation(ThreadingHTTPServer):
    """Builds prompts with the checkpoint's own processor, and samples `says` at rank `rank`."""

    def __init__(self, chat):
        super().__init__(("127.0.0.1", 0), Handler)
        self.chat, self.size_limit = chat, chat.size_limit
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.cards = [{"id": chat.settings.checkpoint, "root": "/models/copy"}]
        self.says = chat.encode("Hm.</think>B<|im_end|>")
        self.rank, self.ranked, self.message = 2, RANKED, {}
        self.interfere = lambda path, body: None
        self.seen, self.processing = [], threading.Lock()

    def asked(self, path=CHAT):
        return [body for route, _, body in self.seen if route == path and pictures_of(body)]

    def prompt_ids(self, body):
        processor, images = self.chat.processor, pictures_of(body)
        if "token_ids" in body:
            grids = processor.image_processor(images, **self.size_limit)["image_grid_thw"]
            sizes = (int(np.prod(grid.tolist())) // 4 for grid in grids)
            image = processor.image_token_id
            return [t for t in body["token_ids"] for _ in range(next(sizes) if t == image else 1)]
        messages = json.loads(json.dumps(body["messages"]).replace('"image_url",', '"image",'))
        text = processor.apply_chat_template(messages, add_generation_prompt=True)
        return processor(text=[text], images=images or None, **self.size_limit)["input_ids"][0]

    def answer(self, body):
        sampling = body.get("sampling_params", body)
        tokens = self.says[: sampling["max_tokens"]]
        ranks = [self.rank, *(rank for rank in range(30) if rank != self.rank)]
        ranks = ranks[: body.get("top_logprobs") or sampling["logprobs"]]
        name = "token_id" if "token_ids" in body else "token"
        listed = [{name: rank, "logprob": self.ranked[rank]} for rank in ranks]
        content = [listed[0] | {"top_logprobs": listed}] * len(tokens)
        choice = {"token_ids": tokens, "logprobs": {"content": content}, "message": self.message}
        with self.processing:
            return {"prompt_token_ids": self.prompt_ids(body), "choices": [choice]}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.path, self.headers, None))
        self.send(*self.server.interfere(self.path, None) or (200, {"data": self.server.cards}))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append((self.path, self.headers, body))
        self.send(*self.server.interfere(self.path, body) or (200, self.server.answer(body)))

    def send(self, status, content=None, headers=()):
        if status is None:
            return  # The connection just closes.
        self.send_response(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass


def error(message):
    return {"error": {"message": message, "type": "Error", "param": None, "code": 0}}


@pytest.fixture(scope="module")
def chat(checkpoint):
    settings = ModelSettings(checkpoint="maker/small", max_image_tokens=12)
    return Chat.load(checkpoint("glm4v"), settings)


@pytest.fixture
def pauses(monkeypatch):
    monkeypatch.setattr(endpoint, "sleep", (taken := []).append)
    return taken


@pytest.fixture
def server(chat, monkeypatch, pauses):
    monkeypatch.setenv("VLLM_API_KEY", KEY + "\n")
    with Imitation(chat) as imitation:
        threading.Thread(target=imitation.serve_forever, args=(0.002,), daemon=True).start()
        yield imitation
        imitation.shutdown()


@pytest.fixture
def prompted(chat, monkeypatch):
    script = {"reasoning": "prompted", "reasoning_tokens": 5}
    monkeypatch.setattr(chat, "settings", chat.settings.model_copy(update=script))


def results(server, items=ITEMS[:1], options=(), **sampling):
    address = {"url": server.url, **dict(options)}
    settings = GenerationSettings(engine="server", server=address, **sampling)
    return generate(server.chat, ServerEngine(server.chat, settings), items, settings)


def respond(*arguments, **keywords):
    return rows_of(results(*arguments, **keywords))


def test_requests_carry_the_exact_pixels_and_every_sampling_field(server, chat):
    row = respond(server, ITEMS[1:2], max_tokens=99)["1"]
    (body,) = server.asked()
    for sent, key in zip(pictures_of(body), ["wide", "tall"], strict=True):
        assert np.array_equal(sent, PICTURES[key].image)
    expected = {"max_tokens": 99, "temperature": 0.7, "top_p": 0.8, "top_k": 20, "min_p": 0}
    expected |= {"repetition_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0}
    assert expected.items() <= body.items() and isinstance(body["seed"], int)
    assert body["stop_token_ids"] == chat.encode("<|im_end|>")
    assert [*map(int, body["logit_bias"])] == chat.encode("<|image|><|video|>")
    assert {headers["Authorization"] for _, headers, _ in server.seen} == {f"Bearer {KEY}"}
    assert (row["token_ids"].tolist(), row["termination"]) == (server.says, "normal_stop")


@pytest.mark.parametrize(("top_k", "rank"), [(20, 0), (20, 19), (0, 2), (0, 25), (50, 25)])
def test_numbers_come_from_exactly_the_twenty_best(server, top_k, rank):
    server.rank = rank
    row, best = respond(server, top_k=top_k)["0"], np.exp(RANKED[:20])
    np.testing.assert_allclose(row["entropy"], stats.entropy(best, base=2), rtol=1e-6)
    np.testing.assert_allclose(row["logprob"], RANKED[rank], rtol=1e-6)
    np.testing.assert_allclose(row["margin"], best[0] - best[1], rtol=1e-6)


@pytest.mark.parametrize(
    ("says", "field", "mode", "reasoning", "answer"),
    [
        ("<think>Hm.</think>B", "content", "inline_think_tags", "Hm.", "B"),
        ("<think>Hm.</think>B", "reasoning", "separate_reasoning_field", "Hm.", "B"),
        ("<think>Hm.</think>B", "reasoning_content", "separate_reasoning_field", "Hm.", "B"),
        ("<think>Hm.</think>", "reasoning", "separate_reasoning_field", "Hm.", ""),
        ("It is B", "content", "content_only", "", "It is B"),
    ],
)
def test_parser_modes(server, chat, says, field, mode, reasoning, answer):
    server.says, server.message = chat.encode(says + "<|im_end|>"), {field: "Hm."}
    row = respond(server)["0"]
    found = row["parser_mode"], row["reasoning_text"], row["answer_text"]
    assert found == (mode, reasoning, answer)


def test_a_second_turn_continues_the_sampled_ids(server, chat, prompted):
    server.says = chat.encode("a日本.<|im_end|>")  # The first turn ends inside a character.
    row = respond(server)["0"]
    first, second = server.asked(TOKENS)
    so_far = server.says[:5] + chat.encode("\nAnswer:")
    assert second["token_ids"] == first["token_ids"] + so_far
    assert row["token_ids"].tolist() == so_far + server.says and row["budget_reached"]


def test_looking_again_sends_the_pictures_once_more_after_the_closing_tag(
    server, chat, monkeypatch
):
    again = ModelSettings(**chat.settings.model_dump() | {"look_again": {"text": "{pictures}!"}})
    monkeypatch.setattr(chat, "settings", again)
    row = respond(server, ITEMS[1:2])["1"]
    first, second = server.asked(TOKENS)
    thought, mark = chat.encode("Hm.</think>"), "<|begin_of_image|><|image|><|end_of_image|>"
    assert second["token_ids"] == first["token_ids"] + thought + chat.encode(f"{mark}{mark}!")
    assert second["content_parts"] == 2 * first["content_parts"]
    assert row["token_ids"].tolist() == thought + server.says


def test_a_quoted_control_token_goes_as_ids_or_is_skipped(server, chat):
    items = [item("quoting", question="What is <|image|>?"), ITEMS[0]]
    assert respond(server, items)["quoting"]["termination"] == "normal_stop"
    assert server.asked(TOKENS)[0]["token_ids"].count(chat.config.image_token_id) == 1
    server.interfere = lambda path, _: path == TOKENS and (403, error("Switched off"))
    rows = respond(server, items)
    assert "--enable-scale-out" in rows["quoting"]["skipped"] and "skipped" not in rows["0"]


def test_prompted_reasoning_without_the_token_route_names_the_option(server, prompted):
    server.interfere = lambda path, _: path == TOKENS and (404, None)
    with pytest.raises(BlinkError, match=r"vllm serve maker/small .* --enable-scale-out"):
        respond(server)


def test_requests_run_together_up_to_the_limit(server):
    together, taken = threading.Barrier(3, timeout=30), []

    def wait_for_three(_, body):
        if body and pictures_of(body):
            together.wait()

    server.interfere = wait_for_three
    items = (taken.append(asked) or asked for asked in ITEMS)
    held = [len(taken) - done for done, _ in enumerate(results(server, items, {"concurrency": 3}))]
    assert len(held) == 6 and max(held) == 3


def test_retries_wait_and_then_succeed(server, pauses):
    faults = [(None,), (503,), (429, None, [("Retry-After", "9999")]), (500,)]
    server.interfere = lambda _, body: body and pictures_of(body) and faults and faults.pop(0)
    assert respond(server)["0"]["termination"] == "normal_stop"
    assert pauses == [1, 2, 60, 8]


@pytest.mark.parametrize(("status", "attempts"), [(503, 3), (400, 1)])
def test_a_failure_is_bounded_and_loses_no_other_response(server, status, attempts):
    def wait_for(requests):
        deadline = time.monotonic() + 30
        while len(server.asked()) < requests and time.monotonic() < deadline:
            time.sleep(0.002)

    def fail_first(_, body):
        """Only once the others are in flight, since no request is sent after a failure."""
        if "Question 0" in str(body):
            all_sent.wait(30)
            return status, error("No room")
        if body and pictures_of(body):
            if "Question 2" in str(body):
                all_sent.set()
            wait_for(2 + attempts)

    all_sent = threading.Event()
    server.interfere, kept = fail_first, set()
    with pytest.raises(BlinkError, match=f"Item 0: .*HTTP {status}: No room"):
        for asked, _ in results(server, ITEMS[:3], {"retries": 2}):
            kept.add(asked.id)
    assert kept == {"1", "2"} and len(server.asked()) == 2 + attempts


def test_responses_in_flight_are_kept_when_an_item_cannot_be_read(server, tmp_path):
    def items():
        yield ITEMS[0]
        yield item("1", [Picture.read(tmp_path / "missing")])

    kept = []
    with pytest.raises(BlinkError, match="missing cannot be read"):
        kept += results(server, items())
    assert len(kept) == 1


def test_a_server_that_is_down(server, pauses):
    server.shutdown()
    server.server_close()
    with pytest.raises(BlinkError, match=r"attempt 2 of 2 \(ConnectError"):
        respond(server, options={"retries": 1})


@pytest.mark.parametrize(
    "reply",
    [
        (401, error(f"{KEY} is wrong")),
        (400, error("x" * 395 + KEY)),
        (500, error(f"Bearer {KEY}")),
        (200, {"choices": KEY}),
        (307, None, [("Location", f"/elsewhere?{KEY}")]),
    ],
)
def test_the_key_reaches_no_message_and_no_redirect(server, reply):
    server.interfere = lambda _, body: body and reply
    with pytest.raises(BlinkError) as failure:
        respond(server)
    assert KEY[:5] not in "".join(traceback.format_exception(failure.value))
    assert {path for path, _, _ in server.seen} == {"/v1/models", CHAT}


@pytest.mark.parametrize("fault", ["key", "password", "scheme"])
def test_an_unusable_key_or_address_is_refused_unsent(server, monkeypatch, fault):
    monkeypatch.setenv("VLLM_API_KEY", f"{KEY}\nmore" if fault == "key" else KEY)
    start = {"key": "http://", "password": f"http://me:{KEY}@", "scheme": ""}[fault]
    with pytest.raises(BlinkError, match="VLLM_API_KEY") as failure:
        respond(server, options={"url": server.url.replace("http://", start)})
    assert KEY not in str(failure.value) and not server.seen


@pytest.mark.parametrize("ending", ["", "/", "/v1/"])
def test_the_address_may_leave_out_v1(server, ending):
    assert respond(server, options={"url": server.url.removesuffix("/v1") + ending})


@pytest.mark.parametrize(
    ("card", "name", "message"),
    [
        ({"id": "maker/large"}, None, "serves maker/large, and no maker/small"),
        ({"id": "mine", "root": "maker/large"}, "mine", "holds maker/large, not maker/small"),
    ],
)
def test_another_model_is_refused(server, card, name, message):
    server.cards = [card]
    with pytest.raises(BlinkError, match=message):
        respond(server, options={"model": name})
    server.cards = [{"id": "mine", "root": "maker/small"}]
    assert respond(server, options={"model": "mine"})


@pytest.mark.parametrize("ranked", [np.r_[0, [-9999.0] * 30], RANKED + 1], ids=["masked", "logits"])
def test_logprobs_that_are_not_raw_are_refused_before_any_item(server, ranked):
    server.ranked = ranked
    with pytest.raises(BlinkError, match="--logprobs-mode raw_logprobs"):
        respond(server)
    assert not server.asked()


def test_another_image_size_names_the_item_the_counts_and_the_option(server, chat):
    server.size_limit = {}
    with pytest.raises(BlinkError, match=r"Item 0: .* --mm-processor-kwargs") as failure:
        respond(server)
    ours = chat.prompt(ITEMS[0].texts, ITEMS[0].pictures).ids
    theirs = server.prompt_ids(server.asked()[0])
    assert f"of {len(theirs)} tokens differs from blink's of {len(ours)}" in str(failure.value)


def test_a_response_that_the_server_cuts_short_is_not_stored(server):
    server.says = server.says[:3]
    assert respond(server, max_tokens=3)["0"]["termination"] == "max_tokens"
    with pytest.raises(BlinkError, match="after 3 of 4 tokens"):
        respond(server, max_tokens=4)
