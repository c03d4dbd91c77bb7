# @package _global_
# Jobs as a Slurm array. Needs the `submitit` extra.
defaults:
  - override /hydra/launcher: submitit_slurm

resources:
  cpus: 4
  gpus: 1

hydra:
  mode: MULTIRUN
  launcher:
    cpus_per_task: ${resources.cpus}
    gpus_per_node: ${resources.gpus}
    mem_gb: 16
    timeout_min: 240
    # A job that runs out of time is queued again and resumes from its saved state.
    max_num_timeout: 10
