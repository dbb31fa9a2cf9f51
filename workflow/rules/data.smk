rule weights:
    """Download a checkpoint, or digest a local one, and record its revision."""
    input:
        call=call(
            "blink.workflow.stages.weights:fetch_weights",
            lambda w: {
                "model": RESULTS.model(w.model),
                "name": settings.models[w.model].checkpoint,
                "revision": settings.models[w.model].revision,
            },
            reruns_on=lambda w: plan.weights(w.model),
            code=False,
        ),
    output:
        MODEL.checkpoint,
    log:
        f"{LOGS}/weights/{{model}}.log",
    priority: LAYERS_FIRST
    localrule: True
    conda:
        "../envs/attention.yaml"
    params:
        command=calls.command,
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule prompts:
    """Load, check and sample a data set, and store what the models see."""
    input:
        call=call(
            "blink.workflow.stages.datasets:write_prompts",
            lambda w: {
                "dataset": sample(w),
                "recipe": plan.recipe(sample(w)),
                "state": plan.prepared_from(sample(w)),
            },
            reruns_on=lambda w: [plan.survey(sample(w)).seen, plan.recipe(sample(w)).templates],
        ),
    output:
        DATASET.prompts,
    log:
        f"{LOGS}/prompts/{{dataset}}.log",
    priority: LAYERS_FIRST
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
            "blink.workflow.stages.datasets:write_items",
            lambda w: {
                "dataset": sample(w),
                "recipe": plan.recipe(sample(w)),
                "state": plan.prepared_from(sample(w)),
            },
            reruns_on=lambda w: plan.prepared_from(sample(w)),
        ),
    output:
        DATASET.items,
    log:
        f"{LOGS}/items/{{dataset}}.log",
    priority: LAYERS_FIRST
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
            "blink.workflow.stages.boxes:join_boxes",
            lambda w: {
                "items": sample(w).items,
                "labels": plan.labels(sample(w)),
                "out": sample(w).boxes,
                "pictures": RESULTS.pictures,
            },
            reruns_on=lambda w: content(plan.labels(sample(w))),
        ),
    output:
        DATASET.boxes,
    log:
        f"{LOGS}/boxes/{{dataset}}.log",
    priority: LAYERS_FIRST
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
        [each.items for each in plan.samples()],
    localrule: True
