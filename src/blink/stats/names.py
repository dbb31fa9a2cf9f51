"""The tables that `analyze` writes. The Snakefile reads this, so it imports nothing."""

# Each is made by the function of the same name in the module of `blink.stats` that is its key.
MODULES = {
    "counts": ("termination", "counts", "truncation"),
    "discrimination": ("entropy", "trajectory", "evidence_trajectory", "patterns"),
    "engagement": ("engagement", "trajectory_differences"),
    "decay": ("decay", "evidence_decay"),
    "dilution": ("dilution",),
    "blindfold": ("blindfold",),
    "reliance": ("reliance",),
    "auc": ("signals",),
    "comparison": ("comparison", "flips", "training"),
    "transfer": ("probes", "transfer", "risk_coverage"),
    "confounds": ("coefficient_signs", "length_confound"),
    "interaction": ("interaction", "sign_flip"),
    "veto": ("quadrants", "veto", "veto_prediction"),
}
TABLES = tuple(name for names in MODULES.values() for name in names)
