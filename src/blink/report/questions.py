"""The questions that a report answers about each model, and the answers joined into sentences."""

from collections.abc import Iterator

from scipy.special import bdtr

from blink.report import records
from blink.report.answer import OPEN, UNMEASURED, Conclusion, Example, Topic, unmeasured
from blink.report.captions import thresholds
from blink.report.changes import CHANGE
from blink.report.looking import LOOKING, PARTS
from blink.report.remedies import about, either_side, items_short
from blink.report.run import Run, having
from blink.report.verdicts import SMALL_D
from blink.report.wording import estimate, listed, show
from blink.tables import Row

NEAR_CHANCE = 0.1
COLUMNS = (
    *("model", "dataset", "question", "verdict", "certainty", "sentence", "evidence", "remedy"),
    "rule",
)


def accuracy(run: Run, model: str, dataset: str) -> Conclusion:
    row = records.accuracy(run, model, dataset)
    if not having([row], "ci_low"):
        return unmeasured("how accurate it is", row)
    chance, gets = row["chance"], f"it gets {row['accuracy']:.0%} right"
    evidence = (
        f"Of {row['n']} finished responses, {estimate(row, 'accuracy', 'ci', '.0%')} are right. "
        f"A blind guess gets {chance:.0%}."
    )
    with_cut = run.row("truncation", model=model, dataset=dataset)
    of_all = show(with_cut.get("accuracy_all"), ".0%")
    if with_cut.get("truncated") and of_all != show(row["accuracy"], ".0%"):
        gets += f" ({of_all} with its truncated responses as wrong)"
    if row["ci_low"] > chance:
        sentence = f"{gets}, more than a guess ({chance:.0%})" if chance else gets
        return Conclusion("above chance", sentence, evidence)
    if row["ci_high"] < chance + NEAR_CHANCE:
        return Conclusion("near chance", f"{gets}, little or no better than a guess", evidence)
    more = items_short(run, row, "ci", either_side(row["accuracy"], chance, chance + NEAR_CHANCE))
    sentence = f"{gets}, not clearly more than a guess ({chance:.0%})"
    return Conclusion(OPEN, sentence, evidence, about(more))


def errors(run: Run, model: str, dataset: str) -> Conclusion:
    row = run.row("engagement", model=model, dataset=dataset)
    subject = "whether looking less goes with being wrong"
    if not having([row], "ci_low"):
        return unmeasured(subject, row)
    evidence = f"At equal length, d (wrong − right) is {estimate(row, 'd', 'ci', '+.2f')}."
    raw = run.row("trajectory", model=model, dataset=dataset, position="thinking_mean")
    if having([raw], "ci_low"):
        evidence += f" With length left in, it is {estimate(raw, 'd', 'ci', '+.2f')}."
    if row["ci_low"] > 0:
        return Conclusion("reversed", "its wrong answers look more than its right ones", evidence)
    if row["ci_low"] > -SMALL_D:
        return Conclusion("no", "looking less does not go with being wrong", evidence)
    if row["ci_high"] < 0:
        return Conclusion("yes", "looking less goes with being wrong", evidence)
    more = items_short(run, row, "ci", either_side(row["d"], -SMALL_D, 0))
    return Conclusion(OPEN, f"it is open {subject}", evidence, about(more))


def monitor(run: Run, model: str, dataset: str) -> Conclusion:
    row = next((r for r in run.rows("monitors", model=model) if r["dataset"] == dataset), {})
    subject = "whether a monitor can tell its errors"
    if not having([row], "auroc_low"):
        return unmeasured(subject, row)
    evidence = f"Its held-out AUROC is {estimate(row, 'auroc', 'auroc', '.2f')}."
    if row["skill"] and row["usable"] and having([row], "error_rate"):
        accepted = round(row["coverage"] * row["n"])
        wrong = round(row["error_rate"] * accepted)
        if bdtr(wrong, accepted, row["base_error"]) > run.settings.alpha:
            sentence = "a monitor tells its errors better than chance, but has accepted too few "
            evidence += f" Of the {accepted} answers that it accepted, {wrong} were wrong."
            remedy = "Add items, or ask for less under `monitor`, until it accepts about 30."
            return Conclusion(OPEN, f"{sentence}answers to show that it helps", evidence, remedy)
        rates = f"{show(row['base_error'], '.0%')} to {show(row['error_rate'], '.0%')}"
        sentence = f"a monitor that accepts {row['coverage']:.0%} of its answers takes errors from "
        return Conclusion("worth using", sentence + rates, evidence)
    if row["skill"]:
        sentence = "a monitor tells its errors better than chance, but can vouch for no answer"
        return Conclusion("too weak", sentence, evidence, "Ask for less under `monitor`.")
    if row["auroc_high"] < 0.6:
        return Conclusion("no", "no monitor tells its errors much better than chance", evidence)
    more = items_short(run, row, "auroc", either_side(row["auroc"], 0.5, 0.6))
    return Conclusion(
        OPEN, "no monitor has shown that it can tell its errors", evidence, about(more)
    )


ACCURACY = Topic(
    "accuracy",
    "How accurate is it?",
    "A blind guess picks an option, or yes or no, at random, and gets no other question right. The "
    "model is above chance if its interval lies above that. Otherwise it is near chance if the "
    f"interval rules out being {100 * NEAR_CHANCE:g} points better.",
    accuracy,
    (
        Example("a right answer", "length", 0.5, correct=True),
        Example("a wrong answer", "length", 0.5, correct=False),
    ),
)
ERRORS = Topic(
    "errors",
    "Does looking less go with being wrong?",
    "Wrong and right answers are compared in their mean V while reasoning, with the length of the "
    "reasoning held fixed. It is reversed if the interval for d lies above zero. Otherwise it is "
    f"no if the interval lies above −{SMALL_D}, and failing that yes if it lies below zero. This "
    "is a correlation, and does not show that looking less causes the errors.",
    errors,
    (
        Example("the wrong answer that looked least", "v_thinking_mean", 0, correct=False),
        Example("the right answer that looked least", "v_thinking_mean", 0, correct=True),
    ),
)
MONITOR = Topic(
    "monitor",
    "Is there a monitor worth using?",
    "A monitor is worth using if its held-out AUROC is shown to be above 0.5, and the answers "
    "that it accepts at the target that was asked for have clearly fewer errors than all do, by a "
    "one-sided binomial test. There is none if the interval rules out 0.6.",
    monitor,
    (Example("the wrong answer with the least entropy", "h_full", 0, correct=False),),
)
QUESTIONS = {q.name: q for q in (LOOKING, *PARTS, ERRORS, CHANGE, ACCURACY, MONITOR)}


def answer_questions(run: Run) -> Iterator[Row]:
    for question in QUESTIONS.values():
        rule = question.rule.format(**thresholds(run.settings))
        for model, dataset in run.cells:
            if question is CHANGE and run.baseline in (None, model):
                continue
            answer = question.ask(run, model, dataset)
            certainty = (
                f"shown at {run.confidence} confidence" if answer.decided else answer.verdict
            )
            place = {"model": model, "dataset": dataset, "question": question.name}
            yield place | vars(answer) | {"certainty": certainty, "rule": rule}


def sentences(answers: list[Row]) -> list[Row]:
    """One model's answers to one question, with the data sets that agree joined. Decided first."""
    agreeing: dict[str, list[Row]] = {}
    for row in sorted(answers, key=lambda row: row["verdict"] in (OPEN, UNMEASURED)):
        agreeing.setdefault(row["sentence"], []).append(row)
    joined = []
    for sentence, rows in agreeing.items():
        if len(agreeing) > 1:
            sentence = f"on {listed([row['dataset'] for row in rows])}, {sentence}"
        joined.append(rows[0] | {"sentence": f"{sentence[0].upper()}{sentence[1:]}."})
    return joined
