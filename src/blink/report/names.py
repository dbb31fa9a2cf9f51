"""The files of a report. The Snakefile reads this, so it imports nothing."""

FORMATS = ("png", "pdf")

# Each figure's category in Snakemake's report, and its title there.
FIGURES = {
    "figure1_examples": ("Attention", "Figure 1: a wrong and a right answer"),
    "figure2_entropy": ("Entropy", "Figure 2: entropy of right and wrong answers"),
    "figure3_layers": ("Attention", "Figure 3: layers that find the evidence"),
    "figure4_trajectory": ("Attention", "Figure 4: attention of right and wrong answers"),
    "figure5_interaction": ("Monitoring", "Figure 5: confident but blind"),
    "figure6_regime_map": ("Monitoring", "Figure 6: the chance of a right answer"),
    "decay": ("Decay and dilution", "Decay of attention to the image"),
    "evidence_decay": ("Decay and dilution", "Decay of attention to the evidence"),
    "dilution": ("Decay and dilution", "Decay beside dilution"),
    "dilution_curves": ("Decay and dilution", "Dilution over the whole response"),
    "transfer": ("Monitoring", "Transfer to other data sets"),
    "risk_coverage": ("Monitoring", "Risk against coverage"),
    "veto": ("Monitoring", "The vision veto"),
    "blindfold": ("Blindfold", "What hiding the image costs"),
    "blindfold_attention": ("Blindfold", "Whether attention predicts that cost"),
}

# The tables that the report adds to those of the analysis.
TABLES = ("findings", "skipped", "grader_disagreements", "published")

TABLE_TITLES = {
    "findings": "The verdicts and their rules",
    "termination": "How the responses ended (Table 6)",
    "counts": "Right and wrong answers (Table 7)",
    "truncation": "Truncated responses as errors",
    "skipped": "Items that a model could not take",
    "grader_disagreements": "Items on which the grading rules differ",
    "entropy": "Entropy of right and wrong answers (Tables 8, 9)",
    "layers": "How well each layer finds the evidence",
    "decay": "Decay of attention to the image (Table 10)",
    "evidence_decay": "Decay of attention to the evidence (Table 11)",
    "dilution": "Decay beside dilution",
    "trajectory": "Attention of right and wrong answers (Table 3)",
    "evidence_trajectory": "Attention of right and wrong answers to the evidence",
    "patterns": "The shape of each cell's trajectory",
    "trajectory_differences": "Differences in that between data sets",
    "engagement": "Attention of right and wrong answers at equal length",
    "reliance": "Reliance on the picture",
    "signals": "Every signal, ranked",
    "comparison": "Each model against the baseline",
    "flips": "Items that flipped against the baseline",
    "training": "Each measure over the training steps",
    "probes": "Probes on their own data set",
    "transfer": "Probes on another data set (Table 4)",
    "risk_coverage": "Risk against coverage",
    "coefficient_signs": "Signs of the probes' coefficients (Table 12)",
    "length_confound": "Attention and length (Table 13)",
    "interaction": "The interaction of entropy and attention",
    "sign_flip": "Differences in the interaction between data sets",
    "quadrants": "Errors by confidence and attention (Table 5)",
    "veto": "The vision veto (Table 1)",
    "veto_prediction": "What predicts the veto's effect",
    "blindfold": "What hiding the image costs",
    "monitors": "The saved monitors",
    "published": "This run beside the paper",
}
