"""The paper's numbers, set beside a run's."""

from collections.abc import Iterator, Mapping

from blink.report.run import KEYS, Run
from blink.tables import Row

SUFFIX = "_published"
PAIR = ("table", "model", "row", "column", "this_run", "published")


def join(tables: Mapping[str, list[Row]], paper: Mapping[str, list[Row]]) -> dict[str, list[Row]]:
    """Give each row that the paper also has a `<column>_published` for each published value."""
    cells = {(row["model"], row["dataset"]) for row in tables.get("termination", ())}
    published = {(row["model"], row["dataset"]) for row in paper.get("termination", ())}

    def comparable(row: Row) -> bool:
        """A row that pools data sets, or models too, must pool the ones that the paper did."""
        if "dataset" in row or "test" in row:
            return True
        ours, theirs = (
            {c for c in of if row["model"] in (c[0], None)} for of in (cells, published)
        )
        return ours == theirs

    def beside(row: Row, candidates: list[Row]) -> Row:
        for other in candidates:
            if all(row.get(key) == other[key] for key in other if key in KEYS):
                return row | {name + SUFFIX: other[name] for name in other if name not in KEYS}
        return row

    return {
        name: [beside(row, candidates) for row in rows] if candidates else rows
        for name, rows in tables.items()
        for candidates in [list(filter(comparable, paper.get(name, ())))]
    }


def is_the_papers_study(run: Run, paper: Mapping[str, list[Row]]) -> bool:
    return set(run.cells) == {
        (row["model"], row["dataset"]) for row in paper.get("termination", ())
    }


def compared(run: Run, table: str) -> tuple[list[str], list[Row]]:
    """The columns of a table that the paper also gives, and the rows that have them."""
    rows = [row for row in run.rows(table) if any(name.endswith(SUFFIX) for name in row)]
    return [name for name in (rows[0] if rows else ()) if name + SUFFIX in rows[0]], rows


def pairs(run: Run) -> Iterator[Row]:
    """One row for each published value that this run also has a place for."""
    for table in run.tables:
        columns, rows = compared(run, table)
        for row in rows:
            about = " ".join(str(row[key]) for key in row if key in KEYS[1:] and row[key])
            for column in columns:
                if (value := row[column + SUFFIX]) is not None:
                    place = {"table": table, "model": row["model"], "row": about, "column": column}
                    yield place | {"this_run": row[column], "published": value}
