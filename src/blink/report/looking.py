"""Does the model keep looking? Four ways to ask it of one cell, and their sum."""

from dataclasses import replace

from blink.report import remedies
from blink.report.answer import OPEN, Conclusion, Example, Topic, unmeasured
from blink.report.remedies import about, either_side, items_short
from blink.report.run import Run, having
from blink.report.wording import estimate, show
from blink.stats import dilution as fading
from blink.stats import reliance as relying
from blink.stats.blindfold import NEGLIGIBLE_DROP


def attention(run: Run, model: str, dataset: str) -> Conclusion:
    row, loss = run.row("decay", model=model, dataset=dataset), "reasoning_percent"
    if not having([row], f"{loss}_low"):
        return unmeasured("whether its attention falls", row)
    sides = {"change": loss, "change_low": f"{loss}_high", "change_high": f"{loss}_low"}
    change = {name: -row[column] / 100 for name, column in sides.items()}
    evidence = (
        f"V goes from {show(row['start'], '.3f')} at the first reasoning token to "
        f"{show(row['end_think'], '.3f')} at the last, a change of "
        f"{estimate(change, 'change', 'change', '+.0%')}."
    )
    margin = 100 * run.settings.dilution_margin
    if row[f"{loss}_low"] > 0:
        return Conclusion("falls", "its attention on the picture falls as it reasons", evidence)
    if row[f"{loss}_high"] < margin:
        return Conclusion("holds", "its attention on the picture holds up as it reasons", evidence)
    more = items_short(run, row, loss, either_side(row[loss], 0, margin))
    return Conclusion(OPEN, "it is open whether its attention falls", evidence, about(more))


def dilution(run: Run, model: str, dataset: str) -> Conclusion:
    row = run.row("dilution", model=model, dataset=dataset)
    subject = "whether the picture fades faster than the prompt's text"
    if not having([row], "share_ci_low"):
        return unmeasured(subject, row)
    ratio = estimate(row, "share_ratio", "share_ci", ".2f")
    if row["bar"] is None:
        found = unmeasured(subject, row)
        others = f"The other {row['n']} give {ratio}, and need not be like the rest."
        return replace(found, evidence=f"{found.evidence} {others}")
    fall = 1 - row["margin"]
    evidence = (
        f"The picture's weight against the text, late ÷ early, is {ratio}. The bars are "
        f"{fall:.2f} and {row['bar']:.2f}."
    )
    if row["verdict"] == fading.FADES:
        return Conclusion("fades", "the picture fades faster than the prompt's text", evidence)
    if row["verdict"] == fading.HOLDS:
        return Conclusion("holds", "the picture fades no faster than the prompt's text", evidence)
    if row["share_ci_high"] < fall:
        evidence += " That fall may only be a preference for recent tokens."
        return Conclusion(OPEN, f"it is open {subject}", evidence, remedies.for_gaps([row]))
    more = items_short(run, row, "share_ci", either_side(row["share_ratio"], row["bar"], fall))
    # Between the two bars no number of items decides. Longer traces bring the bars together.
    between = fall <= row["share_ratio"] <= row["bar"]
    remedy = remedies.LONGER_REASONING if between else about(more)
    return Conclusion(OPEN, f"it is open {subject}", evidence, remedy)


_RELIANCE = {
    relying.KEEPS: ("keeps", "its words depend on the picture to the end of its reasoning"),
    relying.LESS: ("less", "its words depend less on the picture as it reasons, but still do"),
    relying.STOPS: ("stops", "its words all but stop depending on the picture as it reasons"),
    relying.NEVER: ("never", "its reasoning does not depend on the picture at any point"),
}


def reliance(run: Run, model: str, dataset: str) -> Conclusion:
    early, late, kept = (
        run.row("reliance", model=model, dataset=dataset, span=span)
        for span in ("early", "late", "late_over_early")
    )
    subject = "whether its words go on depending on the picture"
    if not having([late], "ci_low"):
        return unmeasured(subject, late)
    evidence = (
        f"Over {late['n']} responses, reliance is {estimate(early, 'reliance', 'ci', '.2f')} nats "
        f"a token in the first third and {estimate(late, 'reliance', 'ci', '.2f')} in the last."
    )
    if has_ratio := having([kept], "ci_low"):
        evidence += f" The share kept is {estimate(kept, 'reliance', 'ci', '.2f')}."
    if late["verdict"] in _RELIANCE:
        return Conclusion(*_RELIANCE[late["verdict"]], evidence)
    row, bar = (kept, relying.STOPPED) if has_ratio else (late, relying.NEGLIGIBLE_RELIANCE)
    more = items_short(run, row, "ci", abs(row["reliance"] - bar))
    remedy = about(more, "items with reliance (`reliance.samples`)")
    return Conclusion(OPEN, f"it is open {subject}", evidence, remedy)


def blindfold(run: Run, model: str, dataset: str) -> Conclusion:
    row = run.row("blindfold", model=model, dataset=dataset, condition="ans_start")
    subject = "whether its answer reads the picture itself"
    if not having([row], "ci_low"):
        return unmeasured(subject, row)
    evidence = (
        f"Over {row['n']} responses, hiding the picture from the answer alone costs it "
        f"{estimate(row, 'drop', 'ci', '.2f')} nats."
    )
    if row["effect"] == "matters":
        return Conclusion("reads", "its answer reads the picture itself", evidence)
    if row["effect"] == "negligible":
        return Conclusion("does not read", "its answer does not read the picture itself", evidence)
    more = items_short(run, row, "ci", abs(abs(row["drop"]) - NEGLIGIBLE_DROP))
    remedy = about(more, "blindfolded items (`blindfold.samples`)")
    return Conclusion(OPEN, f"it is open {subject}", evidence, remedy)


def keeps_looking(run: Run, model: str, dataset: str) -> Conclusion:
    asked = (attention, dilution, reliance, blindfold)
    v, share, words, answer = (ask(run, model, dataset) for ask in asked)
    verdict, sentence = _summed(share.verdict, words.verdict)
    if answer.verdict == "reads" and verdict in ("never looks", "stops", OPEN):
        sentence += ", though it does look at the picture to answer"
    evidence = (
        f"Attention: {v.verdict}. Against the prompt's text: {share.verdict}. "
        f"Reliance: {words.verdict}. The answer: {answer.verdict}."
    )
    # Reliance says whether it stops, so the answer is whole once that is decided.
    remedy = "" if words.decided else remedies.join([share.remedy, words.remedy])
    return Conclusion(verdict, sentence, evidence, remedy)


def _summed(share: str, words: str) -> tuple[str, str]:
    match share, words:
        case _, "never":
            return "never looks", "its reasoning does not depend on the picture at any point"
        case "holds", "stops":
            return "mixed", "its attention stays on the picture, but its words stop depending on it"
        case _, "stops":
            return "stops", "it stops looking at the picture as it reasons"
        case "fades", "keeps" | "less":
            return "looks less", "it looks at the picture less as it reasons, but does not stop"
        case _, "less":
            return (
                "keeps looking",
                "it keeps looking at the picture, but later words lean on it less",
            )
        case _, "keeps":
            return "keeps looking", "it keeps looking at the picture as it reasons"
        case "fades", _:
            return "looks less", "it looks less as it reasons, and it is open whether it stops"
        case "holds", _:
            return "keeps attending", "its attention stays on the picture; its reliance is open"
    return OPEN, "it is open whether it keeps looking while it reasons"


def _typical_and_steepest(early: str, late: str) -> tuple[Example, ...]:
    return (
        Example("a typical item", late, 0.5, over=early),
        Example("the steepest fall", late, 0, over=early),
    )


LOOKING = Topic(
    "looking",
    "Does it keep looking at the picture?",
    "This sums up the four questions below. Reliance, which is causal, says whether the model "
    "stops, never looks or goes on. If it goes on, or reliance is open, the model looks less when "
    "the picture fades faster than the prompt's text. A fall in V alone decides nothing.",
    keeps_looking,
    _typical_and_steepest("v_start", "v_end_think"),
)
PARTS = (
    Topic(
        "attention",
        "Does its attention on the picture fall?",
        "It falls if the interval for the loss of V, from the first reasoning token to the last, "
        "lies above zero. Otherwise it holds if the interval rules out a loss of {margin}.",
        attention,
        _typical_and_steepest("v_start", "v_end_think"),
    ),
    Topic(
        "dilution",
        "Is that more than dilution?",
        "The picture fades if the interval for its weight against the text, late ÷ early, lies "
        "below the lower bar, a fall of {margin}, and still does without the prompts that end with "
        "their picture. It holds if the interval lies above the upper bar: that same fall, scaled "
        "down to the part of the reasoning between the two windows. Nothing is decided if most "
        "traces are too short for two windows.",
        dilution,
        _typical_and_steepest("share_window_early", "share_window_late"),
    ),
    Topic(
        "reliance",
        "Do its words depend on the picture?",
        f"Never, if the interval lies below {relying.NEGLIGIBLE_RELIANCE} nats a token in every "
        "third of the reasoning. Otherwise take the share of the first third's reliance that the "
        f"last keeps. It stops if that interval lies below {relying.STOPPED}. If it lies above, "
        "the model relies less when it also shows a fall of {margin}, and else keeps relying. "
        "Without a clear early reliance, it keeps relying if the last third's is clear.",
        reliance,
        _typical_and_steepest("reliance_early", "reliance_late"),
    ),
    Topic(
        "blindfold",
        "Does the answer read the picture itself?",
        "Hiding the picture matters if the interval for the answer's loss lies beyond "
        f"±{NEGLIGIBLE_DROP} nats, and is negligible if it lies within. The answer reads the "
        "picture if hiding it from the answer's first token on matters. Direct reads end at the "
        "first point from which every later cut is negligible.",
        blindfold,
        (
            Example("a typical item", "drop_ans_start", 0.5),
            Example("the largest loss", "drop_ans_start", 1),
        ),
    ),
)
