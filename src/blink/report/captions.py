"""What each figure and table shows, for the figure itself, the page and Snakemake's report.

A note may name the values of `thresholds`.
"""

from typing import NamedTuple

from blink.signals.causal import RELIANCE_CAVEAT
from blink.stats.settings import AnalysisSettings


class Caption(NamedTuple):
    category: str
    """Its place in Snakemake's report."""
    title: str
    note: str


def thresholds(settings: AnalysisSettings) -> dict[str, str]:
    shares = {
        "confidence": 1 - settings.alpha,
        "margin": settings.dilution_margin,
        "coverage": settings.coverage,
        "veto_rate": settings.veto_rate,
        "quantile": settings.quadrant_quantile,
    }
    plain = {"alpha": f"{settings.alpha:g}", "splits": str(settings.splits)}
    return plain | {name: f"{100 * share:g}%" for name, share in shares.items()}


FIGURES = {
    "overview": Caption(
        "Answers",
        "Does the model keep looking, and does it matter?",
        "Estimates with {confidence} intervals. In (a) the solid mark is a blind guess. In (b) and "
        "(c), 1 is no change as the model reasons, and the dotted marks are the bars of the rule. "
        "Left of the line in (d), wrong answers looked less than right ones of the same length.",
    ),
    "comparison": Caption(
        "Answers",
        "What changed against the baseline?",
        "Each model minus the baseline on the same items, with {confidence} intervals. A model "
        "that writes more has a lower V by dilution alone, so (c) compares equal token counts. "
        "The words follow q, which allows for the number of intervals.",
    ),
    "training": Caption(
        "Answers",
        "What changes during training?",
        "Means over the items that every step has, with {confidence} intervals. Attention is over "
        "as many reasoning tokens as every step wrote. Reliance also falls as responses grow.",
    ),
    "reliance": Caption(
        "Reliance and the blindfold",
        "Do the model's words depend on the picture?",
        "Means over items, with {confidence} intervals. " + RELIANCE_CAVEAT,
    ),
    "reliance_curves": Caption(
        "Reliance and the blindfold",
        "Reliance over the whole response",
        "The mean over items, and the band that holds the middle half of them. Words that blink "
        "forced are left out.",
    ),
    "blindfold": Caption(
        "Reliance and the blindfold",
        "When does the answer stop reading the image?",
        "Each response is replayed with the image hidden. The height is how much less likely its "
        "answer becomes, in nats, with {confidence} intervals. Hiding it from some point on "
        "blocks direct reads only: earlier tokens have seen it and can pass it along.",
    ),
    "blindfold_attention": Caption(
        "Reliance and the blindfold",
        "Does attention predict what the blindfold costs?",
        "The correlation, over items, between the attention on what is hidden and the "
        "log-probability lost by hiding it, with {confidence} intervals. Above zero, answers "
        "that attend more depend more.",
    ),
    "figure1_examples": Caption(
        "Attention",
        "A wrong and a right answer",
        "Chosen by rule to show the contrast, so not typical. The wrong answer is the one that "
        "looked least among the more confident half of the wrong answers. The right answer is the "
        "nearest to it in entropy among the half of the right answers that looked most.",
    ),
    "figure2_entropy": Caption(
        "Entropy",
        "Does entropy tell right answers from wrong ones?",
        "Entropy is how unsure the model was of each token. Left of the line, wrong answers had "
        "more of it, so it warns of errors. d counts standard deviations.",
    ),
    "figure3_layers": Caption(
        "Attention",
        "Which layers find the evidence?",
        "How well each layer's attention ranks the boxed part of the image above the rest: 0.5 is "
        "chance and 1 is perfect. The band is a {confidence} interval. All other figures read "
        "attention in the shaded layers.",
    ),
    "figure4_trajectory": Caption(
        "Attention",
        "How do right and wrong answers attend to the image?",
        "The mean share of attention on the image (V) at five points of the reasoning and two of "
        "the answer, with {confidence} intervals. Differences in length are not taken out.",
    ),
    "figure5_interaction": Caption(
        "Monitoring",
        "Is it dangerous to be confident without looking?",
        "From a logistic model of being right on entropy (E), visual attention (V), their product "
        "and length. Left of the line in (a), low entropy with low attention is riskier than the "
        "two effects add up to. Right of the line in (b), a confident answer that looked more is "
        "more often right.",
    ),
    "figure6_regime_map": Caption(
        "Monitoring",
        "Where are answers likely to be right?",
        "Colour is the chance of a right answer of average length, from the fitted interaction "
        "model. Axes count standard deviations from the mean. The marked corner is the lowest "
        "{quantile} of both; few items may lie there.",
    ),
    "decay": Caption(
        "Decay and dilution",
        "How much attention does the image lose?",
        "Both losses start at the first token of the reasoning. A growing text causes some loss in "
        "any model, which the dilution figure controls for.",
    ),
    "evidence_decay": Caption(
        "Decay and dilution",
        "How much attention does the evidence lose?",
        "The evidence is the boxed part of the image that answers the question. Losses run from "
        "the first token of the reasoning to the last token of the answer.",
    ),
    "dilution": Caption(
        "Decay and dilution",
        "Is the decay more than dilution?",
        "A late window of the reasoning against an early one; 1 is no change. A longer text "
        "lowers (a) even in an untrained model, as (b) shows. It leaves (c) alone, so (c) decides. "
        "The image fades faster if the whole interval is left of the left dotted mark, a fall of "
        "{margin}. It does not if the interval is right of the right one, which allows for how "
        "little of the reasoning lies between the windows.",
    ),
    "dilution_curves": Caption(
        "Decay and dilution",
        "Decay and dilution over the whole response",
        "Means over items. If the decay is only dilution, V falls and the thick line stays level. "
        "In the shaded part the prompt is still among the latest tokens, which models favour. Each "
        "curve is relative to its value where that part ends, or to its first if it never does. "
        "The curves run on into the answer, which the verdict leaves out.",
    ),
    "transfer": Caption(
        "Monitoring",
        "Does adding attention to entropy help on another data set?",
        "The change in AUC, the chance of ranking a right answer above a wrong one, as a mean over "
        "{splits} splits. Blue and positive helps. A star marks q < {alpha}. Grey is not measured.",
    ),
    "risk_coverage": Caption(
        "Monitoring",
        "How many errors remain when the riskiest answers are deferred?",
        "Lower is better. Each probe is a logistic model of being right. A curve is the mean of "
        "those fitted on the other data sets, or on other items if there is only one. The vertical "
        "line is the coverage that the tables use, {coverage}.",
    ),
    "veto": Caption(
        "Monitoring",
        "Does it help to turn away answers that looked least?",
        "Entropy accepts {coverage} of the answers. The veto swaps the {veto_rate} of those with "
        "the least visual attention for the next most confident. It helps left of the line in (a). "
        "If the interaction predicted that, (a) and (b) would fall on the same side.",
    ),
}

# Each table's title, with the paper's number for it, and its note.
_TABLES = {
    "answers": ("The answers and their rules", "One row for each cell and question of the page."),
    "findings": ("The verdicts on the paper's claims", "Each with its evidence, rule and remedy."),
    "termination": (
        "How the responses ended (Table 6)",
        "Normal stops, responses cut at the token limit, and items that were skipped.",
    ),
    "counts": (
        "Right and wrong answers (Table 7)",
        "Over the normal stops. An answer that could not be found counts as wrong.",
    ),
    "truncation": (
        "Truncated responses as errors",
        "Accuracy, and errors among the {coverage} with the lowest entropy, with and without them.",
    ),
    "skipped": ("Items that a model could not take", "Each with the reason."),
    "grader_disagreements": (
        "Items on which the grading rules differ",
        "What the robust rule and the paper's each read from the response.",
    ),
    "comparison": (
        "Each model against the baseline",
        "The model minus the baseline on the same items. A change is clear at q < {alpha}.",
    ),
    "flips": (
        "Items that flipped against the baseline",
        "One model gets each mostly right, and the other mostly wrong.",
    ),
    "training": ("Each measure over the training steps", "Over the items that every step has."),
    "entropy": (
        "Entropy of right and wrong answers (Tables 8, 9)",
        "In bits. d is right − wrong, so below zero entropy warns of errors.",
    ),
    "layers": (
        "How well each layer finds the evidence",
        "The AUROC of its attention for the boxed visual tokens against the others.",
    ),
    "decay": (
        "Decay of attention to the image (Table 10)",
        "From the first reasoning token to the last answer token, and to the reasoning's end.",
    ),
    "evidence_decay": (
        "Decay of attention to the evidence (Table 11)",
        "From the first reasoning token to the last answer token, over the items with boxes.",
    ),
    "dilution": (
        "Decay beside dilution",
        "A late window of the reasoning against an early one, with a margin of {margin}.",
    ),
    "reliance": (
        "Reliance on the picture",
        "A token's log-probability with the picture minus that without it, in nats.",
    ),
    "blindfold": (
        "What hiding the image costs",
        "The log-probability that the whole answer loses, in nats.",
    ),
    "engagement": (
        "Attention of right and wrong answers at equal length",
        "d of the mean V while reasoning is wrong − right, with the length held fixed.",
    ),
    "trajectory": (
        "Attention of right and wrong answers (Table 3)",
        "V at each position. d is wrong − right, so below zero wrong answers look less.",
    ),
    "trajectory_differences": (
        "How data sets differ in that",
        "Table 3's d on one data set minus that on another.",
    ),
    "evidence_trajectory": (
        "Attention of right and wrong answers to the evidence",
        "Table 3 for the boxed part of the image. d is wrong − right.",
    ),
    "patterns": (
        "The shape of each cell's trajectory",
        "Where right and wrong answers differ most, and how much of that the last token keeps.",
    ),
    "signals": (
        "Every signal, ranked",
        "Each signal's AUC alone, held out over {splits} folds, and its gain over h_full.",
    ),
    "probes": (
        "Probes on their own data set",
        "Out of fold. Risk is the error rate at {coverage} coverage.",
    ),
    "transfer": (
        "Probes on another data set (Table 4)",
        "Means over {splits} splits. Risk is the error rate at {coverage} coverage.",
    ),
    "risk_coverage": ("Risk against coverage", "The error rate among the answers accepted."),
    "coefficient_signs": (
        "Signs of the probes' coefficients (Table 12)",
        "A fit counts once for each data set that it transfers to.",
    ),
    "length_confound": (
        "Attention and length (Table 13)",
        "Their correlation, and the importance of each in a probe that has both.",
    ),
    "interaction": (
        "The interaction of entropy and attention",
        "A logistic model of being right, in log-odds for each standard deviation.",
    ),
    "sign_flip": (
        "Differences in the interaction between data sets",
        "The interaction on one data set minus that on another.",
    ),
    "quadrants": (
        "Errors by confidence and attention (Table 5)",
        "Confident is the lowest {quantile} in entropy, and blind the lowest in attention.",
    ),
    "veto": (
        "The vision veto (Table 1)",
        "The change in errors at {coverage} coverage when {veto_rate} are vetoed. Negative helps.",
    ),
    "veto_prediction": (
        "What predicts the veto's effect",
        "Fisher's one-sided test over the cells, for each of two coefficients.",
    ),
    "monitors": ("The saved monitors", "What each is worth on items that it was not fitted on."),
    "published": ("This run beside the paper", "Each published value that has a counterpart here."),
}
TABLES = {name: Caption("Tables", *words) for name, words in _TABLES.items()}


def caption_files(settings: AnalysisSettings) -> dict[str, str]:
    """Each caption as reStructuredText, by the path of what it describes."""
    intervals = " Intervals have {confidence} confidence. Where a value is empty, reason says why."
    notes = {f"figures/{name}": caption.note for name, caption in FIGURES.items()}
    notes |= {f"tables/{name}": caption.note + intervals for name, caption in TABLES.items()}
    return {name: note.format(**thresholds(settings)) + "\n" for name, note in notes.items()}
