def dataset_arguments(w):
    return {
        "dataset": RESULTS.dataset(w.dataset),
        "settings": settings.datasets[w.dataset],
        "templates": settings.prompts,
        "state": plan.prepared_from(w.dataset),
    }


rule weights:
    """Download a checkpoint, or digest a local one, and record its revision."""
    input:
        call=call(
            "blink.models.checkpoint:fetch_stage",
            lambda w: {
                "name": settings.models[w.model].checkpoint,
                "revision": settings.models[w.model].revision,
                "store": RESULTS.store,
                "out": RESULTS.model(w.model).checkpoint,
            },
            reruns_on=lambda w: plan.weights(w.model),
            code=False,
        ),
    output:
        MODEL.checkpoint,
    log:
        f"{LOGS}/weights/{{model}}.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        command=calls.command,
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule prompts:
    """Load, check and sample a data set, and store what the models see."""
    input:
        call=call(
            "blink.results.datasets:write_prompts",
            dataset_arguments,
            reruns_on=lambda w: [plan.survey(w.dataset).seen, settings.prompts],
        ),
    output:
        DATASET.prompts,
    log:
        f"{LOGS}/prompts/{{dataset}}.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        command=calls.command,
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule items:
    """Store how the responses are judged: answers, groups and the items' own boxes."""
    input:
        DATASET.prompts,
        call=call(
            "blink.results.datasets:write_items",
            dataset_arguments,
            reruns_on=lambda w: plan.prepared_from(w.dataset),
        ),
    output:
        DATASET.items,
    log:
        f"{LOGS}/items/{{dataset}}.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        command=calls.command,
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule boxes:
    """Join the items' own evidence boxes with those of the data set's box file."""
    input:
        DATASET.items,
        call=call(
            "blink.boxes.stage:join_boxes",
            lambda w: {
                "items": RESULTS.dataset(w.dataset).items,
                "labels": plan.labels(w.dataset) or None,
                "out": RESULTS.dataset(w.dataset).boxes,
                "pictures": RESULTS.pictures,
            },
            reruns_on=lambda w: content(plan.labels(w.dataset)),
        ),
    output:
        DATASET.boxes,
    log:
        f"{LOGS}/boxes/{{dataset}}.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        command=calls.command,
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule download:
    """Everything that needs a network."""
    input:
        expand(MODEL.checkpoint, model=study.models),
        expand(DATASET.items, dataset=plan.datasets),
    localrule: True
