from blink.report import captions, names
from blink.shipped import ROOT

ANALYSED = [*TABLES, "layers", "monitors"]
ANALYSED_FILES = expand(f"{REPORTS}/tables/{{name}}.csv", name=ANALYSED)
PAPER = sorted((ROOT / "resources" / "paper").glob("*.csv"))
# Each is declared, since a change to one can leave the features as they were.
STORED = [
    *tables(plan.cells(), "generations", "attention", "grades", "features", "curves"),
    *(file for each in plan.samples() for file in (each.items, each.boxes)),
    *expand(MODEL.layers, model=study.models),
]
GRID = {"results": RESULTS, "models": study.models, "datasets": study.datasets}


def report_arguments(w):
    values = {**GRID, "settings": settings.analysis, "out": REPORTS}
    return {**values, "tables": ANALYSED_FILES, "paper": PAPER}


def report_state(w):
    """The paper's tables count by their content, wherever blink is installed."""
    return {**report_arguments(w), "paper": [content(file) for file in PAPER]}


def listed(path, described, caption, labels, subcategory=None):
    """A file of the report that `snakemake --report` lists too, under the caption that the rule
    `index` writes for `described`."""
    text = os.path.abspath(f"{REPORTS}/captions/{described}.rst")
    return report(f"{REPORTS}/{path}", text, caption.category, subcategory, labels)


def figure_files(stem, figure, labels, subcategory=None):
    for suffix in names.FORMATS:
        path, tags = f"figures/{stem}.{suffix}", {**labels, "format": suffix.upper()}
        yield listed(path, f"figures/{figure}", captions.FIGURES[figure], tags, subcategory)


def table_files(tables, suffix):
    kind = {"csv": "CSV", "tex": "LaTeX"}[suffix]
    for name in tables:
        caption = captions.TABLES[name]
        labels = {"table": name, "content": caption.title}
        yield listed(f"tables/{name}.{suffix}", f"tables/{name}", caption, labels, kind)
