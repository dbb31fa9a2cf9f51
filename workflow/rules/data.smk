rule weights:
    """Download a checkpoint, or digest a local one, and record its revision."""
    input:
        also_tracked=TRACKED,
    output:
        out=f"{MODEL}/checkpoint.json",
    log:
        f"{LOGS}/weights/{{model}}.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        **call(
            "blink.models.checkpoint:fetch_stage",
            lambda w: {
                "name": settings.models[w.model].checkpoint,
                "revision": settings.models[w.model].revision,
                "store": STORE,
            },
            reruns_on=lambda w: plan.weights(w.model),
            code=False,
        ),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule prompts:
    """Load, check and sample a data set, for what the models see."""
    input:
        also_tracked=TRACKED,
    output:
        prompts=f"{DATASET}/prompts.parquet",
        items_=temp(f"{DATASET}/unused_items.parquet"),
    log:
        f"{LOGS}/prompts/{{dataset}}.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        **preparing("seen"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


# A rule of its own, so that a corrected answer or box leaves the prompts, and the models, alone.
use rule prompts as items with:
    input:
        also_prompts=rules.prompts.output.prompts,
    output:
        prompts=temp(f"{DATASET}/unused_prompts.parquet"),
        items_=f"{DATASET}/items.parquet",
    log:
        f"{LOGS}/items/{{dataset}}.log",
    localrule: True
    params:
        **preparing("everything"),


rule boxes:
    """Join the items' own evidence boxes with those of the data set's box file."""
    input:
        items_=rules.items.output.items_,
    output:
        out=f"{DATASET}/boxes.parquet",
    log:
        f"{LOGS}/boxes/{{dataset}}.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        **call(
            "blink.data.stage:join_boxes",
            lambda w: {
                "labels": plan.labels(w.dataset) or None,
                "pictures": f"{RESULTS}/pictures",
            },
            reruns_on=lambda w: {"labels": content(plan.labels(w.dataset))},
        ),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule download:
    """Everything that needs a network."""
    input:
        expand(rules.weights.output.out, model=study.models),
        expand(rules.items.output.items_, dataset=plan.datasets),
    localrule: True
