"""Whose verdict is in force. The judge is a stand-in on the loopback interface."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from pydantic import ValidationError

from blink.errors import BlinkError
from blink.grading.cell import ITEM_COLUMNS, grade_items
from blink.grading.overrides import Override
from blink.grading.settings import GradingSettings

DOZEN = {"question": "How many eggs?", "answer": "12", "answer_type": "integer"}
REPLIES = {
    "A dozen.": "<think>INCORRECT? No.</think>**Correct**",
    "A score.": "INCORRECT",
    "Lots.": "NONE",
    "Some.": "It is not correct",
}


@pytest.fixture
def run(tmp_path):
    def run(cases, match="exact", overrides=(), **settings):
        answered = [
            (
                dict.fromkeys(ITEM_COLUMNS) | {"id": str(n), "prompt_key": "k"} | item,
                {"skipped": None, "answer_text": text},
            )
            for n, (item, text) in enumerate(cases)
        ]
        return grade_items(answered, GradingSettings(**settings), match, overrides, tmp_path)

    return run


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            case = json.loads(body["messages"][1]["content"])
            server.seen.append((self.path, self.headers["Authorization"], case))
            reply = server.replies.get(case["response"])
            self.send_response(200 if reply else 503)
            self.end_headers()
            content = {"choices": [{"message": {"content": reply}}]}
            self.wfile.write(reply if isinstance(reply, bytes) else json.dumps(content).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.replies = [], dict(REPLIES)
        server.judge = {"url": f"http://127.0.0.1:{server.server_port}", "model": "j", "retries": 0}
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def columns(rows, *names):
    return [tuple(row.get(name) for name in names) for row in rows]


def test_the_users_own_verdict_is_in_force_and_is_recorded_as_theirs(run):
    rows = run([(DOZEN | {"correct": False}, "12"), ({"correct": True}, "7"), (DOZEN, "12")])
    assert columns(rows, "correct", "labelled_by", "correct_robust", "extracted") == [
        (False, "user", True, "12"),
        (True, "user", None, "7"),
        (True, "rule", True, "12"),
    ]
    with pytest.raises(BlinkError, match="neither an answer nor a verdict"):
        run([({}, "7")])


def test_every_acceptable_answer_counts_by_the_data_sets_match(run):
    item = {"answer": "cat", "answers": ["cat"] * 9 + ["kitten"]}
    cases = [(item, "A kitten.")]
    assert columns(run(cases), "correct", "answer") == [(True, "cat | kitten")]
    assert columns(run(cases, match="vqa"), "correct", "score") == [(False, 0.3)]


def test_the_judge_sees_only_what_is_unparsed_and_its_verdicts_are_marked(run, server):
    cases = [(DOZEN, text) for text in [*REPLIES, "A dozen.", "13", ""]]
    cases.append((DOZEN | {"correct": False}, "Twelvish."))
    assert {row["labelled_by"] for row in run(cases)} == {"rule", "user"}
    assert server.seen == []
    assert columns(run(cases, judge=server.judge), "correct", "labelled_by", "parsed") == [
        (True, "model", False),
        (False, "model", False),
        (False, "rule", False),
        (False, "rule", False),
        (True, "model", False),
        (False, "rule", True),
        (False, "rule", False),
        (False, "user", False),
    ]
    assert sorted(case["response"] for *_, case in server.seen) == sorted(REPLIES)


def test_a_verdict_is_asked_for_once_unless_its_case_or_judge_changes(run, server, tmp_path):
    def requests(item=DOZEN, **changes):
        assert run([(item, "A dozen.")], judge=server.judge | changes)[0]["correct"]
        return len(server.seen)

    assert [requests(), requests(concurrency=1), requests(model="other")] == [1, 1, 2]
    assert requests(DOZEN | {"answer": "13"}) == 3
    for path in tmp_path.rglob("*.json"):
        path.write_text("{")
    assert requests() == 4


def test_an_override_spares_the_judge(run, server):
    key = run([(DOZEN, "A dozen.")])[0]["response_key"]
    overrides = [Override("row 2", "m", "d", "0", key, False)]
    rows = run([(DOZEN, "A dozen.")], overrides=overrides, judge=server.judge)
    assert (rows[0]["correct"], rows[0]["labelled_by"], server.seen) == (False, "user", [])


@pytest.mark.parametrize(("path", "asked"), [("", "/v1"), ("/v1/", "/v1"), ("/api/ai", "/api/ai")])
def test_the_named_address_gets_only_the_judges_own_key(run, server, monkeypatch, path, asked):
    monkeypatch.setenv("VLLM_API_KEY", "another")
    monkeypatch.setenv("BLINK_JUDGE_KEY", "own")
    run([(DOZEN, "A dozen.")], judge=server.judge | {"url": server.judge["url"] + path})
    assert server.seen[0][:2] == (f"{asked}/chat/completions", "Bearer own")


@pytest.mark.parametrize(("reply", "cause"), [(None, "HTTP 503"), (b"<html>", "chat completion")])
def test_a_judge_that_fails_stops_grading_and_loses_nothing(run, server, reply, cause):
    cases, judge = [(DOZEN, "A dozen."), (DOZEN, "A score.")], server.judge | {"concurrency": 1}
    server.replies["A score."] = reply
    with pytest.raises(BlinkError, match=cause):
        run(cases, judge=judge)
    server.replies = REPLIES
    assert columns(run(cases, judge=judge), "correct") == [(True,), (False,)]
    assert len(server.seen) == 3


@pytest.mark.parametrize("url", ["localhost:8000", "http://me:pw@localhost", "http://localhost?k"])
def test_a_bad_address_is_refused_with_the_configuration(url):
    with pytest.raises(ValidationError, match="must look like"):
        GradingSettings(judge={"url": url, "model": "j"})
