"""Every figure of a run."""

from pathlib import Path

from blink.report.captions import FIGURES
from blink.report.figures import answers, curves, examples, forests, maps
from blink.report.figures.sheet import save, theme
from blink.report.run import Run

# Each of FIGURES is drawn by the function of the same name.
DRAW = {
    name: getattr(module, name)
    for module in (answers, curves, examples, forests, maps)
    for name in FIGURES
    if hasattr(module, name)
}


def draw(name: str, run: Run, stem: Path) -> None:
    with theme():
        save(DRAW[name](run), stem)


def draw_all(run: Run, folder: Path) -> None:
    for name in FIGURES:
        draw(name, run, folder / name)
    with theme():
        for model, dataset in run.cells:
            save(examples.cell_examples(run, model, dataset), folder / "examples" / model / dataset)
