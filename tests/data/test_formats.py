"""The field's files, each written by the library that its users write it with."""

import base64
import csv
import json
import random
import re
import subprocess
import sys
from datetime import datetime
from io import BytesIO

import datasets
import openpyxl
import pandas as pd
import pytest
from PIL import Image

from blink.cli import main
from blink.data import check
from blink.data.rows import read_rows
from blink.data.settings import DatasetSettings
from blink.data.survey import survey
from blink.errors import BlinkError
from tests.data.samples import encoded, items_file, plain, prepared, write_lines

NOISE = encoded(Image.frombytes("RGB", (250, 200), random.Random(0).randbytes(150_000)))
PICTURES = {"a.png": NOISE, "b.png": plain("blue")}
ROWS = [
    {"images": ["a.png"], "question": 'Größe, or "size";\nwhich?', "answer": "1.50"},
    {"images": ["b.png", "a.png"], "question": "Before: <image> After: <image>", "answer": "007"},
    {"images": ["a.png"], "question": "面积?", "answer": "None"},
]


@pytest.fixture
def folder(tmp_path):
    for name, data in PICTURES.items():
        (tmp_path / name).write_bytes(data)
    return tmp_path


def read(path, **settings):
    return prepared(path.parent / "results", path=path, **settings)


def assert_same(path, rows, **settings):
    assert read(path, **settings) == read(write_lines(path.with_name("same.jsonl"), rows))


def as_base64(names):
    texts = [base64.b64encode(PICTURES[name]).decode() for name in names]
    return texts[0] if len(texts) == 1 else texts


def marked(row):
    return row["question"] if "<image>" in row["question"] else f"<image>\n{row['question']}"


def with_pictures(rows):
    embedded = [{**r, "images": [{"bytes": PICTURES[n]} for n in r["images"]]} for r in rows]
    return datasets.Dataset.from_list(embedded).cast_column(
        "images", datasets.List(datasets.Image())
    )


def chat(row, role, content, names):
    said = zip(names, [marked(row), row["answer"]], strict=True)
    return [{role: name, content: text} for name, text in said]


def llava(path):
    rows = [
        {"image": row["images"], "conversations": chat(row, "from", "value", ["human", "gpt"])}
        for row in ROWS
    ]
    rows[0]["conversations"] *= 2
    text_only = {"conversations": chat(ROWS[0], "from", "value", ["human", "gpt"])}
    path.write_text(json.dumps([*rows, text_only], indent=2))


def sharegpt(path):
    rows = [
        {"images": r["images"], "messages": chat(r, "role", "content", ["user", "assistant"])}
        for r in ROWS
    ]
    path.write_text(json.dumps(rows))


def easyr1(path):
    rows = [{"images": r["images"], "problem": marked(r), "answer": r["answer"]} for r in ROWS]
    with_pictures(rows).to_parquet(path)


def r1v(path):
    rows = [{**row, "solution": f"<answer> {row['answer']} </answer>"} for row in ROWS]
    with_pictures(rows).remove_columns("answer").to_parquet(path)


WRITERS = {
    "array.json": lambda path: path.write_text(json.dumps(ROWS, indent=1)),
    "wrapped.json": lambda path: path.write_text(json.dumps({"version": 1, "data": ROWS})),
    "keyed.json": lambda path: path.write_text(json.dumps(dict(enumerate(ROWS)))),
    "pandas.json": lambda path: pd.DataFrame(ROWS).to_json(path),
    "lines.json": lambda path: datasets.Dataset.from_list(ROWS).to_json(path),
    "datasets.csv": lambda path: datasets.Dataset.from_list(ROWS).to_csv(path),
    "pandas.xlsx": lambda path: pd.DataFrame(ROWS).to_excel(path, startrow=2),
    "base64.jsonl": lambda path: write_lines(
        path, [{**row, "images": as_base64(row["images"])} for row in ROWS]
    ),
    "llava.json": llava,
    "sharegpt.json": sharegpt,
    "easyr1.parquet": easyr1,
    "r1v.parquet": r1v,
    "saved": lambda path: with_pictures(ROWS).save_to_disk(path, num_shards=2),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_items_of_the_same_json_lines(folder, name):
    WRITERS[name](folder / name)
    assert_same(folder / name, ROWS)


@pytest.mark.parametrize("quoting", [csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
def test_vlmevalkit(folder, quoting):
    rows = [
        {"image": 2, "question": "Which?", "hint": "A map.", "A": "B", "B": "A", "answer": "A"},
        {"image": as_base64(["b.png", "a.png"]), "question": "<image 2>?", "answer": "[3, 8]"},
        {"image": as_base64(["a.png"]), "question": "What?", "answer": ["cat", "a cat", "cat"]},
    ]
    table = pd.DataFrame(rows).assign(image_path="elsewhere.jpg").reset_index()
    table.to_csv(folder / "a.tsv", sep="\t", index=False, quoting=quoting)
    same = [
        {"images": "a.png", "question": "A map.\nWhich?", "choices": ["B", "A"], "answer": "B"},
        {"images": ["b.png", "a.png"], "question": "<image 2>?", "answer": "[3, 8]"},
        {"images": "a.png", "question": "What?", "answer": ["cat", "a cat", "cat"]},
    ]
    assert_same(folder / "a.tsv", [{"id": n, **row} for n, row in enumerate(same)])


def test_verl(folder):
    def turn(row):
        return [{"role": "system", "content": "Think."}, {"role": "user", "content": marked(row)}]

    rows = [
        {"data_source": "geo", "prompt": turn(row), "images": row["images"]}
        | {"reward_model": {"style": "rule", "ground_truth": row["answer"]}}
        | {"extra_info": {"index": number, "answer": "a worked solution"}}
        for number, row in enumerate(ROWS)
    ]
    with_pictures(rows).to_parquet(folder / "a.parquet")
    same = [
        {
            "images": row["images"],
            "prompt": marked(row),
            "system": "Think.",
            "answer": row["answer"],
        }
        for row in ROWS
    ]
    assert_same(folder / "a.parquet", same)
    by_answer = {row["answer"]: row for row in read(folder / "a.parquet").values()}
    assert by_answer["007"]["texts"] == ["Before: ", " After: ", ""]
    assert (by_answer["None"]["question"], by_answer["None"]["system"]) == ("面积?", "Think.")


def test_a_saved_data_set_has_splits_and_class_labels(folder):
    rows = [{**row, "answer": ["no", "yes"][n % 2]} for n, row in enumerate(ROWS)]
    test = with_pictures(rows).class_encode_column("answer")
    datasets.DatasetDict(train=test.select([0]), test=test).save_to_disk(folder / "saved")
    assert_same(folder / "saved", rows, split="test")
    with pytest.raises(BlinkError, match="has the splits train, test"):
        read(folder / "saved")


def test_excels_own_kinds_of_cell(folder):
    def saved(value, number_format):
        book = openpyxl.Workbook()
        book.active.append(["Read me first"])
        sheet = book.create_sheet()
        sheet.append(["ID", "Image", "Question", "Answer"])
        sheet.append([7, "b.png", "?", value])
        sheet["A2"].number_format, sheet["D2"].number_format = "000", number_format
        book.save(folder / "a.xlsx")
        return read(folder / "a.xlsx")["007"]["answer"]

    assert saved(0.1 + 0.2, "General") == "0.3" and saved(0.07, "0%") == "7%"
    assert saved(datetime(2027, 1, 2), "yyyy-mm-dd") == "2027-01-02"
    for value, number_format, cause in [
        (datetime(2027, 1, 2), "d-mmm", "made Answer a date"),
        ("#N/A", "General", "lost value"),
        ("x" * 32_767, "General", "cut Answer short"),
    ]:
        with pytest.raises(BlinkError, match=f"row 2.*{cause}"):
            saved(value, number_format)


def test_a_columns_mapping_covers_the_rest_and_a_refusal_lists_the_columns(folder, capsys):
    row = {"Left": "b.png", "Right": "a.png", "query": "?", "opts": ["1", "0"], "id": 1}
    (folder / "elsewhere").mkdir()
    path = write_lines(folder / "elsewhere/a.jsonl", [{**row, "gold": {"place": 1}}])
    with pytest.raises(
        BlinkError, match=re.escape("left, right, query, opts, id, gold, gold.place")
    ):
        read(path)
    columns = {"image": ["Left", "Right"], "question": "query", "options": "opts", "id": None}
    with pytest.raises(BlinkError, match="no column gold_plaice, which `columns` names"):
        read(path, columns={**columns, "answer_index": "gold.plaice"})
    same = {"images": ["../b.png", "../a.png"], "question": "?", "choices": [1, 0], "answer": 0}
    assert_same(
        path, [same], columns={**columns, "answer_index": "gold.place"}, image_folder=folder
    )
    options = ["--columns", "image=Left", "question=query", "answer=gold.place"]
    assert main(["check", str(path), *options, "--image-folder", str(folder)]) == 0
    assert "question from query" in capsys.readouterr().out
    assert main(["check", str(path), "--columns", "qestion=query"]) == 1


def test_made_up_ids_survive_new_rows_another_order_and_a_corrected_answer(folder):
    before = read(write_lines(folder / "a.jsonl", ROWS))
    rows = [{**ROWS[0], "question": "New?"}, ROWS[2], {**ROWS[1], "answer": "8"}, *[ROWS[0]] * 2]
    after = read(write_lines(folder / "a.jsonl", rows))
    assert len(after) == 4
    assert all(after[name]["prompt_key"] == row["prompt_key"] for name, row in before.items())


def test_llavas_repeated_ids_become_distinct(folder):
    said = [chat(row, "from", "value", ["human", "gpt"]) for row in ROWS[::2]]
    rows = [{"id": "0033", "image": "a.png", "conversations": turns} for turns in said]
    stored = read(write_lines(folder / "a.jsonl", rows))
    assert [name[:5] for name in stored] == ["0033-"] * 2
    assert stored == read(write_lines(folder / "a.jsonl", rows[::-1]))


def test_a_file_that_always_answers_with_letters_is_read_so(folder):
    rows = [
        {"image": "b.png", "question": "?", "options": options, "answer": "A"}
        for options in (["B", "A"], ["x", "y"])
    ]
    stored = read(write_lines(folder / "a.jsonl", rows))
    assert {row["answer"] for row in stored.values()} == {"B", "x"}


@pytest.mark.parametrize(
    ("row", "field", "value"),
    [
        ({"answer": ["cat", "a cat", "kitten"]}, "answers", ["cat", "a cat", "kitten"]),
        ({"answer": "[3, 8]"}, "answers", ["[3, 8]"]),
        ({"answer": [3, 8], "answer_type": "list"}, "answers", ["[3, 8]"]),
        ({"answer": [[3, 8], [8, 3]]}, "answers", ["[3, 8]", "[8, 3]"]),
        ({"question": "Before: <image> After: <image>"}, "picture_order", [0, 1]),
        ({"question": "<image2> or <image_1>"}, "picture_order", [1, 0]),
        ({letter: n for n, letter in enumerate("ABCDEFGHIJKL")}, "choices", [*map(str, range(12))]),
        ({"A": 3, "B": 4, "x": 10, "y": 20}, "choices", ["3", "4"]),
        ({"choices": "A. cat | B. dog", "answer": "B. dog"}, "choices", ["cat", "dog"]),
        ({"choices": "A. B | B. A", "answer": "A"}, "answer", "B"),
        ({"choices": "['a b' \"c's\"]", "answer": "A"}, "choices", ["a b", "c's"]),
        ({"choices": ["nan", "0"], "answer": "nan"}, "answer", "nan"),
        ({"id": 2.0}, "id", "2"),
        ({"id": "2.0"}, "id", "2.0"),
    ],
)
def test_cells_as_people_write_them(tmp_path, row, field, value):
    [stored] = read(items_file(tmp_path, {"images": ["red.png", "blue.png"], **row})).values()
    assert stored[field] == value


@pytest.mark.parametrize("lost", ["#N/A", "nan", float("nan"), "#DIV/0!", []])
def test_a_lost_answer_is_a_problem(tmp_path, lost):
    with pytest.raises(BlinkError, match="row 2, answer"):
        read(items_file(tmp_path, {}, {"answer": lost}))


def test_the_answers_column_is_always_a_list(folder):
    (folder / "a.csv").write_text('id,image,question,answers\n1,b.png,?,"1,250 | about 1250"\n')
    assert read(folder / "a.csv")["1"]["answers"] == ["1,250", "about 1250"]


def test_stray_columns_change_nothing_in_a_file_that_is_complete_without_them(tmp_path):
    stray = dict.fromkeys(["prompt", "hint", "system", "completion", "correct", "problem"], "x")
    assert read(items_file(tmp_path, stray)) == read(items_file(tmp_path, {}))
    stored = read(items_file(tmp_path, {"prompt": "x"}), columns={"prompt": "prompt"})
    assert stored["1"]["texts"] == ["", "x"]


@pytest.mark.parametrize("embed", [False, True])
def test_only_the_sample_is_decoded_but_check_looks_at_all(tmp_path, monkeypatch, embed):
    def write(pictures):
        for name, data in pictures.items():
            (tmp_path / name).write_bytes(data)
        cells = [base64.b64encode(d).decode() if embed else n for n, d in pictures.items()]
        return items_file(tmp_path, *({"images": cell} for cell in cells))

    pictures = {f"{n}.png": plain((n, 0, 0)) for n in range(1, 13)}
    settings = DatasetSettings(path=write(pictures), samples=3)
    decoded, take = [], check.take_picture
    monkeypatch.setattr(check, "take_picture", lambda source: decoded.append(1) or take(source))
    before, sampled = survey(settings), read(settings.path, samples=3)
    assert len(decoded) == 3
    for name, row in sampled.items():
        stored = (tmp_path / "results/pictures" / row["pictures"][0]).read_bytes()
        assert Image.open(BytesIO(stored)).getpixel((0, 0)) == (int(name), 0, 0)
    write({n: d if n.removesuffix(".png") in sampled else d[:-40] for n, d in pictures.items()})
    assert survey(settings) == before and read(settings.path, samples=3) == sampled
    assert main(["check", str(settings.path)]) == 1


def test_long_cells_survive_being_carried_around_the_csv_reader(tmp_path):
    draw = random.Random(0)
    pieces = ["Ab+/" * 1200, "x" * 256, '"', ",", "\r\n", "\n", " ", "é"]
    texts = [f"[{''.join(draw.choices(pieces, k=6))}" for _ in range(120)]
    pd.DataFrame({"a": texts, "b": texts[::-1]}).to_csv(tmp_path / "a.csv", index=False)
    rows = [row.fields for row in read_rows(tmp_path / "a.csv", ["a", "b"])]
    assert [row["a"] for row in rows] == [row["b"] for row in rows[::-1]]
    assert [row["a"] for row in rows] == [text.strip() for text in texts]


def test_check_is_silent_when_its_reader_has_left(tmp_path):
    code = "import sys; from blink.cli import main; sys.exit(main(sys.argv[1:]))"
    command = [sys.executable, "-c", code, "check", items_file(tmp_path, {})]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == (b"", 0)


def test_a_folder_that_cannot_be_written_gets_a_message(tmp_path, capsys):
    """A file stands in the folder's place, as permissions would not stop root."""
    items = items_file(tmp_path, {})
    assert main(["boxes", "export", str(items), "--out", str(items / "out")]) == 1
    assert capsys.readouterr().err.startswith("blink: ")
