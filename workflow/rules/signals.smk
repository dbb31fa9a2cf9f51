checkpoint select_layers:
    """Rank the layers by how well they find the evidence (Eq. 2 and 3)."""
    input:
        lambda w: [calibrated(w.model).table("calibration"), calibrated(w.model).dataset.boxes],
        lambda w: baseline_of(w).model.layers if baseline_of(w) else [],
        call=call(
            "blink.workflow.stages.layers:select_layers",
            lambda w: {
                "calibrated": calibrated(w.model),
                "pinned": settings.models[w.model].layers,
                "block": study.grounding_layers,
                "baseline": baseline_of(w),
            },
        ),
    output:
        MODEL.layers,
    log:
        f"{LOGS}/select_layers/{{model}}.log",
    priority: LAYERS_FIRST
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        command=calls.command,
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule grade:
    """Judge each response by both rules."""
    input:
        CELL.table("generations"),
        lambda w: cell(w).dataset.items,
        call=call(
            "blink.workflow.stages.grades:grade_cell",
            lambda w: {
                "cell": cell(w),
                "settings": settings.grading,
                "match": settings.datasets[w.dataset].match,
            },
            reruns_on=lambda w: [
                settings.grading,
                settings.datasets[w.dataset].match,
                content(settings.grading.overrides),
            ],
        ),
    output:
        CELL.table("grades"),
    log:
        f"{LOGS}/grade/{{model}}/{{dataset}}.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        command=calls.command,
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule features:
    """Reduce each trace to one row of signals. A cell that fails `verify` stops here."""
    input:
        lambda w: tables([cell(w)], "generations", "attention", "grades", *extras(cell(w))),
        lambda w: [cell(w).dataset.items, cell(w).dataset.boxes],
        call=call(
            "blink.workflow.stages.features:cell_features",
            lambda w: {"cell": cell(w), "extras": extras(cell(w)), "signals": settings.signals},
            reruns_on=lambda w: [extras(cell(w)), [content(file) for file in settings.signals]],
        ),
    output:
        CELL.table("features"),
        CELL.table("curves"),
    log:
        f"{LOGS}/features/{{model}}/{{dataset}}.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        command=calls.command,
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule all_features:
    """Stack every cell's signals."""
    input:
        tables(plan.cells(), "features"),
        call=call(
            "blink.workflow.stages.features:combine",
            lambda w: {"cells": plan.cells(), "out": RESULTS.features},
        ),
    output:
        RESULTS.features,
    log:
        f"{LOGS}/all_features.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        command=calls.command,
    shell:
        "{params.command} 2>&1 | tee {log:q}"


use rule all_features as same_words with:
    input:
        tables(plan.same_words(), "features"),
        call=call(
            "blink.workflow.stages.features:combine",
            lambda w: {"cells": plan.same_words(), "out": RESULTS.same_words},
        ),
    output:
        RESULTS.same_words,
    log:
        f"{LOGS}/same_words.log",
    localrule: True
