"""The `select_layers` rule."""

from blink.attention.schema import CALIBRATION
from blink.data.schema import read_boxes
from blink.results.layout import CellFiles
from blink.signals.layers import choose_layers
from blink.signals.schema import LAYERS


def select_layers(
    calibrated: CellFiles, pinned: list[int] | None, block: int, baseline: CellFiles | None = None
) -> None:
    """Write the grounding layers, with the model's own calibration beside them.

    Unless they are `pinned`, a model of the `baseline`'s architecture takes the baseline's: V
    differs between layers by more than it does between most conditions.
    """
    shared = not pinned and baseline and _architecture(baseline) == _architecture(calibrated)
    if baseline and shared:
        pinned = LAYERS.read_json(baseline.model.layers)["layers"]
    maps = CALIBRATION.rows(calibrated.table("calibration"))
    chosen = choose_layers(
        calibrated.model.name, maps, read_boxes(calibrated.dataset.boxes), pinned, block
    )
    if baseline and shared:
        chosen |= {"pinned": False, "shared_with": baseline.model.name}
    LAYERS.write_json(calibrated.model.layers, chosen)


def _architecture(cell: CellFiles) -> str:
    return CALIBRATION.provenance(cell.table("calibration"))["architecture"]
