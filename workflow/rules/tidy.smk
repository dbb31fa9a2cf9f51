# Every file that the study has, outside the store.
EVERYTHING = [
    *STORED,
    *every_cell([CELL.table(name) for name in CHECKED]),
    *expand(DATASET.prompts, dataset=plan.datasets),
    *expand([MODEL.checkpoint, CALIBRATED.table("calibration")], model=study.models),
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
    *expand(CELL.table("calibration"), model=study.models, dataset=plan.boxed()),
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
