"""The suite still runs, and its contenders agree. Nothing is timed here."""

import re

import pytest

from benchmarks import shapes
from benchmarks.__main__ import ROWS, main

SMALL = {
    "job": ["lengths=(20, 9, 40)"],
    "calibrate": ["visual=12"],
    "generation": ["visual=12", "tokens=12", "items=3"],
    "decoding": ["visual=12", "tokens=12", "items=3"],
    "doctor": [],
}


@pytest.mark.parametrize("row", ROWS)
def test_each_row_runs_at_a_tiny_shape(row, monkeypatch, capsys):
    vision = {"num_position_embeddings": 2304}
    monkeypatch.setitem(shapes.SHAPES, "tiny", ("qwen3_vl", {"num_hidden_layers": 3}, vision, [1]))
    main(row, "shape=tiny", *SMALL.get(row, ["visual=12", "tokens=16"]))
    assert re.search(r"^blink +\d|GB of weights|^PASS", capsys.readouterr().out, re.MULTILINE)
