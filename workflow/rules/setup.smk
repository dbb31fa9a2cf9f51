# Every rule calls one Python function. Its input `call` names the function and gives its
# arguments, and makes the job run again whenever its results would not be what they are now.
import atexit
import os
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import yaml
from snakemake.settings.types import DeploymentMethod, Quietness

from blink.config import NAME, load
from blink.digests import load_digests, save_digests
from blink.errors import BlinkError
from blink.results.tidy import remove_outdated
from blink.signals.schema import LAYERS
from blink.workflow import forks
from blink.workflow.calls import DIGESTS, Calls
from blink.workflow.code import remember_parsing
from blink.workflow.plan import Plan, content


@contextmanager
def plain_errors():
    try:
        yield
    except (BlinkError, OSError) as error:
        raise SystemExit(f"blink: {error}")


STARTED = time.time()
load_digests(DIGESTS)
atexit.register(save_digests, DIGESTS.absolute())
remember_parsing(DIGESTS.parent)

with plain_errors():
    # Not `configfile:`, which a module skips, and which would merge `path` with `source`.
    shipped = Path(workflow.source_path("../../config/config.yaml")).read_bytes()
    files_given = [Path(file).stem for file in workflow.config_settings.configfiles]
    settings = load(config, yaml.safe_load(shipped), "+".join(files_given))
    study = settings.study
    plan = Plan(settings)
    plan.check_inputs()

# Captions read the defaults too.
config.update(settings.model_dump(mode="json"))

# One model job at a time on one machine, unless `--resources gpu=N` says otherwise. This is not
# in profiles/default, which would override the SLURM profile and serialise a cluster's jobs.
ON_CLUSTER = workflow.nodes is not None or workflow.remote_exec
GPUS = getattr(workflow.global_resources.get("gpu"), "value", None) or 1
if not ON_CLUSTER:
    workflow.register_resource("gpu", GPUS)

# The priority of the rules that lead to the layers. Once those are chosen, transformers reads
# attention as it decodes. An `ancient` input would be surer, but Snakemake then overlooks due jobs.
LAYERS_FIRST = 1

RESULTS = plan.results
REPORTS = f"reports/{study.name}"
LOGS = f"logs/{study.name}"
MODEL = RESULTS.model("{model}")
DATASET = RESULTS.dataset("{dataset}")
CELL = RESULTS.cell("{model}", "{dataset}")

DEPLOYED = workflow.deployment_settings.deployment_method
IN_CONDA = DeploymentMethod.CONDA in DEPLOYED
calls = Calls("python" if IN_CONDA else sys.executable, RESULTS.receipts)
call = calls.call


# `<model>@<baseline>` reads the baseline's responses, and `<data set>@<model>` has its prompts.
wildcard_constraints:
    model=f"{NAME}(@{NAME})?",
    dataset=f"{NAME}(@{NAME})?",
    shard=r"\d+",


def cell(w):
    return RESULTS.cell(w.model, w.dataset)


def sample(w):
    return RESULTS.dataset(w.dataset)


def tables(cells, *names):
    return [each.table(name) for each in cells for name in names]


def model_threads():
    """Each model job that can run at once gets an equal share of the cores."""
    return 4 if ON_CLUSTER else min(16, max(1, (workflow.resource_settings.cores or 1) // GPUS))


def gpus(w):
    return plan.condition(w.model).model.devices


def generation_gpus(w):
    served = plan.condition(w.model).generation.engine == "server" and not cell(w).words_of
    return 0 if served else gpus(w)


def doubling(first):
    """A request that doubles with each retry."""
    return lambda w, attempt: first * 2 ** (attempt - 1)


def start_forking():
    """Jobs that would each import the same libraries on this machine are forks of one process."""
    here = sys.platform == "linux" and not workflow.non_local_exec and not DEPLOYED
    if here and forks.ADDRESS not in os.environ:
        with suppress(OSError):  # TMPDIR is too long for a socket's name.
            os.environ[forks.ADDRESS] = forks.start(models=plan.stays_on_the_cpu())


def engine_environment(w):
    name = "vllm" if plan.may_use_vllm(w.model, ON_CLUSTER) else "attention"
    return f"../envs/{name}.yaml"


def check_devices():
    if not workflow.non_local_exec:
        jobs = workflow.dag.needrun_jobs()
        with plain_errors():
            plan.check_devices({job.wildcards.model for job in jobs if job.resources.get("gpu")})


def remove_what_this_run_outdates():
    """A run that stops short of the report must not leave the old one beside its new results."""
    changing = [str(file) for job in workflow.dag.needrun_jobs() for file in job.output]
    remove_outdated(RESULTS, changing, {str(f) for job in workflow.dag.jobs for f in job.output})


def see_checkpoints_through():
    """Snakemake plans anew after each checkpoint, and may then drop one that follows the
    baseline's. The jobs that wait for it would never learn their layers."""
    due = [job for job in workflow.dag.needrun_jobs() if job.is_checkpoint]
    workflow.dag.forcefiles.update(file for job in due for file in job.output)


def hush_scheduler():
    """`--quiet rules` leaves the count of steps and the jobs' own words, without these between."""
    chatter = ("Select jobs", "Execute ", "Finished jobid", "Updating checkpoint")
    chatter += ("Activating conda", "DAG of jobs will")
    if Quietness.RULES in (workflow.output_settings.quiet or ()):
        logger.addFilter(lambda record: not str(record.msg).startswith(chatter))


def say_where():
    if os.path.exists(index := f"{REPORTS}/index.html"):
        print(f"\nThe report is at {os.path.abspath(index)}")
