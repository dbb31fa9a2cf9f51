from blink.stats.names import TABLES

SAME_WORDS = [RESULTS.same_words] if plan.same_words() else []


rule analyze:
    """Compute the study's tables."""
    input:
        RESULTS.features,
        SAME_WORDS,
        call=call(
            "blink.workflow.stages.analysis:write_tables",
            lambda w: {
                "results": RESULTS,
                "settings": settings.analysis,
                "out": REPORTS,
                "baseline": study.baseline,
                "steps": plan.steps(),
                "same_words": bool(SAME_WORDS),
            },
        ),
    output:
        expand(f"{REPORTS}/tables/{{name}}.csv", name=TABLES),
    log:
        f"{LOGS}/analyze.log",
    conda:
        "../envs/analysis.yaml"
    params:
        command=calls.command,
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule monitors:
    """Fit and save a monitor for each cell, and one for each model."""
    input:
        tables(plan.cells(), "features"),
        call=call(
            "blink.workflow.stages.monitors:fit_monitors",
            lambda w: {
                "results": RESULTS,
                "conditions": {model: plan.condition(model) for model in study.models},
                "datasets": study.datasets,
                "settings": settings.monitor,
                "analysis": settings.analysis,
                "rule": settings.grading.rule,
                "out": f"{REPORTS}/tables/monitors.csv",
            },
            reruns_on=lambda w: [
                [asked_as(model) for model in study.models],
                [study.datasets, settings.monitor, settings.analysis, settings.grading.rule],
            ],
        ),
    output:
        [each.monitor for each in plan.cells()],
        expand(MODEL.monitor, model=study.models),
        f"{REPORTS}/tables/monitors.csv",
    log:
        f"{LOGS}/monitors.log",
    conda:
        "../envs/analysis.yaml"
    params:
        command=calls.command,
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule layer_table:
    """Tabulate each layer's AUROC on the calibration set."""
    input:
        tables(plan.calibrated(), "calibration"),
        [each.model.layers for each in plan.calibrated()],
        [each.dataset.boxes for each in plan.calibrated()],
        call=call(
            "blink.workflow.stages.analysis:write_layers",
            lambda w: {
                "cells": plan.calibrated(),
                "calibration": study.calibration,
                "settings": settings.analysis,
                "out": f"{REPORTS}/tables/layers.csv",
            },
        ),
    output:
        f"{REPORTS}/tables/layers.csv",
    log:
        f"{LOGS}/layer_table.log",
    conda:
        "../envs/analysis.yaml"
    params:
        command=calls.command,
    shell:
        "{params.command} 2>&1 | tee {log:q}"


use rule layer_table as layers_by_dataset with:
    input:
        rules.layer_table.output,
        tables(plan.boxed(), "calibration"),
        [each.dataset.boxes for each in plan.boxed()],
        call=call(
            "blink.workflow.stages.analysis:write_layers",
            lambda w: {
                "cells": plan.boxed(),
                "calibration": study.calibration,
                "settings": settings.analysis,
                "out": f"{REPORTS}/tables/layers_by_dataset.csv",
            },
        ),
    output:
        f"{REPORTS}/tables/layers_by_dataset.csv",
    log:
        f"{LOGS}/layers_by_dataset.log",
