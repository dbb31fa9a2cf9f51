from blink.stats.names import TABLES


def layer_arguments(datasets, table):
    return lambda w: {
        "results": RESULTS.root,
        "models": study.models,
        "calibration": study.calibration,
        "datasets": datasets,
        "settings": settings.analysis,
        "out": f"{REPORTS}/tables/{table}.csv",
    }


rule analyze:
    """Compute the study's tables."""
    input:
        RESULTS.features,
        call=call(
            "blink.stats.stage:write_tables",
            lambda w: {
                "features": RESULTS.features,
                "settings": settings.analysis,
                "out": REPORTS,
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
    """Fit and save a monitor for each cell."""
    input:
        every_cell(CELL.table("features")),
        call=call(
            "blink.monitor.stage:fit_monitors",
            lambda w: {
                "features": every_cell(CELL.table("features")),
                "templates": settings.prompts,
                "settings": settings.monitor,
                "analysis": settings.analysis,
                "out": RESULTS.root / "monitors",
                "table": f"{REPORTS}/tables/monitors.csv",
            },
        ),
    output:
        every_cell(CELL.monitor),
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
        expand([MODEL.layers, CALIBRATED.table("calibration")], model=study.models),
        CALIBRATED.dataset.items,
        CALIBRATED.dataset.boxes,
        call=call("blink.stats.layers:write_layers", layer_arguments([], "layers")),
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
        expand([CELL.table("calibration"), DATASET.boxes], model=study.models, dataset=plan.boxed()),
        call=call(
            "blink.stats.layers:write_layers", layer_arguments(plan.boxed(), "layers_by_dataset")
        ),
    output:
        f"{REPORTS}/tables/layers_by_dataset.csv",
    log:
        f"{LOGS}/layers_by_dataset.log",
