# ruff: noqa: F811
"""The pages of a finished study, in a browser."""

import pytest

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
