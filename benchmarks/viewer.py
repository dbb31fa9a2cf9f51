"""Time the trace viewer on a simulated study of the paper's size: 3 × 3 cells of 300 traces."""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from blink.results.layout import StudyFiles
from blink.workflow.stages.viewer import build_viewer
from tests.browser import find_chromium
from tests.simulated_study import simulate_study

MODELS, DATASETS = ["a", "b", "c"], ["x", "y", "z"]

# Milliseconds from a click on a list row until the frame that shows its item has been drawn.
SHOW = """async place => {
    const began = performance.now();
    document.querySelectorAll("#items li")[place].click();
    await changes;
    await new Promise(drawn => requestAnimationFrame(() => setTimeout(drawn)));
    return performance.now() - began;
}"""


def time_page(viewer: Path) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium())
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        began = time.perf_counter()
        page.goto(viewer.as_uri())
        page.wait_for_selector(".text .here")
        print(f"open, with the list and a first item: {time.perf_counter() - began:.2f} s")
        devtools = page.context.new_cdp_session(page)
        devtools.send("Performance.enable")

        def cpu_seconds() -> float:
            metrics = devtools.send("Performance.getMetrics")["metrics"]
            return next(metric["value"] for metric in metrics if metric["name"] == "ProcessTime")

        for order in ("sample", "longest"):
            page.select_option("#sort", order)
            began = cpu_seconds()
            times = [page.evaluate(SHOW, place) for place in range(15)]
            cpu = 1000 * (cpu_seconds() - began) / len(times)
            print(
                f"show an item ({order} first): median {median(times):.0f} ms, worst "
                f"{max(times):.0f} ms, {cpu:.0f} CPU-ms each"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=300, help="traces in each cell")
    parser.add_argument("--results", type=Path, help="keep the study here, and reuse it")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        results = (options.results or Path(scratch)).absolute()
        if not (results / "features.parquet").exists():
            simulate_study(results, MODELS, DATASETS, options.items, tokens=(300, 8192), side=32)
        began = time.process_time()
        build_viewer(StudyFiles(results), MODELS, DATASETS, results / "viewer.html")
        seconds = time.process_time() - began
        size = sum(path.stat().st_size for path in (results / "viewer_data").rglob("*.js"))
        print(f"build {9 * options.items:,} traces: {seconds:.1f} CPU-s, {size / 1e6:.0f} MB")
        time_page(results / "viewer.html")


if __name__ == "__main__":
    main()
