from dataclasses import replace

import numpy as np
import pytest

import blink
from blink.attention.attention import Attention
from blink.attention.schema import ATTENTION
from blink.errors import BlinkError
from blink.signals.registry import REGISTERED, load_signals
from blink.signals.schema import FEATURES, features_with
from tests.traces import fresh_trace

FILE = "import blink\n\n@blink.signal\ndef {name}(trace):\n    return {value}\n"


@pytest.fixture(autouse=True)
def forget_signals():
    yield
    REGISTERED.clear()


def written(folder, value="1", name="mine", file="mine.py"):
    (folder / file).write_text(FILE.format(name=name, value=value))
    return folder / file


def test_a_signal_joins_traces_that_exist_and_can_be_defined_again():
    trace = fresh_trace()
    assert "twice" not in trace.signals
    for factor in (3, 2):

        @blink.signal
        def twice(trace, factor=factor):
            return factor * trace.signals["h_full"]

        assert trace.signals["twice"] == factor * trace.signals["h_full"]


def test_a_signal_on_heads_is_the_same_after_storing(tmp_path):
    @blink.signal
    def peaks(trace):
        return {"head_peak": trace.heads.max(), "map_peak": trace.heat_map(9).max(), "no": np.nan}

    fresh = fresh_trace(200)
    ATTENTION.write(tmp_path / "a", [fresh.attention.row()])
    row = next(ATTENTION.rows(tmp_path / "a"))
    # Columns that the table does not declare yet come from the trace itself.
    stored = replace(fresh, attention=Attention.of(fresh.attention.row() | row))
    assert fresh.signals == stored.signals
    assert fresh.signals["map_peak"] != fresh.heat_map(9).max()
    assert fresh.signals["no"] is None

    features_with(fresh.signals).write(tmp_path / "f", [fresh.signals])
    row = next(FEATURES.rows(tmp_path / "f"))
    assert list(row)[-3:] == ["head_peak", "map_peak", "no"]
    assert {name: row[name] for name in fresh.signals} == fresh.signals


def test_a_files_signals_reach_only_the_traces_that_are_given_them(tmp_path):
    first = load_signals([written(tmp_path, "1"), tmp_path / "mine.py"])
    edited = load_signals([written(tmp_path, "2")])
    assert [fresh_trace(own_signals=own).signals["mine"] for own in (first, edited)] == [1, 2]
    assert "mine" not in fresh_trace().signals


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("1 / 0", r"mine, on item 'q7', failed. ZeroDivisionError.*mine.py, line 5"),
        ("trace.heat_map(999)", r"no token at 999.*mine.py, line 5"),
        ("trace.v.sort()", "read-only"),
        ("trace.v", "mine, on item 'q7', gives a value of type ndarray"),
        ("'0.5'", "type str"),
        ("{'a': [1]}", "type list"),
        ("{'H_full': 1}", "mine, on item 'q7', clashes with blink's own column h_full"),
        ("{'correct': 1}", "own column correct"),
        ("{3: 1}", "gives the column 3"),
        ("{'other': 1}", "gives the column other, as another signal does"),
    ],
)
def test_a_fault_names_the_signal_and_the_item(tmp_path, value, message):
    own = load_signals([written(tmp_path, name="other", file="o.py"), written(tmp_path, value)])
    with pytest.raises(BlinkError, match=message):
        dict(fresh_trace(id="q7", own_signals=own).signals)


def test_a_bad_file_is_refused_when_it_is_loaded(tmp_path):
    (tmp_path / "empty.py").write_text("def forgotten(trace): ...")
    for files, message in [
        ([tmp_path / "gone.py"], "no file of signals"),
        ([tmp_path / "empty.py"], "defines no signal"),
        ([written(tmp_path, "(", file="cut.py")], r"cut.py cannot be loaded. SyntaxError.*line 5"),
        ([written(tmp_path, name="margin", file="m.py")], "own column margin"),
        ([written(tmp_path), written(tmp_path, file="again.py")], "Two signals are named mine"),
    ]:
        with pytest.raises(BlinkError, match=message):
            load_signals(files)
    assert not REGISTERED
    with pytest.raises(BlinkError, match="above a `def`"):
        blink.signal(lambda trace: 1)
