"""What changed against the baseline, in words."""

from blink.report import remedies
from blink.report.answer import OPEN, Conclusion, Topic, unmeasured
from blink.report.run import Run, having
from blink.report.wording import estimate, listed, show
from blink.signals.schema import FEATURES
from blink.stats.comparison import CONFOUNDED, HIGHER, LOWER, MAIN
from blink.stats.pairing import OWN, SHARES
from blink.tables import Row

NOTABLE_ACCURACY = 0.05
_STRICTER = 1.4  # how much further from zero a lone change must be for q, among ten, than for p
MEASURE_NAMES = {
    "accuracy": "accuracy, with truncated responses as wrong",
    "length": "tokens in the response",
    "v_thinking_mean": "V while reasoning",
    "v_equal_tokens": "V at equal token counts",
    "share_equal_tokens": "image against text at equal token counts",
    "v_thinking_mean_same_words": "V on the same words",
    "a_bbox_thinking_auc": "attention on the evidence",
    "a_bbox_thinking_auc_same_words": "attention on the evidence on the same words",
    "reliance_thinking_mean": "reliance while reasoning",
    "reliance_thinking_mean_same_words": "reliance on the same words",
    "h_full": "entropy",
    "h_equal_tokens": "entropy at equal token counts",
}
# What is said when a measure rose and when it fell. The mean V is missing on purpose: only equal
# token counts and the same words can say that a model looks more or less.
_CLAUSES = {
    "accuracy": ("is more accurate", "is less accurate"),
    "length": ("writes more", "writes less"),
    "v_equal_tokens": (
        "looks at the picture more over equal numbers of tokens",
        "looks at the picture less over equal numbers of tokens",
    ),
    "v_thinking_mean_same_words": (
        "looks at the picture more on the baseline's own words",
        "looks at the picture less on the baseline's own words",
    ),
    "a_bbox_thinking_auc": ("attends to the evidence more", "attends to the evidence less"),
    "reliance_thinking_mean": ("relies on the picture more", "relies on the picture less"),
    "reliance_thinking_mean_same_words": (
        "relies on the picture more on the baseline's own words",
        "relies on the picture less on the baseline's own words",
    ),
    "h_full": ("is less sure of its words", "is surer of its words"),
}
_ATTENTION = ("v_", "a_bbox_", "share_")


def shown_measures(run: Run, **equal: object) -> list[Row]:
    """The main rows of `comparison`, and those of the user's own signals."""
    shipped = {*FEATURES.schema.names, *SHARES} - {"reward"}
    return [
        row | {"label": MEASURE_NAMES.get(row["measure"], row["measure"])}
        for row in having(run.rows("comparison", **equal), "measure")
        if row["measure"] in MAIN or (row["basis"] == OWN and row["measure"] not in shipped)
    ]


def change(run: Run, model: str, dataset: str) -> Conclusion:
    rows = {row["measure"]: row for row in shown_measures(run, model=model, dataset=dataset)}
    if not having(rows.values(), "q"):
        return unmeasured("what changed", run.row("comparison", model=model, dataset=dataset))
    notes = []
    baseline = str(run.baseline)
    if run.layers(model)["layers"] != run.layers(baseline)["layers"]:
        rows = {name: row for name, row in rows.items() if not name.startswith(_ATTENTION)}
        notes.append("The two are read in different layers, so attention is not compared here.")
    raw = rows.get("v_thinking_mean", {})
    if raw.get("verdict") == CONFOUNDED:
        lower, longer = ("lower", "longer") if raw["difference"] < 0 else ("higher", "shorter")
        notes.append(f"Its mean V is {lower}, as that of any {longer} text is.")
    clauses = [
        _clauses(name)[row["verdict"] == LOWER]
        for name, row in rows.items()
        if row["verdict"] in (HIGHER, LOWER) and (name in _CLAUSES or name not in MAIN)
    ]
    remedy = ""
    if accuracy := next(iter(having([rows.get("accuracy", {})], "q")), None):
        notes.insert(0, _accuracy(run, accuracy))
        remedy = _remedy(run, accuracy)
    if not clauses:
        sentence = f"it shows no clear change against {baseline}"
        return Conclusion(OPEN if remedy else "no clear change", sentence, " ".join(notes), remedy)
    sentence = f"against {baseline} it {listed(clauses)}"
    if accuracy and accuracy["verdict"] not in (HIGHER, LOWER):
        sentence += ", with no clear change in accuracy"
    return Conclusion("changed", sentence, " ".join(notes), remedy)


def _clauses(measure: str) -> tuple[str, str]:
    return _CLAUSES.get(measure, (f"has a higher {measure}", f"has a lower {measure}"))


def _accuracy(run: Run, row: Row) -> str:
    flips = [f["change"] for f in run.rows("flips", model=row["model"], dataset=row["dataset"])]
    return (
        f"On {row['n']} items its accuracy changes by {estimate(row, 'difference', 'ci', 'pp')} "
        f"points (q = {show(row['q'], '.2g')}): "
        f"{flips.count('now right')} flip to right and {flips.count('now wrong')} to wrong."
    )


def _remedy(run: Run, accuracy: Row) -> str:
    small = max(-accuracy["ci_low"], accuracy["ci_high"]) < NOTABLE_ACCURACY
    if small or accuracy["verdict"] in (HIGHER, LOWER):
        return ""
    distance = remedies.either_side(abs(accuracy["difference"]), 0, NOTABLE_ACCURACY)
    more = remedies.items_short(run, accuracy, "ci", distance / _STRICTER)
    return f"It takes about {more:,} more items to show a change in accuracy, or rule out 5 points."


CHANGE = Topic(
    "change",
    "What changed against the baseline?",
    "Items are paired, and a change is clear at q < {alpha}. Among so many intervals, one can "
    "leave out zero by chance. Only equal token counts and the same words can show that a model "
    "looks more or less. A mean that moves as dilution would is confounded by length if the length "
    "changed too. With no clear change, the answer stays open until the interval rules out 5 "
    "points of accuracy.",
    change,
)
