# @package _global_
# All jobs at once as processes on this machine, through Submitit's local executor. Needs the `submitit` extra.
defaults:
  - override /hydra/launcher: submitit_local

resources:
  cpus: 1

hydra:
  mode: MULTIRUN
  launcher:
    gpus_per_node: ${resources.gpus}
    timeout_min: 10080
