# Model rules keep their work per item in the store, and write only a list of keys. The rule
# after each gathers those items into the table that everything else reads. They run again on the
# settings that decide their results and on their method's version, and never on code.


rule generate:
    """Sample a response to each item of a shard."""
    input:
        MODEL.checkpoint,
        DATASET.prompts,
        call=call(
            "blink.generation.stage:generate",
            lambda w: {"job": model_job(w), "settings": settings.generation},
            reruns_on=lambda w: [plan.speaking(w.model), METHODS["generations"]],
            code=False,
        ),
    output:
        CELL.manifest("generations", "{shard}"),
    log:
        f"{LOGS}/generate/{{model}}/{{dataset}}.{{shard}}.log",
    benchmark:
        f"{LOGS}/generate/{{model}}/{{dataset}}.{{shard}}.tsv"
    conda:
        engine_environment
    threads: model_threads()
    resources:
        gpu=0 if settings.generation.engine == "server" else gpus,
        mem_mb=doubling(32_000),
        runtime=doubling(240),
    params:
        command=calls.command,
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule generations:
    """Gather a cell's responses into one table, and find their reasoning and answers."""
    input:
        every_shard("generations"),
        call=call(
            "blink.results.responses:gather_responses",
            lambda w: {"cell": cell(w), "shards": plan.shards(w.dataset)},
        ),
    output:
        CELL.table("generations"),
    log:
        f"{LOGS}/generations/{{model}}/{{dataset}}.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        command=calls.command,
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule calibrate:
    """Read every layer's attention at the end of each prompt."""
    input:
        MODEL.checkpoint,
        DATASET.prompts,
        call=call(
            "blink.attention.stage:calibrate",
            lambda w: {"job": model_job(w), "system_prompt": settings.generation.system_prompt},
            reruns_on=lambda w: [plan.seeing(w.model), METHODS["calibration"]],
            code=False,
        ),
    output:
        CELL.manifest("calibration", "{shard}"),
    log:
        f"{LOGS}/calibrate/{{model}}/{{dataset}}.{{shard}}.log",
    benchmark:
        f"{LOGS}/calibrate/{{model}}/{{dataset}}.{{shard}}.tsv"
    conda:
        "../envs/attention.yaml"
    threads: model_threads()
    resources:
        gpu=gpus,
        mem_mb=doubling(32_000),
        runtime=doubling(30),
    params:
        command=calls.command,
    shell:
        "{params.command} 2>&1 | tee {log:q}"


use rule generations as calibration with:
    input:
        every_shard("calibration"),
        call=call(
            "blink.results.gather:gather_replays",
            lambda w: {"cell": cell(w), "table": "calibration", "shards": plan.shards(w.dataset)},
        ),
    output:
        CELL.table("calibration"),
    log:
        f"{LOGS}/calibration/{{model}}/{{dataset}}.log",
    localrule: True


rule attend:
    """Replay each response of a shard once, reading the grounding layers."""
    input:
        MODEL.checkpoint,
        DATASET.prompts,
        CELL.table("generations"),
        call=call(
            "blink.attention.stage:attend",
            lambda w: {"job": model_job(w), "layers": layers(w)},
            reruns_on=lambda w: [plan.speaking(w.model), layers(w), METHODS["attention"]],
            code=False,
        ),
    output:
        CELL.manifest("attention", "{shard}"),
    log:
        f"{LOGS}/attend/{{model}}/{{dataset}}.{{shard}}.log",
    benchmark:
        f"{LOGS}/attend/{{model}}/{{dataset}}.{{shard}}.tsv"
    conda:
        "../envs/attention.yaml"
    threads: model_threads()
    resources:
        gpu=gpus,
        mem_mb=doubling(32_000),
        runtime=doubling(60),
    params:
        command=calls.command,
    shell:
        "{params.command} 2>&1 | tee {log:q}"


use rule generations as attention with:
    input:
        every_shard("attention"),
        call=call(
            "blink.results.gather:gather_replays",
            lambda w: {"cell": cell(w), "table": "attention", "shards": plan.shards(w.dataset)},
            reruns_on=lambda w: [plan.shards(w.dataset), layers(w)],
        ),
    output:
        CELL.table("attention"),
    log:
        f"{LOGS}/attention/{{model}}/{{dataset}}.log",
    localrule: True


rule verify:
    """Check a few items against the checkpoint's own forward pass with eager attention."""
    input:
        MODEL.checkpoint,
        DATASET.prompts,
        CELL.table("generations"),
        CELL.table("attention"),
        call=call(
            "blink.attention.stage:verify",
            lambda w: {
                "job": model_job(w),
                "samples": settings.verify.samples,
                "shards": plan.shards(w.dataset),
            },
            reruns_on=lambda w: [
                plan.speaking(w.model),
                settings.verify,
                layers(w),
                METHODS["verification"],
            ],
            code=False,
        ),
    output:
        CELL.manifest("verification"),
    log:
        f"{LOGS}/verify/{{model}}/{{dataset}}.log",
    benchmark:
        f"{LOGS}/verify/{{model}}/{{dataset}}.tsv"
    conda:
        "../envs/attention.yaml"
    threads: model_threads()
    resources:
        gpu=gpus,
        mem_mb=doubling(32_000),
        runtime=doubling(30),
    params:
        command=calls.command,
    shell:
        "{params.command} 2>&1 | tee {log:q}"


use rule generations as verification with:
    input:
        CELL.manifest("verification"),
        call=call(
            "blink.results.gather:gather_replays",
            lambda w: {"cell": cell(w), "table": "verification", "shards": 1},
        ),
    output:
        CELL.table("verification"),
    log:
        f"{LOGS}/verification/{{model}}/{{dataset}}.log",
    localrule: True


rule blindfold:
    """Replay some responses with the image hidden."""
    input:
        MODEL.checkpoint,
        DATASET.prompts,
        DATASET.boxes,
        CELL.table("generations"),
        call=call(
            "blink.attention.stage:blindfold",
            lambda w: {"job": model_job(w), "samples": settings.blindfold.samples},
            reruns_on=lambda w: [plan.speaking(w.model), settings.blindfold, METHODS["blindfold"]],
            code=False,
        ),
    output:
        CELL.manifest("blindfold"),
    log:
        f"{LOGS}/blindfold/{{model}}/{{dataset}}.log",
    benchmark:
        f"{LOGS}/blindfold/{{model}}/{{dataset}}.tsv"
    conda:
        "../envs/attention.yaml"
    threads: model_threads()
    resources:
        gpu=gpus,
        mem_mb=doubling(32_000),
        runtime=doubling(120),
    params:
        command=calls.command,
    shell:
        "{params.command} 2>&1 | tee {log:q}"


use rule generations as blindfolded with:
    input:
        CELL.manifest("blindfold"),
        call=call(
            "blink.results.gather:gather_replays",
            lambda w: {"cell": cell(w), "table": "blindfold", "shards": 1},
        ),
    output:
        CELL.table("blindfold"),
    log:
        f"{LOGS}/blindfolded/{{model}}/{{dataset}}.log",
    localrule: True
