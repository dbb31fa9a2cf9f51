"""Who is let in, what is turned away, and how the service stops."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from blink import Monitor
from blink.cli import main
from blink.models.batch import Batch
from blink.models.chat import Chat
from blink.service import server
from tests.service.serving import as_url, messages, picture, serving, wait_for

CHAT, ASKED = "/v1/chat/completions", {"messages": messages(0)}


@pytest.fixture
def stalled(monkeypatch):
    """The model takes no step until `go` is set. `steps` has the size of each batch."""
    go, step = threading.Event(), Batch.step
    go.steps = []

    def when_allowed(batch, tokens, *more):
        go.steps.append(len(tokens))
        go.wait(30)
        return step(batch, tokens, *more)

    monkeypatch.setattr(Batch, "step", when_allowed)
    yield go
    go.set()


@contextmanager
def sending(service, body, length=None):
    """A client that sends `body`, and leaves at the end of the block."""
    port = int(service.url.rpartition(":")[2])
    with socket.create_connection(("127.0.0.1", port), timeout=30) as connection:
        head = f"POST {CHAT} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length or len(body)}"
        connection.sendall(f"{head}\r\n\r\n{body}".encode())
        yield connection


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "some-machine"])
def test_it_will_not_start_beyond_loopback_without_a_key(host, monkeypatch, capsys):
    monkeypatch.setenv("BLINK_API_KEY", " ")
    monkeypatch.setattr(server, "reserve", lambda *_: pytest.fail("it went on to listen"))
    assert main(["serve", "monitor.json", "--host", host]) == 1
    assert "BLINK_API_KEY" in capsys.readouterr().err


def test_a_key_guards_all_but_the_health_route(monitor, http):
    with serving(monitor, key="sesame") as service:
        for shown, status in {"": 401, "Bearer sesam": 401, "Bearer sesame": 200}.items():
            headers = {"Authorization": shown}
            assert http.get(f"{service.url}/v1/models", headers=headers).status_code == status
            assert http.post(service.url + CHAT, json=ASKED, headers=headers).status_code == status
        assert http.post(f"{service.url}/v1/traces", json={}).status_code == 401
        assert http.get(f"{service.url}/health").json()["status"] == "ok"


def test_size_has_limits_and_web_pages_need_a_key(monitor, http):
    with serving(monitor, max_megabytes=0.02, max_megapixels=0.01, upload_seconds=0.2) as service:
        url, large = service.url + CHAT, as_url(picture(0, (101, 100)))
        assert "megapixels" in http.post(url, json={"messages": messages(0, large)}).text
        assert http.post(url, content=iter([b" " * 15_000] * 2)).status_code == 413
        with sending(service, "", length=10**9) as connection:
            assert connection.recv(12) == b"HTTP/1.1 413"
        with sending(service, "{", length=100) as connection:
            assert connection.recv(12) == b"HTTP/1.1 408"
        assert http.post(url, json=ASKED, headers={"Origin": "null"}).status_code == 403
        wait_for(lambda: not service.door.visits)


@pytest.mark.parametrize("stream", [False, True])
def test_a_full_service_says_so_and_a_client_that_leaves_frees_its_place(
    monitor, http, stalled, stream
):
    body = json.dumps(ASKED | {"stream": stream})
    with serving(monitor, max_requests=2) as service:
        with sending(service, body):
            wait_for(lambda: stalled.steps)
            with sending(service, body):
                wait_for(lambda: sum(bool(visit.ticket) for visit in set(service.door.visits)) == 2)
                full = http.post(service.url + CHAT, json=ASKED)
        assert (full.status_code, full.headers["Retry-After"]) == (503, "1")
        wait_for(lambda: not service.door.visits)
        stalled.set()
        reply = http.post(service.url + CHAT, json=ASKED).json()
    # The one that had begun ends after its step, and the one that was waiting never begins.
    assert sum(stalled.steps) == 1 + reply["usage"]["completion_tokens"] - 1


def test_a_reply_that_takes_too_long_is_given_up(monitor, http, stalled):
    with serving(monitor, reply_seconds=0.3) as service:
        late = http.post(service.url + CHAT, json=ASKED)
        assert late.status_code == 503 and "more than 0.3 s" in late.text
        stalled.set()


def test_stopping_lets_replies_end_and_then_turns_the_rest_away(monitor, http, stalled):
    with ThreadPoolExecutor(1) as pool, serving(monitor, stop_seconds=0.1) as service:
        reply = pool.submit(http.post, service.url + CHAT, json=ASKED | {"stream": True})
        wait_for(lambda: stalled.steps)
        service.should_exit = True
        assert "The service is stopping" in reply.result().text
        stalled.set()
    assert not service.door.worker.thread.is_alive()


def test_one_request_that_fails_costs_the_others_nothing(monitor, http, stalled, monkeypatch):
    prompt = Chat.prompt
    monkeypatch.setattr(
        Chat,
        "prompt",
        lambda chat, texts, *a, **k: 1 / 0 if "Fail" in texts[-1] else prompt(chat, texts, *a, **k),
    )
    with ThreadPoolExecutor(2) as pool, serving(monitor) as service:
        sound = pool.submit(http.post, service.url + CHAT, json=ASKED)
        wait_for(lambda: stalled.steps)
        asked = {"messages": messages(0, text="Fail")}
        failing = pool.submit(http.post, service.url + CHAT, json=asked)
        wait_for(lambda: sum(bool(visit.ticket) for visit in set(service.door.visits)) == 2)
        stalled.set()
        assert (sound.result().status_code, failing.result().status_code) == (200, 400)


def test_it_goes_on_after_the_model_fails(monitor, http, monkeypatch):
    with serving(Monitor(monitor.record)) as service:
        with monkeypatch.context() as broken:
            broken.setattr(Batch, "step", lambda *_: 1 / 0)
            assert http.post(service.url + CHAT, json=ASKED).status_code == 500
        assert http.post(service.url + CHAT, json=ASKED).status_code == 200


def test_the_command_serves_with_its_key_and_stops_cleanly(monitor, http, tmp_path):
    monitor.save(path := tmp_path / "monitor.json")
    code = "import sys, blink.cli; sys.exit(blink.cli.main())"
    command = [sys.executable, "-c", code, "serve", path, "--port", "0"]
    environment = os.environ | {"BLINK_API_KEY": "sesame"}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            lines = (re.match(r"Listening on (http://127.0.0.1:\d+)", x) for x in process.stdout)
            url = next(filter(None, lines))[1] + CHAT
            assert http.post(url, json=ASKED).status_code == 401
            headers = {"Authorization": "Bearer sesame"}
            with http.stream("POST", url, json=ASKED | {"stream": True}, headers=headers) as reply:
                process.send_signal(signal.SIGTERM)
                assert '"blink"' in reply.read().decode()
            assert process.wait(30) == 0
        finally:
            process.kill()
