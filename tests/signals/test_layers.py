import numpy as np
import pytest
from scipy.stats import mannwhitneyu

from blink.attention.schema import CALIBRATION
from blink.data.schema import BOXES
from blink.errors import BlinkError
from blink.results.layout import StudyFiles
from blink.signals.layers import auroc, grounding_block
from blink.signals.schema import LAYERS
from blink.workflow.stages.layers import select_layers
from tests.simulated_study import grid_tokens

CORNER = [{"picture": 0, "x0": 0, "y0": 0, "x1": 0.5, "y1": 0.5}]
EVERYTHING = [{"picture": 0, "x0": 0, "y0": 0, "x1": 1, "y1": 1}]


def test_auroc_matches_scipy_with_ties():
    rng = np.random.default_rng(0)
    scores, mask = rng.integers(8, size=200).astype(np.float32), rng.random(200) < 0.2
    pairs = mask.sum() * (~mask).sum()
    assert auroc(scores, mask) == pytest.approx(
        mannwhitneyu(scores[mask], scores[~mask]).statistic / pairs
    )


@pytest.mark.parametrize(
    ("depth", "peak", "size", "first", "last"),
    [
        (28, 0, 6, 0, 5),
        (28, 2, 6, 0, 5),
        (40, 18, 6, 15, 20),
        (30, 29, 6, 24, 29),
        (30, 10, 5, 8, 12),
        (2, 1, 6, 0, 1),
    ],
)
def test_the_block_is_centred_and_stays_inside_the_stack(depth, peak, size, first, last):
    assert grounding_block(np.eye(depth)[peak], size) == list(range(first, last + 1))


def calibrate(folder, boxes, pinned=None, corner=(0, 2.5, 9)):
    """Three layers, in which the corner token beats none, two and all of the other three."""
    maps = np.array([[score, 1, 2, 3] for score in corner], np.float32).ravel()
    rows = [{"id": name, **grid_tokens(2), "layer_maps": maps} for name in "abc"]
    cell = StudyFiles(folder).cell("m", "d")
    CALIBRATION.write(cell.table("calibration"), [*rows, {"id": "d", "skipped": "too small"}])
    BOXES.write(cell.dataset.boxes, [{"id": name, "boxes": found} for name, found in boxes.items()])
    select_layers(cell, pinned, 2)
    return LAYERS.read_json(cell.model.layers)


def test_items_that_cannot_rank_layers_are_counted(tmp_path):
    chosen = calibrate(tmp_path, {"a": CORNER, "b": EVERYTHING, "d": CORNER})
    assert chosen["auroc"] == pytest.approx([0, 2 / 3, 1])
    assert (chosen["layers"], chosen["peak"], chosen["used"]) == ([1, 2], 2, 1)
    assert list(chosen["skipped"].values()) == [1, 1, 1]


def test_pinned_layers_are_in_force_with_the_calibration_beside_them(tmp_path):
    chosen = calibrate(tmp_path, {"a": CORNER}, pinned=[0])
    assert (chosen["layers"], chosen["calibrated"], chosen["pinned"]) == ([0], [1, 2], True)
    assert calibrate(tmp_path, {}, pinned=[0])["layers"] == [0]


def test_a_choice_without_grounds_is_refused(tmp_path):
    with pytest.raises(BlinkError, match="3 where no visual token is in a box"):
        calibrate(tmp_path, {})
    with pytest.raises(BlinkError, match="names layer 3, but the model's layers are 0 to 2"):
        calibrate(tmp_path, {"a": CORNER}, pinned=[2, 3])
    with pytest.raises(BlinkError, match="'a' is not finite"):
        calibrate(tmp_path, {"a": CORNER}, corner=(0, np.nan, 9))
