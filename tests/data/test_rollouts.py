import pandas as pd
import pytest

from blink.cli import main
from blink.data.settings import DatasetSettings
from blink.data.survey import survey
from blink.errors import BlinkError
from tests.data.samples import items_file, joined, prepared, write_lines

TEXTS = [" <think>a\r\nb\u00a0</think>\n3 \n", " 4", '["a", "b"]', "\t=1"]


def read(path, **settings):
    return prepared(path.parent, path=path, **settings)


def column(rows, name):
    return {key: row[name] for key, row in rows.items()}


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "tsv", "parquet"])
def test_a_response_and_a_prompt_are_kept_exactly(tmp_path, suffix):
    path = items_file(tmp_path).with_suffix(f".{suffix}")
    table = pd.DataFrame({"id": "1", "image": "red.png", "response": TEXTS, "answer": "3"})
    table["prompt"] = " Look: <image>\n{hint} "
    {
        "jsonl": lambda: table.to_json(path, orient="records", lines=True),
        "csv": lambda: table.to_csv(path),
        "tsv": lambda: table.to_csv(path, sep="\t", index=False),
        "parquet": lambda: table.to_parquet(path),
    }[suffix]()
    rows = read(path)
    assert column(rows, "response") == dict(zip(["1", "1#2", "1#3", "1#4"], TEXTS, strict=True))
    assert rows["1#4"]["texts"] == [" Look: ", "\n{hint} "]


def test_responses_to_one_item_share_its_name_group_prompt_and_boxes(tmp_path):
    other = {"id": "b", "images": "blue.png", "response": "z"}
    first, second = ({"id": "a", "response": t, "correct": t == "x"} for t in "xy")
    rows = read(items_file(tmp_path, first, other, second))
    listed = {"id": "a", "response": ["x", "y"], "correct": [True, False]}
    assert rows == read(items_file(tmp_path, listed, other))
    assert column(rows, "item") == column(rows, "group") == {"a": "a", "a#2": "a", "b": "b"}
    assert column(rows, "correct") == {"a": True, "a#2": False, "b": None}
    label = {"id": "a", "boxes": [0, 0, 1, 1], "labelled_by": "me"}
    assert set(joined(tmp_path, write_lines(tmp_path / "l.jsonl", [label]))) == {"a", "a#2"}

    unnamed = read(items_file(tmp_path, *({**row, "id": None} for row in (first, other, second))))
    by_text = {row["response"]: row for row in unnamed.values()}
    assert by_text["y"]["id"] == by_text["x"]["id"] + "#2" != by_text["z"]["id"]
    assert by_text["x"]["prompt_key"] == read(items_file(tmp_path, {}))["1"]["prompt_key"]


def test_samples_counts_items_and_more_responses_keep_the_earlier_ones(tmp_path):
    path = items_file(tmp_path, {}, {}, {})
    two, three = (read(path, samples=2, responses=count) for count in (2, 3))
    assert len(three) == 6 and two.items() <= three.items()
    assert read(path, samples=2).items() <= two.items()
    settings = DatasetSettings(path=path, samples=2)
    assert survey(settings, 3).count == 6 and survey(settings, 3).seen != survey(settings).seen
    assert survey(DatasetSettings(source="comparison", samples=5), 3).count == 15
    items_file(tmp_path, *[{"response": list("wxyz")}] * 3)
    assert len(read(path, samples=2, responses=3)) == survey(settings, 3).count == 8


@pytest.mark.parametrize("cell", [[[5, 0], [7]], "[[5, 0], [7]]"])
def test_token_ids(tmp_path, cell):
    rows = read(items_file(tmp_path, {"token_ids": cell}, {"token_ids": "[ 8 19\n 2]"}))
    ids = {name: list(value) for name, value in column(rows, "token_ids").items()}
    assert ids == {"1": [5, 0], "1#2": [7], "2": [8, 19, 2]}


def test_a_judged_conversation_is_a_rollout(tmp_path):
    said = {"system": "Think.", "user": "<image>Why? ", "assistant": " So. "}
    messages = [{"role": role, "content": text} for role, text in said.items()]
    path = items_file(tmp_path)
    for extra, settings in [
        ({"reward": 1}, {}),
        ({"answer": 3}, {"columns": {"response": "messages"}}),
    ]:
        write_lines(path, [{"images": "red.png", "messages": messages, **extra}])
        [row] = read(path, **settings).values()
        assert (row["system"], row["texts"], row["response"]) == ("Think.", ["", "Why? "], " So. ")


@pytest.mark.parametrize(
    ("rewards", "row", "threshold", "verdicts", "said"),
    [
        ([0, 1.0], {"answer": None}, None, [False, True], "at least 1"),
        ([-1, 1], {}, None, [False, True], "at least 1"),
        ([0.1, 0.9], {"answer": None}, 0.9, [False, True], "at least 0.9"),
        ([0.1, 1], {}, None, [None, None], "graded by the answers"),
        ([0, 1], {"correct": ["TRUE", "no"]}, None, [True, False], ""),
    ],
)
def test_how_a_reward_gives_a_verdict(tmp_path, capsys, rewards, row, threshold, verdicts, said):
    path = items_file(tmp_path, {"response": ["x", "y"], "reward": rewards, **row})
    rows = read(path, reward_threshold=threshold).values()
    assert [(row["reward"], row["correct"]) for row in rows] == [
        *zip(rewards, verdicts, strict=True)
    ]
    assert said in capsys.readouterr().err


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([{"response": "x"}, {}], "row 2, response: .*every row or in none"),
        ([{"response": "x"}, {"id": "1", "response": ""}], "row 2, response"),
        ([{"response": ["x", ""]}], "Response 2 is empty"),
        ([{"response": "x"}, {"id": "1", "response": "y", "answer": "4"}], "differs in answers"),
        ([{"response": "x"}, {"id": "1", "response": "y", "images": "blue.png"}], "in images"),
        ([{"response": ["x", "y"]}, {"id": "1#2", "response": "z"}], "'1#2' is needed"),
        ([{"response": ["x", "y"], "reward": 1}], "reward: It has 1 values for 2"),
        ([{"response": "x", "reward": 0.5, "answer": None}], "Set `reward_threshold`"),
        ([{"response": "x", "answer": None}], "row 1, answer"),
        ([{"response": "x", "correct": 0.5}], "neither true nor false"),
        ([{"response": "x", "reward": "0,5"}], "not a number"),
        ([{"token_ids": [1, -100]}], "not a list of token ids"),
        ([{"token_ids": "[1 2 ... 9]"}], "not a list of token ids"),
        ([{"response": "x", "prompt": "<image><image>"}], "prompt: .*2 <image> marks"),
    ],
)
def test_rollouts_that_cannot_be_trusted_name_the_cause(tmp_path, capsys, rows, cause):
    with pytest.raises(BlinkError, match=cause):
        read(items_file(tmp_path, *rows))
    assert main(["check", str(tmp_path / "items.jsonl")]) == 1


@pytest.mark.parametrize(
    ("edit", "seen"),
    [
        ({"response": "x "}, True),
        ({"token_ids": [1]}, True),
        ({"system": "Think."}, True),
        ({"prompt": "Why?"}, True),
        ({"reward": 0}, False),
        ({"correct": False}, False),
        ({"answer": ["3", "three"]}, False),
    ],
)
def test_the_survey_follows_rollouts(tmp_path, edit, seen):
    row = {"response": "x", "reward": 1}
    before = survey(DatasetSettings(path=items_file(tmp_path, row)))
    after = survey(DatasetSettings(path=items_file(tmp_path, row | edit)))
    assert (after.seen != before.seen) == seen and after.everything != before.everything


def test_a_column_that_holds_the_response_is_never_also_the_reference(tmp_path):
    path = items_file(tmp_path, {"answer": "It is 4.", "ground_truth": "3"})
    [row] = read(path, columns={"response": "answer"}).values()
    assert (row["response"], row["answer"]) == ("It is 4.", "3")
