# Every file that the study has, outside the store.
EVERYTHING = [
    *STORED,
    *(each.table(name) for each in plan.cells() + plan.same_words() for name in extras(each)),
    *tables(plan.same_words(), "generations", "attention", "grades", "features", "curves"),
    *(each.prompts for each in plan.samples()),
    *expand(MODEL.checkpoint, model=study.models),
    *tables(plan.calibrated(), "calibration"),
    *SAME_WORDS,
    *rules.all_features.output,
    *rules.analyze.output,
    *rules.monitors.output,
    *rules.layer_table.output,
    *rules.figures.output,
    *rules.viewer.output,
    *rules.index.output,
]
# What `layers_figure` adds. It stays until a run outdates it.
OPTIONAL = [
    *tables(plan.boxed(), "calibration"),
    *rules.layers_by_dataset.output,
    *rules.layers_figure.output,
]


rule tidy:
    """Remove what the study no longer has, and mark it as finished."""
    input:
        rules.index.output,
        rules.figures.output,
        rules.monitors.output,
        call=call(
            "blink.results.tidy:finish",
            lambda w: {
                "study": RESULTS,
                "reports": REPORTS,
                "models": study.models,
                "datasets": study.datasets,
                "keep": EVERYTHING + OPTIONAL,
                "started": STARTED,
            },
            reruns_on=lambda w: EVERYTHING + OPTIONAL,
        ),
    output:
        RESULTS.contents,
    log:
        f"{LOGS}/tidy.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        command=calls.command,
    shell:
        "{params.command} 2>&1 | tee {log:q}"
