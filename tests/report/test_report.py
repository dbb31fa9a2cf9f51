# ruff: noqa: F811
"""One simulated study with hostile text, from its features to the page in a browser."""

import csv
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qsl, unquote, urlsplit

import numpy as np
import polars as pl
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

from blink.grading.schema import GRADES
from blink.report import captions, names
from blink.report.examples import choose_pair
from blink.report.figures import catalogue
from blink.report.figures.sheet import drawable, save, theme
from blink.report.run import Run
from blink.results.layout import StudyFiles
from blink.signals.schema import FEATURES, RELIANCE, features_with
from blink.stats.csv import read_csv
from blink.stats.folder import analyze
from blink.stats.names import TABLES
from blink.stats.settings import AnalysisSettings
from blink.workflow.stages import report as stage
from blink.workflow.stages.analysis import write_layers
from tests.browser import browser, page  # noqa: F401
from tests.simulated_study import CALIBRATION_SET, simulate_study

HOSTILE = r"</script><img src=x onerror=alert(1)> $\frac{$ 5% & {{ 1 }}"
MODEL, UNBOXED = "qwen3-vl-2b", r"=$\oops$<b>_and_a_rather_long_name_at_that"
BASELINE = "base"
MODELS, DATASETS = [BASELINE, MODEL], ["mathvista", UNBOXED]
NOT_FROM_ONE_TABLE = {"figure1_examples", "dilution_curves", "reliance_curves"}
NOT_FROM_ONE_TABLE |= {"comparison", "training"}
RELIED = (0.4, 0.4, 0.6, 0.4, 0.2, 0.5)
PAPER = sorted((Path(__file__).parents[2] / "resources" / "paper").glob("*.csv"))


def add_signals(path, rng):
    """Reliance that falls to a third, and a signal of the user's own that is larger in MODEL."""
    rows = list(FEATURES.rows(path))
    for row in rows:
        if row["termination"] == "normal_stop":
            level = rng.lognormal(0, 0.3)
            row |= {name: level * size for name, size in zip(RELIANCE, RELIED, strict=True)}
            row["mine"] = rng.normal(3 * (row["model"] == MODEL) - 2 * row["correct"])
    provenance = FEATURES.provenance(path) | {"reasoning": "prompted"}
    features_with(["mine"]).write(path, rows, provenance)
    return rows


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    results, out = tmp_path_factory.mktemp("results"), tmp_path_factory.mktemp("report")
    simulate_study(results, MODELS, DATASETS, 60, unboxed=[UNBOXED], text=HOSTILE)
    cell = results / "cells" / MODEL / "mathvista"
    grades = list(GRADES.rows(cell / "grades.parquet"))
    grades[0] |= {"correct_paper": not grades[0]["correct_robust"], "answer_tail": f"={HOSTILE}"}
    GRADES.write(cell / "grades.parquet", grades, {"rule": "robust"})
    rng, cells = np.random.default_rng(0), sorted(results.glob("cells/*/*/features.parquet"))
    rows = [row for path in cells for row in add_signals(path, rng)]
    features_with(["mine"]).write(results / "features.parquet", rows)

    settings = AnalysisSettings(resamples=200, splits=2, alpha=0.1)
    analyze(results / "features.parquet", settings, out, BASELINE, {BASELINE: 0, MODEL: 500})
    files = StudyFiles(results)
    calibrated = [files.cell(model, CALIBRATION_SET) for model in MODELS]
    write_layers(calibrated, CALIBRATION_SET, settings, out / "tables" / "layers.csv")
    arguments = files, MODELS, DATASETS, settings, sorted(out.glob("tables/*.csv")), PAPER, out
    figures = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(catalogue, "save", lambda f, stem: save(figures.setdefault(stem, f), stem))
        stage.draw_figures(*arguments)
    stage.write_index(*arguments)
    run = Run(files, [MODEL], DATASETS, settings, {})
    drawn = {stem.name: figure for stem, figure in figures.items()}
    return SimpleNamespace(out=out, run=run, figures=drawn, key=grades[0]["response_key"])


def table(report, name, **equal):
    return read_csv(report.out / "tables" / f"{name}.csv").filter(model=MODEL, **equal)


def words(figure):
    return " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())


def test_every_figure_and_table_is_written_in_both_forms(report):
    for name in (*captions.FIGURES, *(f"examples/{MODEL}/{dataset}" for dataset in DATASETS)):
        assert (report.out / f"figures/{name}.png").read_bytes().startswith(b"\x89PNG")
        pdf = (report.out / f"figures/{name}.pdf").read_bytes()
        assert pdf.startswith(b"%PDF") and b"/Type3" not in pdf and b"CreationDate" not in pdf
    tables = {*TABLES, *names.TABLES, "layers"}
    for suffix in ("csv", "tex"):
        assert {path.stem for path in report.out.glob(f"tables/*.{suffix}")} == tables
    assert set(captions.TABLES) == {*tables, "monitors"}


def test_no_panel_or_heading_overlaps_another_or_leaves_the_sheet(report):
    with theme():
        for name, figure in report.figures.items():
            renderer = FigureCanvasAgg(figure).get_renderer()
            parts = [*figure.axes, *figure.texts, *figure.legends]
            boxes = [part.get_tightbbox(renderer) for part in parts]
            assert all(figure.bbox.count_contains(box.corners()) == 4 for box in boxes), name
            assert not any(a.overlaps(b) for a, b in combinations(boxes, 2)), name


def test_a_forest_draws_the_tables_estimates_and_the_published_one(report):
    full = table(report, "entropy", span="full")
    panel = report.figures["figure2_entropy"].axes[1]
    expected = [full.filter(dataset=name)["d"].item() for name in DATASETS]
    assert panel.collections[0].get_offsets()[2:, 0].tolist() == expected
    assert [line.get_xdata()[0] for line in panel.lines if line.get_marker() == "x"] == [-0.64]


def test_a_cell_without_data_says_why(report):
    assert "no evidence boxes" in words(report.figures["evidence_decay"])


def test_an_empty_table_gives_a_figure_that_says_why(report):
    tables = {name: [] for name in (*TABLES, "layers")}
    for name in tables:
        columns = read_csv(report.out / "tables" / f"{name}.csv").columns
        tables[name] = [dict.fromkeys(columns) | {"model": MODEL, "reason": "the $dog$ ate it"}]
    tables["trajectory"][0]["position"] = "start"
    tables["reliance"][0]["span"] = "answer"
    with theme():
        for name in captions.FIGURES.keys() - NOT_FROM_ONE_TABLE:
            figure = catalogue.DRAW[name](replace(report.run, tables=tables))
            assert "Nothing to draw: the $dog$ ate it." in words(figure), name
            assert "Nothing to draw" in words(catalogue.DRAW[name](report.run)), name


def test_figure_1_follows_its_rule():
    def item(name, correct, entropy, attention):
        return {"id": name, "correct": correct, "h_full": entropy, "v_thinking_mean": attention}

    wrong = [item("unsure", False, 0.9, 0.01), item("blind", False, 0.3, 0.1)]
    wrong.append(item("looked", False, 0.2, 0.5))
    right = [item("did not look", True, 0.3, 0.1), item("near", True, 0.35, 0.6)]
    right.append(item("far", True, 0.1, 0.9))
    assert [row["id"] for row in choose_pair(wrong + right)] == ["blind", "near"]
    assert choose_pair(wrong) is None


def test_the_page_gives_the_verdicts_and_shows_hostile_text_as_text(report, page):
    page.goto((report.out / "index.html").as_uri())
    order = page.locator("section.finding").evaluate_all("all => all.map(part => part.id)")
    assert order == [f"finding-{name}" for name in (*"123", "dilution", *"45678")]
    assert page.locator("img").evaluate_all("all => all.every(image => image.naturalWidth > 0)")
    # The simulation cuts the image's weight fourfold.
    for name in ("3", "dilution", "4"):
        assert page.locator(f"#finding-{name} .verdict").inner_text() == "holds"
    decay = table(report, "decay", dataset="mathvista").to_dicts()[0]
    shown = "{percent:.1f} [{percent_low:.1f}, {percent_high:.1f}] (82.5)".format(**decay)
    assert shown in page.locator("#finding-3 table").inner_text()

    page.get_by_text("The items on which the rules differ").click()
    text = page.locator("body").inner_text()
    for expected in (
        f"={HOSTILE}",
        UNBOXED,
        report.key,
        f"This run is prompted for {BASELINE} and {MODEL}",
        "A 90% interval",
        "simulation (60 items)",
        "The picture is too narrow for the model.",
        "In the paper it is Qwen/Qwen3-VL-2B-Thinking",
    ):
        assert expected in text
    assert page.locator("script, img:not([src^='data:'])").count() == 0

    for link in page.locator("a").evaluate_all("all => all.map(link => link.href)"):
        path, anchor = Path(unquote(urlsplit(link).path)), urlsplit(link).fragment
        if path.name == "index.html":
            assert page.locator(f"#{anchor}").count() == 1
        elif path.name != "viewer.html":
            assert path.exists()


def test_the_page_opens_with_the_users_model_and_what_changed(report, page):
    page.goto((report.out / "index.html").as_uri())
    assert page.locator("h2").first.inner_text() == "Answers"
    opening = page.locator(".opening").first
    assert opening.get_attribute("data-model") == MODEL
    looking, change = (opening.locator(f"[data-question={name}]") for name in ("looking", "change"))
    # The image's weight falls fourfold, and a third of the reliance is left.
    assert "It looks at the picture less as it reasons, but does not stop." in looking.inner_text()
    assert "has a higher mine" in change.inner_text()
    flips = table(report, "flips")
    links = page.locator(".flips a").evaluate_all("all => all.map(link => link.hash.slice(1))")
    sides = {tuple(dict(parse_qsl(link))[k] for k in ("model", "model2", "id2")) for link in links}
    assert flips.height and sides == {(BASELINE, MODEL, name) for name in flips["id"]}


def test_every_open_row_has_a_remedy(report):
    tables = [read_csv(report.out / "tables" / f"{name}.csv") for name in ("answers", "findings")]
    tables[0] = tables[0].filter(pl.col("question") != "monitor")  # This run fitted none.
    rows = pl.concat(rows.select("verdict", "remedy") for rows in tables)
    undecided = rows.filter(pl.col("verdict").is_in(["open", "not measured", "too little data"]))
    assert undecided.height and undecided["remedy"].fill_null("").str.len_chars().min() > 0


def test_only_marked_links_need_the_folder(report, page):
    page.goto((report.out / "index.html").as_uri())
    assert page.locator("a[href]:not([href^='#']):not(.beside)").count() == 0
    assert "need the rest of its folder" in page.locator("#folder").inner_text()


@pytest.mark.parametrize(("media", "width"), [("screen", 390), ("print", 718)])
def test_nothing_is_cut_on_a_phone_or_on_a4(report, page, media, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(media=media)
    page.goto((report.out / "index.html").as_uri())
    if media == "screen":
        page.locator("details").evaluate_all("all => all.forEach(part => part.open = true)")
    lost = (
        f"all => all.filter(e => !e.checkVisibility() || e.getBoundingClientRect().right > {width})"
    )
    assert page.locator("td, img, dd").evaluate_all(f"{lost}.map(e => e.textContent)") == []
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_each_figure_and_table_has_a_caption_of_its_own(report):
    texts = [path.read_text(encoding="utf-8") for path in report.out.glob("captions/*/*.rst")]
    assert len(set(texts)) == len(captions.FIGURES) + len(captions.TABLES)
    veto = (report.out / "captions/figures/veto.rst").read_text(encoding="utf-8")
    assert "accepts 90%" in veto and veto.strip() in words(report.figures["veto"])


def test_hostile_text_is_inert_in_the_tables(report):
    with (report.out / "tables" / "grader_disagreements.csv").open(encoding="utf-8") as file:
        assert [row["answer_tail"] for row in csv.DictReader(file)] == [f"'={HOSTILE}"]
    latex = (report.out / "tables" / "grader_disagreements.tex").read_text(encoding="utf-8")
    assert r"\$\textbackslash{}frac\{\$ 5\% \& \{\{ 1 \}\}" in latex


def test_every_interval_follows_its_estimate_as_the_latex_assumes(report):
    checked = 0
    for name in TABLES:
        frame = read_csv(report.out / "tables" / f"{name}.csv")
        for value, low, high in zip(*(frame.columns[start:] for start in range(3)), strict=False):
            if low.endswith("_low") and len(rows := frame.select(value, low, high).drop_nulls()):
                assert ((rows[low] <= rows[value]) & (rows[value] <= rows[high])).mean() > 0.8, low
                checked += 1
    assert checked > 20


def test_a_script_without_a_font_is_known():
    with theme():
        assert drawable("Größe ∠AOF = 40°, β?")
        assert not drawable("How many? \N{EGYPTIAN HIEROGLYPH A001}")
