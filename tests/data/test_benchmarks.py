import json
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from blink.data.benchmarks import loading
from blink.data.benchmarks.mathvista import MATHVISTA
from blink.data.settings import DatasetSettings
from blink.data.survey import survey
from blink.errors import BlinkError
from tests.data.samples import corners, plain, prepared


def picture(colour="red"):
    return {"bytes": plain(colour), "path": "1.png"}


def write_shard(folder, name, rows):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist(rows), folder / name)
    return folder / name


def mathvista_row(pid, answer, answer_type="text", **columns):
    blank = dict.fromkeys(["choices", "unit", "precision"])
    row = {"pid": pid, "question": "How much?", "answer": answer, "answer_type": answer_type}
    row |= {"image": "images/1.jpg", "decoded_image": picture(), "metadata": {"task": "geometry"}}
    return {**blank, **row, **columns}


MATHVISTA_FILE = "data/testmini-00000-of-00001-abc.parquet"
MATHVISTA_ROWS = [
    mathvista_row("1", "1.2", "float", precision=1.0),
    mathvista_row("2", "1000", "integer", unit="g"),
    mathvista_row("3", "A", choices=["C", "A", "B"]),
    mathvista_row("4", "18", choices=["9 ", "18", "18"]),
    mathvista_row("5", "[2014, 2016]", "list"),
]


def test_mathvista(tmp_path):
    write_shard(tmp_path, MATHVISTA_FILE, MATHVISTA_ROWS)
    rows = prepared(tmp_path / "r", source="mathvista", local=tmp_path)
    assert [rows[pid]["answer"] for pid in "12345"] == [row["answer"] for row in MATHVISTA_ROWS]
    assert [rows[pid]["precision"] for pid in "12"] == [1, None]
    assert rows["2"]["texts"][1].endswith("whole number.\nQuestion: How much? (Unit: g)")
    assert rows["3"]["texts"][1].endswith("(A) C\n(B) A\n(C) B")
    assert rows["4"]["choices"] == ["9", "18", "18"] and rows["4"]["category"] == "geometry"


def test_a_bad_row_stops_a_run_only_if_it_is_sampled(tmp_path):
    write_shard(tmp_path, MATHVISTA_FILE, MATHVISTA_ROWS)
    last = list(prepared(tmp_path / "r", source="mathvista", local=tmp_path))[-1]
    rows = [{**row, "answer": ""} if row["pid"] == last else row for row in MATHVISTA_ROWS]
    write_shard(tmp_path, MATHVISTA_FILE, rows)
    assert len(prepared(tmp_path / "r", source="mathvista", local=tmp_path, samples=4)) == 4
    with pytest.raises(BlinkError, match=f"row {last}, answer"):
        prepared(tmp_path / "r", source="mathvista", local=tmp_path)


def test_hallusionbench(tmp_path):
    shared = {"category": "VS", "subcategory": "map", "set_id": "3", "question_id": "1"}
    upstream = [
        {**shared, "question": "Is it?", "figure_id": figure, "visual_input": figure}
        | {"gt_answer": answer, "image": image}
        for figure, answer, image in [
            ("1", "1", picture()),
            ("2", "0", picture(0)),
            ("0", "1", None),
        ]
    ]
    write_shard(tmp_path, "data/image-00000-of-00001.parquet", upstream)
    rows = prepared(tmp_path / "r", source="hallusionbench", local=tmp_path)
    assert {name: (row["answer"], row["group"], row["category"]) for name, row in rows.items()} == {
        "VS_map_3_1_1": ("Yes", "VS_map_3", "VS/map"),
        "VS_map_3_2_1": ("No", "VS_map_3", "VS/map"),
    }


@pytest.mark.parametrize("options", [10, 4])
def test_mmmu_pro(tmp_path, options):
    images = {f"image_{n}": picture(c) for n, c in enumerate(["red", "green", "blue"], 1)}
    upstream = [
        {"id": name, "question": question, "options": repr(choices), "answer": letter}
        | {"subject": "Art", **images}
        for name, question, choices, letter in [
            ("nested", "<image 1>", [["A", "B", "Not enough information"]], "C"),
            ("letters", "<image 1>", ["B", "A", r"$\frac{1}{2}$", "it's None"], "A"),
            ("twelve", "<image 2> vs <image 1>, <image 2>", [str(n) for n in range(12)], "L"),
            ("gap", "<image 1>", ["<image 3>", "None"], "B"),
        ]
    ]
    for part in (0, 1):
        name = f"standard ({options} options)/test-0000{part}-of-00002.parquet"
        write_shard(tmp_path, name, upstream[part::2])
    rows = prepared(tmp_path, source="mmmu_pro", variant=f"{options}_options", local=tmp_path)
    colours = {plain(colour): colour for colour in ("red", "green", "blue")}
    assert {
        name: (
            row["answer"],
            [colours[(tmp_path / "pictures" / k).read_bytes()] for k in row["pictures"]],
        )
        for name, row in rows.items()
    } == {
        "nested": ("Not enough information", ["red"]),
        "letters": ("B", ["red"]),
        "twelve": ("11", ["green", "red", "green"]),
        "gap": ("None", ["red", "blue"]),
    }
    assert rows["letters"]["choices"] == ["B", "A", r"$\frac{1}{2}$", "it's None"]


def test_mmmu_pro_vision_leaves_the_options_to_the_picture(tmp_path):
    row = {"id": "a", "image": picture(), "options": "['<image 2>', 'Monet']", "answer": "B"}
    write_shard(tmp_path, "vision/test-00000-of-00001.parquet", [{**row, "subject": "Art"}])
    [row] = prepared(tmp_path, source="mmmu_pro", variant="vision", local=tmp_path).values()
    assert row["answer"] == "Monet" and "Monet" not in row["texts"][1]
    assert "letter" in row["texts"][1] and len(row["pictures"]) == 1


@pytest.mark.parametrize(
    ("name", "row", "cause"),
    [
        ("elsewhere.parquet", MATHVISTA_ROWS[0], "has no files data/testmini"),
        ("data/testmini-00000-of-00002.parquet", MATHVISTA_ROWS[0], "1 of the 2 files"),
        (MATHVISTA_FILE, {"pid": "1", "unit": "g"}, "unknown column or value 'decoded_image'"),
    ],
)
def test_an_incomplete_or_changed_copy_names_the_cause_and_the_remedy(tmp_path, name, row, cause):
    write_shard(tmp_path, name, [row])
    with pytest.raises(BlinkError, match=f"{cause}.*hf download AI4Math/MathVista"):
        prepared(tmp_path / "r", source="mathvista", local=tmp_path)


def test_only_the_needed_files_of_the_pinned_revision_are_downloaded(server, tmp_path, monkeypatch):
    data = write_shard(tmp_path, MATHVISTA_FILE, MATHVISTA_ROWS).read_bytes()
    names = [MATHVISTA_FILE, "data/test-00000-of-00002.parquet", "images.zip"]
    tree = [{"type": "file", "path": name, "size": len(data), "oid": "0" * 40} for name in names]
    api, pin = "/api/datasets/AI4Math/MathVista", MATHVISTA.revision
    wanted = f"/datasets/AI4Math/MathVista/resolve/{pin}/{MATHVISTA_FILE}"
    about = {"id": "AI4Math/MathVista", "sha": pin, "siblings": [{"rfilename": n} for n in names]}
    server.files = {
        f"{api}/tree/{pin}": json.dumps(tree).encode(),
        f"{api}/revision/{pin}": json.dumps(about).encode(),
        wanted: data,
    }
    with pytest.raises(BlinkError, match="holds 5 items, not 1000"):
        prepared(tmp_path / "r", source="mathvista")
    monkeypatch.setattr(loading, "MATHVISTA", replace(MATHVISTA, items=5))
    assert len(prepared(tmp_path / "r", source="mathvista", samples=3)) == 3
    assert {path for path in server.asked if "/resolve/" in path} == {wanted}


def test_a_failed_download_names_the_cause_and_the_remedy(server, tmp_path):
    with pytest.raises(BlinkError, match=r"(?s)could not be downloaded.*404.*local: DIR"):
        prepared(tmp_path, source="mathvista")


def visual_cot_files():
    rows = [
        {"img_path": f"cot/textvqa/{name}.jpg", "expression": "who?", "question_id": number}
        | {"bbox": [100, 50, 230.5, 75], "width": 200, "height": 100}
        for number, name in enumerate(["kept", "gone", "resized", "also"])
    ]
    return {
        "textvqa.jsonl": "\n".join(map(json.dumps, rows)).encode(),
        "train/kept.jpg": plain("red"),
        "train/resized.jpg": plain("red", (100, 50)),
        "train/also.jpg": plain("blue"),
    }


def test_visual_cot_passes_over_lost_pictures_and_clips_boxes(server, tmp_path):
    server.files = {f"/{name}": data for name, data in visual_cot_files().items()}
    rows = prepared(tmp_path / "r", source="visual_cot")
    assert set(rows) == {"0", "3"}
    assert corners(rows["0"]["boxes"]) == [(0, 0.5, 0.5, 1, 0.75)]
    server.asked.clear()
    assert prepared(tmp_path / "r", source="visual_cot", local=tmp_path / "assets") == rows
    assert list(prepared(tmp_path / "r", source="visual_cot", samples=1)) == list(rows)[:1]
    assert set(server.asked) <= {"/train/gone.jpg"}


def test_a_server_fault_never_changes_visual_cots_sample(server, tmp_path):
    server.files = {"/textvqa.jsonl": visual_cot_files()["textvqa.jsonl"], "/train/gone.jpg": 503}
    with pytest.raises(BlinkError, match=r"(?s)503.*Run again"):
        prepared(tmp_path / "r", source="visual_cot")


def test_the_survey_follows_a_local_copys_own_files(tmp_path):
    settings = DatasetSettings(source="mathvista", local=tmp_path)
    write_shard(tmp_path, MATHVISTA_FILE, MATHVISTA_ROWS)
    before = survey(settings)
    prepared(tmp_path / "r", source="mathvista", local=tmp_path)
    assert survey(settings) == before and before.count == 300
    write_shard(tmp_path, MATHVISTA_FILE, MATHVISTA_ROWS[:2])
    assert survey(settings).seen != before.seen
