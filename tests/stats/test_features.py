import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blink.data.schema import ITEMS
from blink.errors import BlinkError
from blink.stats.csv import read_csv, write_csv
from blink.stats.features import read_features, tidy

EXPECTED = [("007", True, 0.25), ("7", False, 1.5), ("NA", True, None)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("f.csv", "id,correct,h_full\n007,true,0.25\n7,false,1.5\nNA,true,\n"),
        (
            "f.CSV",
            "\ufeffMy run\r\nID;Correct;H Full\r\n007;TRUE;0,25\r\n;;\r\n7;FALSE;1,5\r\nNA;1;NA",
        ),
        ("f.tsv", "\tid\tcorrect\th_full\n0\t007\t1.0\t2.5e-1\n1\t7\t0.0\t1.5\n2\tNA\tyes\tnan\n"),
        (
            "f.jsonl",
            '{"id": "007", "correct": true, "h_full": 0.25}\n'
            '{"id": 7, "correct": 0, "h_full": 1.5, "notes": [1]}\n{"id": "NA", "correct": "True"}',
        ),
    ],
)
def test_files_as_people_save_them(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    assert read_features(tmp_path / name)["id", "correct", "h_full"].rows() == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,correct\na,1\na,0", "row 3, id is 'a'. An earlier row"),
        ("id,correct\na,1\n,0", "row 3, id is empty"),
        ("correct\n1\n2", "row 3, correct is '2'"),
        ("h_full\n0.3\nhigh", "row 3, h_full is 'high'"),
        ("h_full\ninf", "row 2, h_full is 'inf'"),
        ("correct;length\n1;900\n0;1,250", "decimal or for thousands"),
        ("correct;length\n1;900\n0;1.250", "decimal or for thousands"),
        ("correct,termination\n1,stop", "must be one of normal_stop"),
        ("correct,termination\n1,normal_stop\n1,", "row 3, termination is empty"),
        ("correct,h_full\n", "no rows"),
        ("name,score\nx,1", "no header row"),
    ],
)
def test_nonsense_is_refused_with_its_row(tmp_path, text, message):
    (tmp_path / "f.csv").write_text(text)
    with pytest.raises(BlinkError, match=message):
        read_features(tmp_path / "f.csv")


def test_other_parquet_files_are_refused(tmp_path):
    ITEMS.write(tmp_path / "items.parquet", [{"id": "a"}])
    with pytest.raises(BlinkError, match="not a blink features file"):
        read_features(tmp_path / "items.parquet")
    (tmp_path / "cut.parquet").write_bytes(b"PAR1")
    with pytest.raises(BlinkError, match="not a readable Parquet file"):
        read_features(tmp_path / "cut.parquet")


def test_summaries_are_derived_from_the_positions():
    positions = {"start": 5, "early": 4, "mid": 3, "late": 2, "end_think": 1, "ans_start": 3}
    found = tidy(pl.DataFrame({f"v_{name}": [value] for name, value in positions.items()}))
    assert found["v_thinking_auc", "v_reengagement"].row(0) == (12, 2)
    assert "a_bbox_thinking_auc" not in found


def test_a_blank_group_is_not_a_group():
    groups = tidy(pl.DataFrame({"id": [*"abc"], "group": [None, "", "a"], "correct": True}))[
        "group"
    ]
    assert groups.n_unique() == 3


def test_formulas_are_written_as_text_and_numbers_as_numbers(tmp_path):
    write_csv(
        tmp_path / "t.csv", pl.DataFrame({"model": ["=1+1", "@x", "a-b"], "d": [-0.5, -0.0, 1 / 3]})
    )
    assert (tmp_path / "t.csv").read_text() == "model,d\n'=1+1,-0.5\n'@x,0.0\na-b,0.3333333333\n"


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(st.lists(st.text("'=+-@\t\r\n ,\"07a", min_size=1, max_size=4), min_size=1, max_size=20))
def test_any_name_comes_back_as_it_was(tmp_path_factory, names):
    path = tmp_path_factory.getbasetemp() / "names.csv"
    write_csv(path, pl.DataFrame({"model": names, "n": 1}))
    assert read_csv(path)["model"].to_list() == names


def test_any_column_of_numbers_is_kept_and_one_with_a_slip_is_named(tmp_path, caplog):
    text = "Unnamed: 0;correct;My Score;note;gain\n0;1;0,5;fine;1\n1;0;-inf;;#DIV/0!\n2;1;2;7;3\n"
    (tmp_path / "f.csv").write_text(text)
    found = read_features(tmp_path / "f.csv")
    assert found["my_score"].to_list() == [0.5, None, 2]
    assert not {"unnamed_0", "note", "gain"} & set(found.columns)
    assert [record.getMessage()[:34] for record in caplog.records] == [
        "gain is not used. In row 3, gain i"
    ]


def test_responses_to_one_item_are_one_group():
    frame = pl.DataFrame({"id": ["a", "a#2", "b"], "item": [None, "a", None], "correct": True})
    assert tidy(frame)["item", "group"].rows() == [("a", "item a")] * 2 + [("b", "item b")]
