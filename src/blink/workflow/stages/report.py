"""The rules that write the figures and the page."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from blink.files import atomic
from blink.report import published, questions, records
from blink.report.captions import caption_files
from blink.report.findings import judge_findings
from blink.report.latex import latex_table
from blink.report.page import render
from blink.report.run import Run
from blink.report.wording import in_plain_words
from blink.results.layout import StudyFiles
from blink.stats.csv import read_csv, write_csv
from blink.stats.settings import AnalysisSettings
from blink.tables import Row, check_sources


def draw_figures(
    results: StudyFiles,
    models: list[str],
    datasets: list[str],
    settings: AnalysisSettings,
    tables: list[Path],
    paper: list[Path],
    out: Path,
) -> None:
    """Write out/figures/: `captions.FIGURES`, and examples/<model>/<dataset> for each cell."""
    from blink.report.figures.catalogue import draw_all  # only this job pays for seaborn

    run = Run(results, models, datasets, settings, published.join(_read(tables), _read(paper)))
    draw_all(run, out / "figures")


def draw_layers(
    results: StudyFiles,
    models: list[str],
    datasets: list[str],
    settings: AnalysisSettings,
    table: Path,
    out: Path,
) -> None:
    """Write Figure 3 and the LaTeX for another `layers` table, under that table's name."""
    from blink.report.figures.catalogue import draw

    run = Run(results, models, datasets, settings, {"layers": _read([table])[table.stem]})
    draw("figure3_layers", run, out / "figures" / table.stem)
    _write_latex(table, read_csv(table))


def write_index(
    results: StudyFiles,
    models: list[str],
    datasets: list[str],
    settings: AnalysisSettings,
    tables: list[Path],
    paper: list[Path],
    out: Path,
) -> None:
    """Write the pages, the captions, the tables of `names.TABLES`, and every table as LaTeX."""
    check_sources(results.features)
    paper_tables = _read(paper)
    run = Run(results, models, datasets, settings, published.join(_read(tables), paper_tables))
    findings = judge_findings(run)
    own: dict[str, tuple[Sequence[str], list[Row]]] = {
        "answers": (questions.COLUMNS, list(questions.answer_questions(run))),
        "findings": (list(findings[0]), findings),
        "skipped": (records.SKIPPED, records.skipped(run)),
        "grader_disagreements": (records.DISAGREEMENTS, records.disagreements(run)),
        "published": (published.PAIR, list(published.pairs(run))),
    }
    for name, (columns, rows) in own.items():
        frame = pl.DataFrame({c: [row[c] for row in rows] for c in columns}, strict=False)
        write_csv(path := out / "tables" / f"{name}.csv", frame)
        _write_latex(path, frame)
    for path in tables:
        _write_latex(path, read_csv(path))
    run = replace(run, tables={**run.tables, **{name: rows for name, (_, rows) in own.items()}})
    for name, page in render(run, out / "figures", paper_tables).items():
        _write(out / name, page)
    for name, caption in caption_files(settings).items():
        _write(out / "captions" / f"{name}.rst", caption)


def _read(paths: list[Path]) -> dict[str, list[Row]]:
    return {path.stem: list(map(in_plain_words, read_csv(path).to_dicts())) for path in paths}


def _write_latex(csv: Path, frame: pl.DataFrame) -> None:
    _write(csv.with_suffix(".tex"), latex_table(csv.stem, frame.columns, frame.to_dicts()))


def _write(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
