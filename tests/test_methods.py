"""A model stage's numbers may change only together with its method's version."""

import zlib
from dataclasses import asdict, replace

import numpy as np
import pytest
import torch

from blink.attention.blindfold import blindfold
from blink.attention.reliance import reliance
from blink.attention.replay import calibrate, replay
from blink.attention.verify import compare
from blink.methods import METHODS
from tests.reference import item, made_up_response, prompt_for, respond

# If a test here fails, raise that stage's version in METHODS, and add a line. Never edit one.
RECORDED = {
    ("generations", 1): -0.508808,
    ("calibration", 1): 4.732579,
    ("attention", 2): 15.607899,
    ("reliance", 1): 6.137629,
    ("verification", 2): 0.210274,
    ("blindfold", 1): 16.708520,
}


def summary(row):
    """One number that moves with any value of the row, or with their order."""
    total = 0.0
    for name, value in row.items():
        values = np.ravel(value)
        if values.dtype.kind == "f":
            weights = np.random.default_rng(zlib.crc32(name.encode())).normal(size=len(values))
            total += np.nansum(values * weights)
    return total


@pytest.fixture(scope="module")
def numbers(load):
    model = load("qwen3_vl")
    # Not the library's own initialisation, which may change with its version.
    for name, weight in model.network.named_parameters():
        rng = np.random.default_rng(zlib.crc32(name.encode()))
        mean = name.endswith("weight") and weight.ndim == 1
        weight.data = torch.tensor(rng.normal(mean, 0.1, weight.shape), dtype=torch.float32)
    model.encoder.forget()
    prompt = prompt_for(model, pictures=("wide", "tall"))
    response, positions = made_up_response(prompt, 80, np.linspace(-7, -5, 80))
    tokens = response.token_ids
    attention = replay(model, prompt, tokens, positions, [1, 4])
    elsewhere = replace(attention, layers=(1, 5))
    box = {"picture": 0, "x0": 0, "y0": 0, "x1": 0.4, "y1": 0.4}
    return {
        "generations": respond(model, [item()], max_tokens=12)["0"],
        "calibration": calibrate(model, prompt),
        "attention": attention.row(),
        "reliance": {"reliance": reliance(model, prompt, tokens)},
        "blindfold": blindfold(model, prompt, tokens, positions, [box], "made-up"),
        "verification": asdict(compare(model, prompt, response, positions, elsewhere)),
    }


@pytest.mark.parametrize("stage", METHODS)
def test_a_stages_numbers_are_those_of_its_version(numbers, stage):
    found = summary(numbers[stage])
    assert found == pytest.approx(RECORDED.get((stage, METHODS[stage]), np.inf), abs=1e-4), (
        f'("{stage}", {METHODS[stage]}): {found:.6f},'
    )
