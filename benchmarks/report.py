"""Time the whole report on a simulated study of the paper's size: 3 × 3 cells of 300 traces."""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

from blink.report.stage import draw_figures, write_index
from blink.report.viewer.stage import build_viewer
from blink.stats.stage import analyze

from blink.stats.layers import write_layers
from blink.stats.settings import AnalysisSettings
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
        results, out = Path(scratch) / "results", Path(scratch) / "report"
        simulate_study(results, MODELS, DATASETS, items, tokens=(300, 8192), side=32)
        analyze(results / "features.parquet", settings, out)
        write_layers(results, MODELS, CALIBRATION_SET, [], settings, out / "tables" / "layers.csv")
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
