# ruff: noqa: F811
"""The pages of a finished study, in a browser."""

import json
import re
from collections import Counter

import polars as pl
import pytest

from blink.data.settings import PromptSettings
from tests.browser import browser, page  # noqa: F401


@pytest.fixture(scope="module")
def snakemake_report(finished, tmp_path_factory):
    folder = tmp_path_factory.mktemp("snakemake_report")
    study = finished.copy(folder / "study")
    study.run("--report", folder / "report.html")
    return folder / "report.html"


def open_category(page, report, *path):
    page.goto(report.as_uri())
    for name in path:
        page.locator("nav").first.get_by_text(name, exact=True).click()


def test_the_index_says_what_is_prompted_and_leads_to_the_viewer(finished, page):
    page.goto((finished.reports / "index.html").as_uri())
    assert "qwen2_5_vl and idefics3." in page.locator("#prompted").inner_text()
    assert page.locator("#summary .verdict").count() == 9
    page.get_by_role("link", name="Open the trace viewer").click()
    page.wait_for_selector(".text .here")


def rows_under(page, heading):
    """The first table after a heading or a folded title: its rows of cells."""
    table = page.get_by_text(heading, exact=True).last.locator("xpath=following::table[1]")
    read = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent.trim()))"
    return table.locator("tbody tr").evaluate_all(read)


def stored(study, name):
    """Every model's rows of one of the run's tables."""
    cells = sorted(study.results.glob("cells/*/charts"))
    return pl.concat(
        pl.read_parquet(cell / f"{name}.parquet").with_columns(model=pl.lit(cell.parent.name))
        for cell in cells
    )


def test_truncated_skipped_and_disputed_items_reach_the_page(finished, page):
    page.goto((finished.reports / "index.html").as_uri())
    made, shown = stored(finished, "generations"), rows_under(page, "Exclusions")
    cut = Counter(made.filter(termination="max_tokens")["model"])
    assert cut and {row[0]: int(row[4]) for row in shown if row[4] != "0"} == cut
    assert [row[6] for row in shown] == ["1"] * 5
    reasons = {row[-1] for row in rows_under(page, "Why items were skipped")}
    assert reasons == set(made["skipped"].drop_nulls())
    disputed = stored(finished, "grades").filter(
        pl.col("correct_robust") != pl.col("correct_paper")
    )
    listed = {(row[0], row[2]) for row in rows_under(page, "The items on which the rules differ")}
    assert listed and listed == set(disputed.select("model", "id").rows())


def test_the_provenance_has_the_verification_the_templates_and_the_date(finished, page):
    page.goto((finished.reports / "index.html").as_uri())
    checked = stored(finished, "verification")
    for model, _, items, mass, *_ in rows_under(page, "Verification"):
        own = checked.filter(model=model)
        assert int(items) == own.height > 0
        assert float(mass.replace("−", "-")) == pytest.approx(own["mass"].max(), rel=0.06)
    text = page.locator("main").inner_text()
    assert PromptSettings().hints.choice in text
    assert re.search(r"Made on \d{4}-\d\d-\d\d by blink", text)


def test_the_pages_say_what_a_model_without_geometry_lacks_and_show_the_rest(finished, page):
    page.goto((finished.reports / "index.html").as_uri())
    setup = page.locator("#provenance ~ h3", has_text="plain").locator("+ dl").inner_text()
    config = json.loads((finished.folder / "models/plain/config.json").read_text())
    kinds = list(enumerate(config["text_config"]["layer_types"]))
    read, left_out = (
        ", ".join(str(n) for n, kind in kinds if (kind == "conv") == conv) for conv in (False, True)
    )
    assert f"Layers\n{read}. All that can see the picture" in setup
    assert f"Layers left out\n{left_out}: each" in setup and "no heat maps" in setup
    assert "Attention" in page.locator("#looking li", has_text="plain on charts").inner_text()
    page.goto((finished.reports / "viewer.html").as_uri() + "#model=plain&dataset=charts")
    page.wait_for_selector(".text .here")
    assert "no heat map" in page.locator("body").inner_text()


def test_snakemakes_report_shows_verdicts_thresholds_and_cells(snakemake_report, page):
    open_category(page, snakemake_report, "Answers")
    page.locator("tbody tr", has_text="What this run found").locator("a[iconname=eye]").click()
    page.frame_locator("iframe").get_by_text("Finding 8").first.wait_for()

    open_category(page, snakemake_report, "Monitoring")
    veto = page.locator("tbody tr", has_text="turn away answers that looked least").first
    veto.locator("a[iconname=information-circle]").click()
    page.get_by_text("Entropy accepts 90% of the answers. The veto swaps the 5%").wait_for()

    open_category(page, snakemake_report, "Attention", "glm4v")
    assert page.locator("tbody tr").first.inner_text().split() == ["glm4v", "charts"]

    open_category(page, snakemake_report, "Tables", "CSV")
    page.get_by_text("Decay beside dilution").wait_for()
