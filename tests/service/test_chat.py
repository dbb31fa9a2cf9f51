"""The service's replies, through OpenAI's own client, against `Monitor.ask`."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openai
import pytest

from blink import Monitor
from blink.models.batch import Batch
from tests.service.serving import as_url, messages, picture, serving

CHAT = "/v1/chat/completions"


def client(service, key="none"):
    return openai.OpenAI(base_url=f"{service.url}/v1", api_key=key, max_retries=0)


def chat(api, number, stream, **more):
    """The text, the decision and the usage."""
    asked = {"model": "tiny", "messages": messages(number), **more}
    if not stream:
        reply = api.chat.completions.create(**asked)
        return reply.choices[0].message.content, reply.blink, reply.usage
    options = {"stream": True, "stream_options": {"include_usage": True}}
    *chunks, last = api.chat.completions.create(**asked, **options)
    assert len(chunks) > min(last.usage.completion_tokens, 4)
    assert chunks[-1].choices[0].finish_reason in ("stop", "length")
    return "".join(c.choices[0].delta.content or "" for c in chunks), last.blink, last.usage


def assert_same(reply, answer):
    text, decision, usage = reply
    assert text == answer.reading.response
    assert usage.completion_tokens == len(answer.reading.trace.token_ids)
    assert (decision["accept"], decision["answer"]) == (answer.accept, answer.answer)
    assert decision["probability"] == pytest.approx(answer.probability, abs=1e-3)
    assert decision["reason"]


@pytest.mark.parametrize("kind", ["native", "prompted"])
def test_concurrent_clients_share_a_batch_and_each_gets_its_own_reply(monitors, kind, monkeypatch):
    monitor, numbers = monitors(kind), range(12)
    expected = monitor.ask([picture(n) for n in numbers], [f"Which, at {n}?" for n in numbers])
    assert len({answer.reading.response for answer in expected}) > 8
    sizes, step = [], Batch.step
    monkeypatch.setattr(Batch, "step", lambda b, *a: sizes.append(len(a[0])) or step(b, *a))
    with serving(monitor) as service, ThreadPoolExecutor(12) as pool, client(service) as api:
        assert [model.id for model in api.models.list()] == ["tiny"]
        replies = list(pool.map(lambda n: chat(api, n, stream=n % 2), numbers))
    for reply, answer in zip(replies, expected, strict=True):
        assert_same(reply, answer)
        stored = monitor.score(answer.reading.signals)
        assert (stored.probability, stored.reason) == (answer.probability, answer.reason)
    assert max(sizes) > 1
    assert {answer.accept for answer in expected} == {True, False}


def test_choices_the_fitted_settings_and_a_seed_may_be_sent(service, monitor):
    usual = {"temperature": 0.7, "max_tokens": 48, "n": 1, "user": "me", "stop": None}
    with client(service) as api:
        reply = chat(api, 1, False, extra_body={"blink": {"choices": ["cat", "dog"]}}, **usual)
        texts = [chat(api, 1, False, seed=seed)[0] for seed in (1, 1, 2)]
    assert_same(reply, monitor.ask(picture(1), "Which, at 1?", ["cat", "dog"]))
    assert texts[0] == texts[1] != texts[2]


def test_the_costlier_budget_samples_again(monitor):
    again = Monitor(monitor.record.model_copy(update={"responses": 3}))
    answer = again.ask(picture(2), "Which, at 2?", ["x", "y"])
    assert answer.reading.signals["agreement"] in (0, 0.5, 1)
    assert answer.reading.text == monitor.ask(picture(2), "Which, at 2?", ["x", "y"]).reading.text
    with serving(again) as service, client(service) as api:
        assert_same(chat(api, 2, True, extra_body={"blink": {"choices": ["x", "y"]}}), answer)


def test_a_finished_response_is_traced_and_not_judged(service, monitor, http):
    trace = monitor.ask(picture(3), "Which?").reading.trace
    asked = {"images": [as_url(picture(3))], "question": "Which?"}
    found = http.post(f"{service.url}/v1/traces", json=asked | {"response": trace.token_ids}).json()
    assert (found["text"], found["tokens"]) == (trace.text, trace.tokens)
    np.testing.assert_allclose(found["v"], trace.v, atol=1e-5)
    assert found["signals"]["h_full"] == pytest.approx(trace.signals["h_full"], abs=1e-4)
    (heat,) = found["heat_maps"]["reasoning"]
    assert np.sum(heat) == pytest.approx(trace.v[trace.reasoning_span].mean(), abs=1e-4)
    assert not {"blink", "accept", "probability"} & set(found)

    said = http.post(f"{service.url}/v1/traces", json=asked | {"response": "Hm.</think>7"})
    assert said.json()["answer"] == "7"
    wrong = http.post(f"{service.url}/v1/traces", json=asked | {"response": [10**9]})
    assert wrong.status_code == 400 and "outside 0 to" in wrong.text


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"temperature": 0}, "fitted with temperature 0.7"),
        ({"max_completion_tokens": 5}, "max_completion_tokens 48"),
        ({"n": 2}, "with n 1"),
        ({"guided_regex": "a"}, "without guided_regex"),
        ({"model": "other"}, "has the model tiny"),
        ({"messages": [{"role": "system", "content": "Be brief."}, *messages(0)]}, "no system"),
        ({"messages": messages(0) * 2}, "single questions"),
        ({"messages": [{"role": "user", "content": "Hello"}]}, "at least one picture"),
        ({"messages": []}, "messages"),
        ({"messages": messages(0, as_url(b"not a picture"))}, "known format"),
        ({"messages": messages(0, as_url(picture(0)[:200]))}, "cannot be read"),
        ({"messages": messages(0, "data:image/png;base64,%%")}, "not base64"),
        ({"messages": messages(0, text="Which? " * 200)}, "context of 512"),
        ({"blink": {"precision": "many"}}, "precision"),
    ],
)
def test_a_request_that_cannot_be_judged_is_refused(service, http, change, message, stream):
    reply = http.post(service.url + CHAT, json={"messages": messages(0), "stream": stream} | change)
    assert reply.status_code == 400
    assert message in reply.json()["error"]["message"]


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff", b"[" * 10_000])
def test_a_body_that_is_no_request_is_refused(service, http, body):
    assert http.post(service.url + CHAT, content=body).status_code == 400


def test_a_picture_is_never_opened_or_fetched(service, http, tmp_path):
    (path := tmp_path / "picture.png").write_bytes(picture(0))
    for url in (str(path), path.as_uri(), f"{service.url}/health"):
        chatting = http.post(service.url + CHAT, json={"messages": messages(0, url)})
        asked = {"images": [url], "question": "Which?", "response": "A"}
        for reply in (chatting, http.post(f"{service.url}/v1/traces", json=asked)):
            assert reply.status_code == 400 and "fetches no address" in reply.text
