import shutil
import subprocess
import sys
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from blink.data.items import Item
from blink.data.sampling import sample_order
from blink.data.settings import DatasetSettings
from blink.data.survey import survey
from blink.errors import BlinkError
from tests.data.samples import items_file, joined, plain, prepared, write_lines


def test_every_prefix_of_the_order_is_stratified_whatever_the_order_of_rows():
    sizes = {"a": 120, "b": 60, "c": 20}
    items = [Item(f"{c}{k}", (), "?", ("1",), category=c) for c in sizes for k in range(sizes[c])]
    order = sample_order(items, 42)
    assert order == sample_order(items[::-1], 42) != sample_order(items, 43)
    for size in range(1, 201):
        drawn = Counter(item.category for item in order[:size])
        assert all(abs(drawn[c] - size * sizes[c] / 200) <= 1 for c in sizes)


def test_the_order_never_changes():
    """The shipped box files cover the default samples, so another order would orphan them."""
    items = [Item(str(k), (), "?", ("1",), category="ab"[k % 3 == 0]) for k in range(9)]
    assert "".join(item.id for item in sample_order(items, 42)) == "164835207"


def test_a_sample_only_grows(tmp_path):
    path = items_file(tmp_path, *({"category": "ab"[k % 2]} for k in range(12)))
    few, more = (list(prepared(tmp_path / "r", path=path, samples=n).items()) for n in (4, 9))
    assert len(more) == 9 and more[:4] == few


def test_items_that_share_a_picture_share_a_group(tmp_path):
    (tmp_path / "copy.png").write_bytes(plain("red"))
    (tmp_path / "other.png").write_bytes(plain("black"))
    images = [["red.png"], ["green.png"], ["copy.png", "green.png"], ["blue.png"]]
    rows = [*({"images": names} for names in images), {"images": ["other.png"], "group": "4"}]
    stored = prepared(tmp_path / "r", path=items_file(tmp_path, *rows))
    groups = [stored[name]["group"] for name in "12345"]
    assert groups[0] == groups[1] == groups[2] and len(set(groups)) == 3 and groups[4] == "4"


def test_boxes_follow_their_picture_through_the_prompt(tmp_path):
    pair = {"images": ["red.png", "blue.png"], "question": "<image 2> <image 1> <image 2>"}
    boxed = {**pair, "boxes": [{"image": 2, "box": [0, 0, 100, 50]}]}
    stored = prepared(tmp_path, path=items_file(tmp_path, boxed, boxed, boxed, {}))
    shown = [(tmp_path / "pictures" / key).read_bytes() for key in stored["1"]["pictures"]]
    assert shown == [plain("blue"), plain("red"), plain("blue")]
    labels = [
        {"id": "2", "boxes": [[0.5, 0.5, 1, 1]], "labelled_by": "person: Ada"},
        {"id": "3", "boxes": [], "labelled_by": "person: Ada"},
        {"id": "unsampled", "boxes": [[0, 0, 1, 1]], "labelled_by": "person: Ada"},
    ]
    assert joined(tmp_path, write_lines(tmp_path / "l.jsonl", labels)) == {
        "1": ([(0, 0, 0, 0.5, 0.5), (2, 0, 0, 0.5, 0.5)], "items file"),
        "2": ([(1, 0.5, 0.5, 1, 1)], "person: Ada"),
    }


LABEL = {"id": "1", "boxes": [[0, 0, 1, 1]], "labelled_by": "me"}


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([{**LABEL, "boxes": [[0, 0, 50, 50]]}], "row 1: .*fractions"),
        ([{**LABEL, "labelled_by": ""}], "row 1: .*labelled_by"),
        ([{**LABEL, "drawn_on": ["9x9:abc"]}], "row 1: .*not a fingerprint"),
        ([LABEL, LABEL], "row 2: .*twice"),
        ([{**LABEL, "boxes": [{"image": 2, "box": [0, 0, 1, 1]}]}], "image 2 of item '1'"),
    ],
)
def test_a_bad_box_file_is_refused(tmp_path, labels, cause):
    prepared(tmp_path, path=items_file(tmp_path, {}))
    with pytest.raises(BlinkError, match=cause):
        joined(tmp_path, write_lines(tmp_path / "l.jsonl", labels))


@pytest.mark.parametrize(
    ("edit", "seen"),
    [
        ({"answer": "4"}, False),
        ({"boxes": [[0, 0, 9, 9]]}, False),
        ({"boxes": [[9, 9, 0, 0]]}, False),
        ({"group": "g"}, False),
        ({"id": "x"}, True),
        ({"question": "Why?"}, True),
        ({"choices": ["3", "4"]}, True),
        ({"precision": 1}, True),
        ({"answer_type": "integer"}, True),
        ({"images": ["blue.png"]}, True),
    ],
)
def test_the_survey_tells_what_a_model_sees_from_how_it_is_judged(tmp_path, edit, seen):
    before = survey(DatasetSettings(path=items_file(tmp_path, {}, {})))
    after = survey(DatasetSettings(path=items_file(tmp_path, edit, {})))
    assert (after.seen != before.seen) == seen
    assert after.everything != before.everything and after.count == 2


def test_the_survey_notices_a_new_picture_but_not_a_moved_folder(tmp_path):
    (tmp_path / "a").mkdir()
    before = survey(DatasetSettings(path=items_file(tmp_path / "a", {})))
    shutil.move(tmp_path / "a", tmp_path / "b")
    settings = DatasetSettings(path=tmp_path / "b/items.jsonl")
    assert survey(settings) == before
    (tmp_path / "b/red.png").write_bytes(plain("red", (9, 9)))
    assert survey(settings).seen != before.seen
    with pytest.raises(BlinkError, match="cannot be read"):
        survey(DatasetSettings(path=tmp_path / "a/items.jsonl"))


def test_the_survey_reads_embedded_pictures_by_content(tmp_path):
    def seen(colour, answer):
        row = {"id": "1", "image": plain(colour), "question": "?", "answer": answer}
        pq.write_table(pa.Table.from_pylist([row]), tmp_path / "a.parquet")
        return survey(DatasetSettings(path=tmp_path / "a.parquet")).seen

    assert seen("red", "1") == seen("red", "2") != seen("blue", "1")


def test_the_survey_imports_nothing_heavy(tmp_path):
    code = (
        "import sys; from blink.data.survey import *; survey(DatasetSettings(path=sys.argv[1]));"
        "assert not {'PIL', 'numpy', 'pyarrow', 'polars'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, items_file(tmp_path, {})], check=True)
