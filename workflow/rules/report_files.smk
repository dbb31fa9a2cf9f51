from blink.report import names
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
GRID = {"results": RESULTS.root, "models": study.models, "datasets": study.datasets}


def report_arguments(w):
    values = {**GRID, "settings": settings.analysis, "out": REPORTS}
    return {**values, "tables": ANALYSED_FILES, "paper": PAPER}


def report_state(w):
    """The paper's tables count by their content, wherever blink is installed."""
    return {**report_arguments(w), "paper": [content(file) for file in PAPER]}


def listed(path, caption, category, labels, subcategory=None):
    """A file of the report that `snakemake --report` lists too."""
    return report(f"{REPORTS}/{path}", f"../report/{caption}.rst", category, subcategory, labels)


def figure_files(stem, caption, category, labels, subcategory=None):
    for suffix in names.FORMATS:
        tags = {**labels, "format": suffix.upper()}
        yield listed(f"figures/{stem}.{suffix}", caption, category, tags, subcategory)


def table_files(tables, suffix):
    kind = {"csv": "CSV", "tex": "LaTeX"}[suffix]
    labels = [{"table": name, "content": names.TABLE_TITLES.get(name, name)} for name in tables]
    return [listed(f"tables/{t['table']}.{suffix}", "table", "Tables", t, kind) for t in labels]
