# Model rules keep their work per item in the store, and write only a list of keys. The rule
# after each gathers those items into the table that everything else reads. They run again on the
# settings that decide their results and on their method's version, and never on code.


rule generate:
    """Sample a response to each item of a shard, or score the one that it came with."""
    input:
        weights_and_prompts,
        lambda w: words_of(w).table("generations") if words_of(w) else [],
        call=call(
            "blink.workflow.stages.generate:generate",
            lambda w: {
                "job": model_job(w),
                "settings": plan.condition(w.model).generation,
                "words_of": words_of(w),
            },
            reruns_on=lambda w: plan.decides(w.model, "generations"),
            code=False,
        ),
    output:
        CELL.manifest("generations", "{shard}"),
    log:
        f"{LOGS}/generate/{{model}}/{{dataset}}.{{shard}}.log",
    conda:
        engine_environment
    threads: model_threads()
    resources:
        gpu=generation_gpus,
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
            "blink.workflow.stages.responses:gather_responses",
            lambda w: {
                "cell": cell(w),
                "shards": plan.shards(cell(w)),
                "tags": plan.condition(w.model).model.reasoning_tags,
            },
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
        weights_and_prompts,
        call=call(
            "blink.workflow.stages.replays:calibrate",
            lambda w: {
                "job": model_job(w),
                "system_prompt": plan.condition(w.model).generation.system_prompt,
            },
            reruns_on=lambda w: plan.decides(w.model, "calibration"),
            code=False,
        ),
    output:
        CELL.manifest("calibration", "{shard}"),
    log:
        f"{LOGS}/calibrate/{{model}}/{{dataset}}.{{shard}}.log",
    priority: LAYERS_FIRST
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
            "blink.workflow.stages.gather:gather_replays",
            lambda w: {"cell": cell(w), "tables": ["calibration"], "shards": plan.shards(cell(w))},
        ),
    output:
        CELL.table("calibration"),
    log:
        f"{LOGS}/calibration/{{model}}/{{dataset}}.log",
    priority: LAYERS_FIRST
    localrule: True


rule attend:
    """Replay each response of a shard, reading the grounding layers and, for some, reliance."""
    input:
        weights_and_prompts,
        CELL.table("generations"),
        call=call(
            "blink.workflow.stages.replays:attend",
            lambda w: {
                "job": model_job(w),
                "layers": layers(w),
                "reliance_samples": settings.reliance.samples,
            },
            reruns_on=lambda w: [
                plan.decides(w.model, "attention", "reliance"),
                layers(w),
                settings.reliance,
            ],
            code=False,
        ),
    output:
        CELL.manifest("attention", "{shard}"),
        CELL.manifest("reliance", "{shard}"),
    log:
        f"{LOGS}/attend/{{model}}/{{dataset}}.{{shard}}.log",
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
        every_shard("reliance"),
        call=call(
            "blink.workflow.stages.gather:gather_replays",
            lambda w: {
                "cell": cell(w),
                "tables": ["attention", "reliance"],
                "shards": plan.shards(cell(w)),
            },
            reruns_on=lambda w: [plan.shards(cell(w)), layers(w)],
        ),
    output:
        CELL.table("attention"),
        CELL.table("reliance"),
    log:
        f"{LOGS}/attention/{{model}}/{{dataset}}.log",
    localrule: True


rule verify:
    """Check a few items against the checkpoint's own forward pass with eager attention."""
    input:
        weights_and_prompts,
        CELL.table("generations"),
        CELL.table("attention"),
        call=call(
            "blink.workflow.stages.verify:verify",
            lambda w: {
                "job": model_job(w),
                "samples": settings.verify.samples,
                "shards": plan.shards(cell(w)),
            },
            reruns_on=lambda w: [
                plan.decides(w.model, "verification"),
                settings.verify,
                layers(w),
            ],
            code=False,
        ),
    output:
        CELL.manifest("verification"),
    log:
        f"{LOGS}/verify/{{model}}/{{dataset}}.log",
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
            "blink.workflow.stages.gather:gather_replays",
            lambda w: {"cell": cell(w), "tables": ["verification"], "shards": 1},
        ),
    output:
        CELL.table("verification"),
    log:
        f"{LOGS}/verification/{{model}}/{{dataset}}.log",
    localrule: True


rule blindfold:
    """Replay some responses with the image hidden."""
    input:
        weights_and_prompts,
        lambda w: cell(w).dataset.boxes,
        CELL.table("generations"),
        call=call(
            "blink.workflow.stages.replays:blindfold",
            lambda w: {"job": model_job(w), "samples": settings.blindfold.samples},
            reruns_on=lambda w: [plan.decides(w.model, "blindfold"), settings.blindfold],
            code=False,
        ),
    output:
        CELL.manifest("blindfold"),
    log:
        f"{LOGS}/blindfold/{{model}}/{{dataset}}.log",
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
            "blink.workflow.stages.gather:gather_replays",
            lambda w: {"cell": cell(w), "tables": ["blindfold"], "shards": 1},
        ),
    output:
        CELL.table("blindfold"),
    log:
        f"{LOGS}/blindfolded/{{model}}/{{dataset}}.log",
    localrule: True
