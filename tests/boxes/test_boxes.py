import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from blink.attention.schema import ATTENTION
from blink.boxes.labels import read_labels
from blink.cli import main
from blink.data.pictures import load_picture
from blink.data.tasks.catalogue import draw_items
from tests.data.samples import (
    encoded,
    items_file,
    joined,
    plain,
    prepared,
    stored_items,
    turned_jpeg,
    write_lines,
)

SHIPPED = sorted((Path(__file__).parents[2] / "resources/bboxes").glob("*.jsonl"))


def blink_boxes(*arguments):
    return main(["boxes", *map(str, arguments)])


def imported(items, content):
    export, out = items.with_name("export.json"), items.with_name("labels.jsonl")
    export.write_text(json.dumps(content))
    if blink_boxes("import", items, export, "--out", out, "--labelled-by", "person: Ada"):
        return None
    return {
        name: (list(label.boxes), label.labelled_by) for name, label in read_labels(out).items()
    }


def coco(name, size=(200, 100), bbox=(20, 10, 80, 40)):
    image = {"id": 7, "file_name": name, "width": size[0], "height": size[1]}
    return {"images": [image], "annotations": [{"image_id": 7, "bbox": bbox}]}


def test_boxes_survive_a_round_trip_through_label_studio(tmp_path):
    (tmp_path / "turned.jpg").write_bytes(turned_jpeg())
    pair = {
        "images": ["red.png", "turned.jpg"],
        "question": "<image 2> or <image 1>?",
        "boxes": [[20, 10, 100, 50], {"image": 2, "box": [0, 0, 10, 10]}],
    }
    prepared(tmp_path, path=items_file(tmp_path, pair, {}))
    assert blink_boxes("export", stored_items(tmp_path), "--out", tmp_path / "tool") == 0
    tasks = json.loads((tmp_path / "tool/tasks.json").read_text())
    [turned] = [task["data"]["image"] for task in tasks if task["data"]["image_number"] == 2]
    with Image.open(tmp_path / "tool" / turned.split("?d=")[1]) as exported:
        assert exported.size == (20, 40)
    for task in tasks:
        task["annotations"] = task["predictions"]
    assert imported(stored_items(tmp_path), tasks) == {
        "1": ([(0, 0.1, 0.1, 0.5, 0.5), (1, 0, 0, 0.5, 0.25)], "person: Ada")
    }


def test_the_latest_finished_annotation_counts_and_rotation_is_undone(tmp_path):
    def annotation(day, rotation, **extra):
        value = {"x": 50, "y": 10, "width": 20, "height": 20, "rotation": rotation}
        size = {"original_width": 200, "original_height": 100}
        region = {"type": "rectanglelabels", "value": value, **size}
        return {"updated_at": f"2027-01-0{day}", "result": [region], **extra}

    annotations = [annotation(2, 90), annotation(1, 0), annotation(3, 0, was_cancelled=True)]
    task = {"data": {"image": "/data/upload/3/0a1b2c3d-red.png"}, "annotations": annotations}
    # 40×20 px, hung from (100, 10) and turned a quarter clockwise, spans x 80–100 and y 10–50.
    assert imported(items_file(tmp_path, {}), [task])["1"][0] == [(0, 0.4, 0.1, 0.5, 0.5)]


def test_coco_boxes_reach_each_item_on_the_picture_and_other_labels_stay(tmp_path):
    items = items_file(tmp_path, {}, {}, {"images": ["blue.png"]})
    write_lines(tmp_path / "labels.jsonl", [{"id": 3, "boxes": [0, 0, 1, 1], "labelled_by": "Bo"}])
    new = ([(0, 0.2, 0.2, 1, 1)], "person: Ada")
    assert imported(items, coco("train\\red.png", (100, 50))) == {
        "1": new,
        "2": new,
        "3": ([(0, 0, 0, 1, 1)], "Bo"),
    }


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (coco("unknown.png"), "not a picture of these items"),
        (coco("red.png"), "could be any of"),
        (coco("sub/red.png", (100, 200)), "200×100 when upright"),
        (coco("sub/red.png", bbox=(300, 0, 9, 9)), "outside the picture"),
        ([{"image": "red.png", "label": []}], "JSON-MIN"),
    ],
)
def test_a_doubtful_import_writes_nothing(tmp_path, capsys, content, cause):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/red.png").write_bytes(plain("darkred"))
    assert imported(items_file(tmp_path, {}, {"images": ["sub/red.png"]}), content) is None
    assert cause in capsys.readouterr().err and not (tmp_path / "labels.jsonl").exists()


def test_the_contact_sheet_shows_the_box_and_shades_only_its_token(tmp_path):
    [item] = prepared(tmp_path, path=items_file(tmp_path, {"boxes": [[160, 10, 190, 30]]})).values()
    rects = [[x / 3, y / 2, (x + 1) / 3, (y + 1) / 2] for y in range(2) for x in range(3)]
    row = {**item, "rects": np.ravel(rects).tolist(), "rect_picture": [0] * 6}
    command = ["sheet", stored_items(tmp_path), "--out", tmp_path, "--attention", tmp_path / "a"]
    ATTENTION.write(tmp_path / "a", [row])
    assert blink_boxes(*command) == 0
    with Image.open(tmp_path / "sheet-001.png") as sheet:
        picture = np.asarray(sheet)[28 : 28 + 256, 28 : 28 + 512]
    shaded = [
        tuple(picture[int(256 * y1) - 9, int(512 * x0) + 9]) != (255, 0, 0)
        for x0, _, _, y1 in rects
    ]
    assert shaded == [False, False, True, False, False, False]
    ys, xs = np.nonzero((picture == (230, 0, 126)).all(axis=2))
    outline = np.array([xs.min(), ys.min(), xs.max(), ys.max()])
    assert np.allclose(outline, np.array([160, 10, 190, 30]) * 512 / 200, atol=3)
    ATTENTION.write(tmp_path / "a", [{**row, "prompt_key": "of another study"}])
    assert blink_boxes(*command) == 1


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_the_shipped_boxes_are_valid(path):
    labels = read_labels(path)
    assert labels and all(label.boxes and label.drawn_on for label in labels.values())


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_shipped_boxes_never_reach_a_users_picture_under_the_same_id(tmp_path, capsys, path):
    first, second, *_ = read_labels(path)
    mine = items_file(tmp_path, {"id": first, "boxes": [[0, 0, 100, 50]]}, {"id": second})
    prepared(tmp_path, path=mine)
    assert joined(tmp_path, path) == {first: ([(0, 0, 0, 0.5, 0.5)], "items file")}
    assert "drawn on other pictures" in capsys.readouterr().err


@pytest.mark.parametrize("task", ["chart_reading", "table_lookup"])
def test_imported_boxes_follow_copies_of_their_picture_and_no_look_alike(tmp_path, task):
    drawn = []
    draw_items(task, 13, 0, drawn.append)
    picture = load_picture(drawn[0])
    (tmp_path / "red.png").write_bytes(drawn[0])
    items = items_file(tmp_path, {})
    assert imported(items, coco("red.png", picture.size))

    def has_boxes(data):
        (tmp_path / "red.png").write_bytes(data)
        prepared(tmp_path, path=items)
        return bool(joined(tmp_path, tmp_path / "labels.jsonl"))

    assert has_boxes(encoded(picture, "JPEG", quality=75))
    for scale in (0.6, 2.3):
        scaled = picture.resize([round(side * scale) for side in picture.size])
        assert has_boxes(encoded(scaled, "JPEG", quality=88))
    assert not has_boxes(encoded(picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT)))
    # The same kind of figure, with other values, at the same size.
    assert not has_boxes(encoded(load_picture(drawn[12]).resize(picture.size)))
