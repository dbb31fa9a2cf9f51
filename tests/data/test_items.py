import csv
import io
import json
import unicodedata

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blink.cli import main
from blink.data.answers import option_of
from blink.data.fields import as_boxes, as_choices
from blink.data.rows import read_rows, scan_rows
from blink.errors import BlinkError
from tests.data.samples import corners, items_file, plain, prepared, turned_jpeg, write_lines

HEADER = ["id", "image", "question", "answer", "choices", "precision", "boxes"]
TABLE = [
    ["007", "pics/é, 1.png", 'Größe, or "size";\nwhich?', "None", "1 | 2 | 3 | None", "", ""],
    ["8", "pics/b.png", "面积?", "1.2", "", "1", "[[20, 10, 100, 50]]"],
]


def saved(rows=(HEADER, *TABLE), **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return out.getvalue()


def records():
    rows = [dict(zip(HEADER, row, strict=True)) for row in TABLE]
    rows[0] |= {"choices": [1, 2, 3, "None"], "precision": None, "boxes": None}
    rows[1] |= {"id": 8, "answer": 1.2, "choices": None, "boxes": [[20, 10, 100, 50]]}
    return rows


RESAVED = {
    "plain.csv": saved(),
    "bom.csv": "\ufeff" + saved(),
    "crlf.csv": saved().replace("\n", "\r\n"),
    "cr.csv": saved().replace("\n", "\r"),
    "semicolons.CSV": "sep=;\n" + saved(delimiter=";"),
    "tabs.tsv": saved(delimiter="\t"),
    "quoted.csv": saved(quoting=csv.QUOTE_ALL),
    "headings.csv": saved([[f" {name.title()} " for name in HEADER], *TABLE]),
    "blank-rows.csv": saved([[], HEADER, [""] * 7, TABLE[0], [], TABLE[1], [""] * 7]),
    "title.csv": saved([["My items; 2027, draft"], [], HEADER, *TABLE], delimiter=";"),
    "spare-columns.csv": saved([[*row, "", ""] for row in (HEADER, *TABLE)]),
    "reordered.csv": saved([row[::-1] for row in (HEADER, *TABLE[::-1])]),
    "backslashes.csv": saved().replace("pics/", "pics\\"),
    "mac-accents.csv": saved().replace("é", unicodedata.normalize("NFD", "é")),
    "no-break-spaces.csv": saved().replace(" or ", "\N{NO-BREAK SPACE}or "),
    "scientific.csv": saved().replace(",,1,", ",,1E+00,"),
    "commas.csv": saved().replace("1 | 2 | 3 | None", '"1, 2, 3, None"'),
    "python-list.csv": saved().replace("1 | 2 | 3 | None", '"[1, 2, 3, None]"'),
    "option-columns.csv": saved(
        [[*HEADER, *"ABCDE"], [*TABLE[0][:3], "d", "", "", "", 1, 2, 3, "None", ""], TABLE[1]]
    ),
    "windows.jsonl": "\ufeff" + "\r\n\r\n".join(map(json.dumps, records())),
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "pics").mkdir()
    (tmp_path / "pics/é, 1.png").write_bytes(plain("red"))
    (tmp_path / "pics/b.png").write_bytes(plain("blue"))
    return tmp_path


def assert_understood(path):
    rows = prepared(path.parent / "results", path=path)
    fields = ("question", "choices", "answer", "precision")
    assert {name: [row[field] for field in fields] for name, row in rows.items()} == {
        "007": ['Größe, or "size";\nwhich?', ["1", "2", "3", "None"], "None", None],
        "8": ["面积?", None, "1.2", 1],
    }
    assert corners(rows["8"]["boxes"]) == [(0, 0.1, 0.1, 0.5, 0.5)]
    pictures = path.parent / "results/pictures"
    assert (pictures / rows["007"]["pictures"][0]).read_bytes() == plain("red")
    assert len(list(pictures.iterdir())) == 2


@pytest.mark.parametrize("name", RESAVED)
def test_a_resaved_file_gives_the_same_items(folder, name):
    (folder / name).write_bytes(RESAVED[name].encode())
    assert_understood(folder / name)


@pytest.mark.parametrize(
    "images",
    [
        [row[1] for row in TABLE],
        [plain("red"), plain("blue")],
        [{"bytes": plain("red"), "path": "gone.png"}, {"bytes": None, "path": "pics/b.png"}],
        [[plain("red")], [plain("blue")]],
    ],
    ids=["paths", "bytes", "structs", "lists"],
)
def test_parquet_gives_the_same_items(folder, images):
    columns = {
        "ID": ["007", "8"],
        "image": images,
        "question": [row[2] for row in TABLE],
        "answer": ["None", "1.2"],
        "options": [["1", "2", "3", "None"], []],
        "precision": [float("nan"), 1.0],
        "boxes": [None, [[20, 10, 100, 50]]],
    }
    pq.write_table(pa.table(columns), folder / "items.parquet")
    assert_understood(folder / "items.parquet")


def test_numbers_keep_their_digits(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"id": 12345678901234567890, "answer": 1.50}')
    assert read_rows(tmp_path / "a.jsonl", ())[0].fields == {
        "id": "12345678901234567890",
        "answer": "1.50",
    }
    pq.write_table(pa.table({"answer": pa.array([1.2], pa.float32())}), tmp_path / "a.parquet")
    assert read_rows(tmp_path / "a.parquet", ())[0].fields == {"answer": 1.2}


def test_a_header_can_be_known_by_any_one_of_several_columns(tmp_path):
    (tmp_path / "a.csv").write_text("Results, May\nModel;Length\nm;3\n")
    [row] = scan_rows(tmp_path / "a.csv", (), ("correct", "length"))
    assert (row.number, row.fields) == (3, {"model": "m", "length": "3"})
    with pytest.raises(BlinkError, match="named correct or id"):
        list(scan_rows(tmp_path / "a.csv", (), ("correct", "id")))


SHORT = "id,image,question,answer,category\n1,pics/b.png,Why?,2,\n"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", saved().encode("utf-16"), "not UTF-8"),
        ("a.csv", SHORT.replace("Why", "Größe").encode("cp1252"), "not UTF-8"),
        ("a.xlsx", b"PK", "not a readable Excel"),
        ("a.ods", b"PK", "CSV UTF-8"),
        ("a.parquet", b"id,image", "not a readable Parquet"),
        ("a.csv", b"id,image,query,answer\n1,a,b,c", "named question.*: id, image, query, answer"),
        ("a.csv", b"pic;query\n1;2", "no header row.*Its columns are: pic, query"),
        ("a.csv", b"id,image,question,answer\n", "no items"),
        ("a.csv", SHORT.replace("category", "Answer").encode(), "Two columns are named answer"),
        ("a.csv", (SHORT + "2,pics/b.png,Well, why?,2,").encode(), "row 3: It has 6 cells"),
        ("a.csv", (SHORT + '2,pics/b.png,"Why?,2,\n3,x').encode(), "row 3: unexpected end"),
        ("a.csv", b"id;image;question;answer\n1;pics/b.png;Pi?;3,142", "comma in '3,142'"),
        ("a.tsv", b"id\timage\tquestion\tanswer\n1\tpics/b.png\tHalf?\t0,5", "comma in '0,5'"),
        ("a.jsonl", b'{"id": 1', "one whole JSON object"),
        ("a.json", b'[{"id": 1},', "neither JSON nor.*line 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_trusted_names_the_cause(folder, name, content, cause):
    (folder / name).write_bytes(content)
    with pytest.raises(BlinkError, match=cause):
        prepared(folder / "results", path=folder / name)


def test_check_lists_every_problem_with_its_row_and_field(tmp_path, capsys):
    (tmp_path / "cut.png").write_bytes(plain("red")[:-40])
    path = items_file(
        tmp_path,
        {},
        {"id": "1"},
        {"images": ["missing.png"]},
        {"images": ["cut.png"], "answer": ""},
        {"choices": ["1", "2"]},
        {"boxes": [[50, 10, 20, 30]]},
        {"boxes": [[0, 0, 100, 101]]},
        {"boxes": [[0.1, 0.1, 0.5, 0.5]]},
        {"boxes": [{"image": 2, "box": [0, 0, 9, 9]}]},
        {"question": "And <image 2>?"},
        {"precision": 0.01},
        {"choices": ["3", None]},
    )
    assert main(["check", str(path)]) == 1
    listed = [line.split(":")[0].strip() for line in capsys.readouterr().err.splitlines()]
    assert [line for line in listed if line.startswith("row")] == [
        "row 2, id",
        "row 3, images",
        "row 4, answer",
        "row 4, images",
        "row 5, answer",
        *(f"row {number}, boxes" for number in (6, 7, 8, 9)),
        "row 10, question",
        "row 11, precision",
        "row 12, choices",
    ]


def test_check_says_what_it_understood(tmp_path, capsys):
    rows = {"choices": ["red", "blue"], "answer": "b", "notes": "x"}, {"boxes": [1, 2, 30, 40]}
    assert main(["check", str(items_file(tmp_path, *rows))]) == 0
    said = " ".join(capsys.readouterr().out.split())
    for fact in ("items 2", "1 free-form, 1 with 2 choices", "with boxes 1", "columns: notes"):
        assert fact in said
    assert "(B) blue and its answer is blue" in said


def test_boxes_align_with_the_upright_picture_and_odd_sizes_are_kept(tmp_path):
    files = {
        "turned.jpg": turned_jpeg(),
        "dot.png": plain(0, (10, 10)),
        "bar.png": plain(0, (3000, 10)),
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    rows = [{"id": name, "image": name, "question": "?", "answer": "1"} for name in files]
    rows[0]["boxes"] = [[0, 20, 20, 40]]
    stored = prepared(tmp_path / "results", path=write_lines(tmp_path / "a.jsonl", rows))
    assert set(stored) == set(files)
    assert corners(stored["turned.jpg"]["boxes"]) == [(0, 0, 0.5, 1, 1)]


@pytest.mark.parametrize(
    ("answer", "choices", "option"),
    [
        ("A", ["B", "A"], "A"),
        ("(b)", ["x", "y"], "y"),
        ("YES", ["Yes", "No"], "Yes"),
        ("B. y", ["x", "y"], "y"),
    ],
)
def test_an_answer_is_an_options_text_before_it_is_a_letter(answer, choices, option):
    assert option_of(answer, choices) == option


@pytest.mark.parametrize("cell", ["1,250,2,500", "[red, green]", "only"])
def test_an_unclear_list_of_choices_is_refused(cell):
    with pytest.raises(BlinkError):
        as_choices(cell)


def test_options_may_hold_brackets_and_commas():
    assert as_choices("[0, 1] | [1, 2]") == ("[0, 1]", "[1, 2]")
    assert as_choices("1,250; 2,500") == ("1,250", "2,500")


PROPERTY = settings(derandomize=True, max_examples=80, deadline=None, database=None)
MARKS = "ab1 ,;|\t\n\"'[]{}():\\é-."


@PROPERTY
@given(st.text(MARKS, max_size=12))
def test_any_cell_gives_a_value_or_a_clear_error(cell):
    for parse in (as_choices, as_boxes):
        try:
            assert isinstance(parse(cell), tuple)
        except BlinkError as error:
            assert str(error)


@PROPERTY
@given(st.lists(st.text(MARKS, max_size=8), min_size=1, max_size=3), st.sampled_from(",;\t"))
def test_any_text_survives_a_spreadsheet(tmp_path_factory, texts, separator):
    path = tmp_path_factory.getbasetemp() / "property.csv"
    path.write_bytes(saved([["id", "text"], *enumerate(texts)], delimiter=separator).encode())
    assert [row.fields["text"] for row in read_rows(path, ["id", "text"])] == [
        text.strip() for text in texts
    ]
