# snakemake --profile profiles/slurm. See docs/clusters.md.

# Your cluster's names go here. Left out, SLURM's defaults apply.
default-resources:
  # slurm_account: my_account
  # slurm_partition: f"{'gpu' if input.get('checkpoint') else 'cpu'}"
  mem_mb: 8000 * 2 ** (attempt - 1)
  runtime: 60 * 2 ** (attempt - 1)

executor: slurm
jobs: 50
# Rules that take seconds run on the login node, on this many cores.
local-cores: 2
latency-wait: 60

# Each retry gets twice the time and memory, and continues from the last finished item.
retries: 2
rerun-incomplete: true
keep-going: true
show-failed-logs: true
