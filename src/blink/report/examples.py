"""Which two responses Figure 1 shows."""

from statistics import median

from blink.report.run import Run
from blink.tables import Row

# The mean over every reasoning token, since Eq. 7's five tokens need not resemble the drawn curve.
_SIGNALS = ("h_full", "h_ans", "v_thinking_mean")


def read_candidates(run: Run, model: str, dataset: str) -> list[Row]:
    """The normal stops with reasoning and an answer that could be read."""
    return [row for row in run.responses(model, dataset, *_SIGNALS) if row["parsed"]]


def choose_pair(candidates: list[Row]) -> tuple[Row, Row] | None:
    """The wrong answer and the right one that the figure's caption describes."""
    wrong = [row for row in candidates if not row["correct"]]
    right = [row for row in candidates if row["correct"]]
    if not wrong or not right:
        return None
    confident = median(row["h_full"] for row in wrong)
    blind = min((r for r in wrong if r["h_full"] <= confident), key=lambda r: r["v_thinking_mean"])
    engaged = median(row["v_thinking_mean"] for row in right)
    seeing = (row for row in right if row["v_thinking_mean"] >= engaged)
    return blind, min(seeing, key=lambda row: abs(row["h_full"] - blind["h_full"]))


def choose_cell(run: Run) -> tuple[str, str]:
    """The cell whose wrong answer has the least attention, relative to its right one."""

    def contrast(cell: tuple[str, str]) -> float:
        if (pair := choose_pair(read_candidates(run, *cell))) is None:
            return -1
        wrong, right = (row["v_thinking_mean"] for row in pair)
        return right / (wrong + right) if right else 0

    return max(run.cells, key=contrast)
