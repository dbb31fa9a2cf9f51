"""Time the whole report on a simulated study of the paper's size: 3 × 3 cells of 300 traces."""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

from blink.results.layout import StudyFiles
from blink.stats.folder import analyze
from blink.stats.settings import AnalysisSettings
from blink.workflow.stages.analysis import write_layers
from blink.workflow.stages.report import draw_figures, write_index
from blink.workflow.stages.viewer import build_viewer
from tests.simulated_study import CALIBRATION_SET, simulate_study

# The paper's names, so that the comparison with its tables is built too.
MODELS = ["qwen3-vl-2b", "qwen3-vl-8b", "glm-4.6v-flash"]
DATASETS = ["mathvista", "hallusionbench", "mmmu_pro"]
PAPER = sorted((Path(__file__).parents[1] / "resources" / "paper").glob("*.csv"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=300, help="traces in each cell")
    items, settings = parser.parse_args().items, AnalysisSettings()
    with tempfile.TemporaryDirectory() as scratch:
        results, out = StudyFiles(Path(scratch) / "results"), Path(scratch) / "report"
        simulate_study(results.root, MODELS, DATASETS, items, tokens=(300, 8192), side=32)
        analyze(results.features, settings, out)
        calibrated = [results.cell(model, CALIBRATION_SET) for model in MODELS]
        write_layers(calibrated, CALIBRATION_SET, settings, out / "tables" / "layers.csv")
        arguments = results, MODELS, DATASETS, settings, [*out.glob("tables/*.csv")], PAPER, out
        steps = {
            "figures": partial(draw_figures, *arguments),
            "viewer": partial(build_viewer, results, MODELS, DATASETS, out / "viewer.html"),
            "page and LaTeX": partial(write_index, *arguments),
        }
        total = 0.0
        for name, step in steps.items():
            began = time.process_time()
            step()
            total += (seconds := time.process_time() - began)
            print(f"{name}: {seconds:.1f} CPU-s")
        size = (out / "index.html").stat().st_size / 1e6
        print(f"the report of {9 * items:,} traces: {total:.1f} CPU-s; index.html is {size:.1f} MB")


if __name__ == "__main__":
    main()
