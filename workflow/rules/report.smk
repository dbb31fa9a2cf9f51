include: "report_files.smk"


rule figures:
    """Draw every figure in one job, since importing seaborn takes longer than a figure does."""
    input:
        ANALYSED_FILES,
        STORED,
        call=call(
            "blink.workflow.stages.report:draw_figures", report_arguments, reruns_on=report_state
        ),
    output:
        [
            file
            for name, caption in captions.FIGURES.items()
            for file in figure_files(name, name, {"figure": caption.title})
        ],
        [
            file
            for model in study.models
            for dataset in study.datasets
            for file in figure_files(
                f"examples/{model}/{dataset}",
                "figure1_examples",
                {"model": model, "data set": dataset},
                subcategory=model,
            )
        ],
    log:
        f"{LOGS}/figures.log",
    conda:
        "../envs/analysis.yaml"
    params:
        command=calls.command,
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule viewer:
    """Build the trace viewer."""
    input:
        STORED,
        call=call(
            "blink.workflow.stages.viewer:build_viewer",
            lambda w: {
                **GRID,
                "quantile": settings.analysis.quadrant_quantile,
                "out": f"{REPORTS}/viewer.html",
            },
        ),
    output:
        f"{REPORTS}/viewer.html",
        directory(f"{REPORTS}/viewer_data"),
    log:
        f"{LOGS}/viewer.log",
    conda:
        "../envs/analysis.yaml"
    params:
        command=calls.command,
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule index:
    """Judge the findings, and write the page and the LaTeX tables."""
    input:
        list(table_files(ANALYSED, "csv")),
        STORED,
        RESULTS.features,
        expand(f"{REPORTS}/figures/{{name}}.png", name=captions.FIGURES),
        f"{REPORTS}/viewer.html",
        call=call(
            "blink.workflow.stages.report:write_index", report_arguments, reruns_on=report_state
        ),
    output:
        f"{REPORTS}/index.html",
        report(
            f"{REPORTS}/summary.html",
            "../report/summary.rst",
            "Answers",
            labels={"page": "What this run found"},
        ),
        list(table_files(names.TABLES, "csv")),
        list(table_files([*ANALYSED, *names.TABLES], "tex")),
        expand(f"{REPORTS}/captions/{{name}}.rst", name=captions.caption_files(settings.analysis)),
    log:
        f"{LOGS}/index.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        command=calls.command,
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule layers_figure:
    """Optional: Figure 3 with every data set that has boxes beside the calibration set."""
    input:
        rules.layers_by_dataset.output,
        call=call(
            "blink.workflow.stages.report:draw_layers",
            lambda w: {
                **GRID,
                "settings": settings.analysis,
                "table": rules.layers_by_dataset.output[0],
                "out": REPORTS,
            },
        ),
    output:
        expand(f"{REPORTS}/figures/layers_by_dataset.{{suffix}}", suffix=names.FORMATS),
        f"{REPORTS}/tables/layers_by_dataset.tex",
    log:
        f"{LOGS}/layers_figure.log",
    conda:
        "../envs/analysis.yaml"
    params:
        command=calls.command,
    shell:
        "{params.command} 2>&1 | tee {log:q}"
