# From a job's wildcards to the files that it reads and the arguments of its call.


def model_job(w):
    """The cell that a model rule works on and, if the rule has shards, its part of it."""
    job = {"cell": cell(w), "model": plan.condition(w.model).model}
    if "shard" in w.keys():
        is_last = int(w.shard) == plan.shards(cell(w)) - 1
        job |= {"shard": w.shard, "shard_size": study.shard_size, "is_last": is_last}
    return job


def weights_and_prompts(w):
    return [cell(w).model.checkpoint, cell(w).dataset.prompts]


def every_shard(table):
    """The lists that a cell's model jobs write for that table."""
    return lambda w: [cell(w).manifest(table, shard) for shard in range(plan.shards(cell(w)))]


def words_of(w):
    """The cell whose responses this one reads in place of its own, if there is one."""
    return RESULTS.cell(cell(w).words_of, w.dataset) if cell(w).words_of else None


def layers(w):
    """The grounding layers: pinned, or known once `select_layers` has run.

    A job that asks for them waits for that rule, and then runs only if they have changed.
    """
    if pinned := plan.condition(w.model).model.layers:
        return pinned
    chosen = checkpoints.select_layers.get(model=cell(w).model.name).output[0]
    return LAYERS.read_json(Path(chosen))["layers"]


def calibrated(model):
    return RESULTS.cell(model, study.calibration)


def baseline_of(w):
    """The baseline's cell on the calibration set, for any other model."""
    return calibrated(study.baseline) if study.baseline not in (None, w.model) else None


def extras(of):
    """A cell's further tables that are on. The baseline's words are only read."""
    checks = {"verification": settings.verify, "blindfold": settings.blindfold}
    return [
        "reliance",
        *(name for name, check in checks.items() if check.samples and not of.words_of),
    ]


def asked_as(model):
    """What a monitor records of a model, besides what its features do."""
    condition = plan.condition(model)
    return [model, condition.prompts, condition.model.reasoning_tags, condition.model.family]
