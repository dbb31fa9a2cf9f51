CALIBRATED = RESULTS.cell("{model}", study.calibration)
# The tables of a cell that its features wait for, if their stage is on.
CHECKS = {"verification": settings.verify.samples, "blindfold": settings.blindfold.samples}
CHECKED = [table for table, samples in CHECKS.items() if samples]


checkpoint select_layers:
    """Rank the layers by how well they find the evidence (Eq. 2 and 3)."""
    input:
        CALIBRATED.table("calibration"),
        CALIBRATED.dataset.boxes,
        call=call(
            "blink.signals.stage:select_layers",
            lambda w: {
                "model": w.model,
                "calibration": RESULTS.cell(w.model, study.calibration).table("calibration"),
                "boxes": CALIBRATED.dataset.boxes,
                "pinned": settings.models[w.model].layers,
                "block": study.grounding_layers,
                "out": RESULTS.model(w.model).layers,
            },
        ),
    output:
        MODEL.layers,
    log:
        f"{LOGS}/select_layers/{{model}}.log",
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
        DATASET.items,
        call=call(
            "blink.grading.stage:grade_cell",
            lambda w: {
                **w,
                "generations": cell(w).table("generations"),
                "items": cell(w).dataset.items,
                "settings": settings.grading,
                "overrides": settings.grading.overrides,
                "out": cell(w).table("grades"),
                "store": cell(w).study.store,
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
        [CELL.table(name) for name in ["generations", "attention", "grades", *CHECKED]],
        DATASET.items,
        DATASET.boxes,
        call=call(
            "blink.signals.stage:cell_features",
            lambda w: {
                **w,
                **{name: cell(w).table(name) for name in ("generations", "attention", "grades")},
                **{name: cell(w).table(name) if name in CHECKED else None for name in CHECKS},
                "items": cell(w).dataset.items,
                "boxes": cell(w).dataset.boxes,
                "out": cell(w).table("features"),
                "curves": cell(w).table("curves"),
            },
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
        every_cell(CELL.table("features")),
        call=call(
            "blink.signals.stage:combine",
            lambda w: {"cells": every_cell(CELL.table("features")), "out": RESULTS.features},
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
