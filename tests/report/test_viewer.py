import shutil

import numpy as np
import polars as pl
import pytest
from PIL import Image

from blink.attention.schema import ATTENTION
from blink.report.viewer.stage import build_viewer
from tests.browser import browser, page  # noqa: F401
from tests.simulated_study import grid_tokens, simulate_study
from tests.traces import answering, fresh_trace

# ruff: noqa: F811 (the imported fixtures are taken as arguments)

HOSTILE = '=1+1 </script><img src=x onerror=alert(1)><!-- {{ 7*7 }} \\x_{%} $&#"\u2028答'
CELL = "cells/model-a/charts"


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    simulate_study(folder, items=16, tokens=(80, 100), unboxed=["tables"], text=HOSTILE)
    build_viewer(folder, ["model-a"], ["charts", "tables"], folder / "viewer.html", quantile=0.5)
    return folder


def visit(page, results, address=""):
    page.goto((results / "viewer.html").as_uri() + address)
    page.wait_for_selector(".pane")


def listed(page, count):
    page.wait_for_selector(f"#count:text-matches('^{count} of')")
    return page.locator("#items .id").all_text_contents()


def test_filters_and_sorts_agree_with_the_features(page, results):
    features = pl.read_parquet(results / CELL / "features.parquet")
    stops = features.filter(termination="normal_stop")
    low = [pl.col(name) <= pl.col(name).median() for name in ("h_full", "v_thinking_auc")]
    visit(page, results)
    for shown, order, expected in [
        ("blind", "entropy-high", stops.filter(*low).sort("h_full", descending=True)),
        ("all", "engagement-low", features.sort("v_thinking_auc", nulls_last=True)),
        ("wrong", "sample", stops.filter(~pl.col("correct"))),
    ]:
        page.select_option("#sort", order)
        page.select_option("#filter", shown)
        assert listed(page, len(expected)) == expected["id"].to_list() != []

    page.select_option("#filter", "unfinished")
    page.select_option("#dataset", "tables")
    page.wait_for_selector(".pane.untraced:has-text('tables-3'):has-text('too narrow')")
    page.press("#items", "ArrowDown")
    page.wait_for_selector(".pane h2:has-text('tables-5'):has-text('out of tokens')")
    assert page.locator(".film button:disabled").count() == 2


def test_the_scrubber_curve_and_text_move_the_heat_map(page, results):
    v = list(ATTENTION.rows(results / CELL / "attention.parquet"))[2]["image"]
    visit(page, results, "#model=model-a&dataset=charts&id=charts-2&token=40")
    seen = set()

    def check(token):
        assert page.text_content(".moment").startswith(f"Token {token + 1} of {len(v)}")
        shown = page.get_attribute(".scrubber", "aria-valuetext").rpartition(" ")[2]
        assert float(shown) == pytest.approx(v[token], rel=0.006)
        heat = page.eval_on_selector(".scene canvas", "canvas => canvas.toDataURL()")
        assert heat not in seen
        seen.add(heat)

    check(39)
    page.fill(".scrubber", "60")
    check(60)
    page.hover(".text span >> nth=20")
    check(20)
    width = page.locator(".curves canvas").bounding_box()["width"]
    page.hover(".curves canvas", position={"x": width - 2, "y": 50})
    check(len(v) - 1)
    page.keyboard.press("1")
    page.keyboard.press("ArrowRight")
    check(1)


def test_two_items_stand_side_by_side_in_a_link_and_a_figure(page, results):
    visit(page, results)
    page.keyboard.press("c")
    page.select_option("#dataset", "tables")
    page.wait_for_url("**id2=tables-0*")
    page.reload()
    page.wait_for_selector(".paired")
    assert page.locator(".pane .id").all_text_contents() == ["charts-0", "tables-0"]
    with page.expect_download() as saved:
        page.keyboard.press("s")
    with Image.open(saved.value.path()) as figure:
        assert figure.size == (3300, 3000)
        for top in (300, 1800):  # each row's picture
            assert len(figure.crop((100, top, 1200, top + 700)).getcolors(1 << 20)) > 100


def test_hostile_text_stays_text(page, results):
    visit(page, results)
    for selector in (".question", ".facts", ".text", "#items .asked"):
        assert HOSTILE in page.locator(selector).first.text_content()
    assert page.locator("img").count() == 0


def test_a_stale_link_and_missing_data_are_explained(page, results, tmp_path):
    visit(page, results, "#model=model-a&dataset=charts&id=charts-0")
    page.evaluate("location.hash = 'model=model-a&dataset=charts&id=gone'")
    page.wait_for_selector("#notice:has-text('no item gone')")
    assert page.locator(".pane").count() == 0
    assert page.faults == []
    page.goto(shutil.copy(results / "viewer.html", tmp_path / "alone.html").as_uri())
    page.wait_for_selector("#notice:has-text('Keep the folder viewer_data beside')")
    page.faults.clear()


def test_a_single_page_puts_the_heat_on_the_attended_token(page, tmp_path):
    # Two pictures of 2×2 tokens; all attention is on the second one's top right.
    rects = [grid_tokens(2)["rects"].reshape(-1, 4)] * 2
    shown = {"sources": [Image.new("RGB", (40, 80), "white")] * 2, "model": HOSTILE}
    trace = fresh_trace(20, rects, token_maps=np.eye(8)[[5] * 20], question=HOSTILE, **shown)
    answering(trace, HOSTILE, "", "").save(out := tmp_path / "item.html", {HOSTILE: HOSTILE})
    assert list(tmp_path.iterdir()) == [out]
    page.goto(out.as_uri())
    for selector in (".question", ".facts", ".text", "h1"):
        assert HOSTILE in page.text_content(selector)
    hot = page.eval_on_selector(
        ".scene canvas",
        """canvas => [0.3, 0.7].map(y => [0.15, 0.35, 0.65, 0.85].map(x => {
            const at = [x * canvas.width, y * canvas.height, 1, 1];
            const [, green, , opacity] = canvas.getContext("2d").getImageData(...at).data;
            return Number(opacity > 0 && green < 128);
        }))""",
    )
    assert hot == [[0, 0, 0, 1], [0, 0, 0, 0]]


def test_rebuilding_leaves_nothing_of_a_dropped_cell(results, tmp_path):
    for datasets in (["charts", "tables"], ["charts"]):
        build_viewer(results, ["model-a"], datasets, tmp_path / "viewer.html")
    assert {path.name for path in (tmp_path / "viewer_data").iterdir()} == {"0", "pictures"}
