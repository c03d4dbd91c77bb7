# @package _global_
# Jobs as Ray tasks, on this machine or on the cluster that RAY_ADDRESS names. Needs the `ray` extra.
defaults:
  - override /hydra/launcher: ray

resources:
  cpus: 2

hydra:
  mode: MULTIRUN
  launcher:
    ray:
      init:
        include_dashboard: false
        logging_level: warning
      remote:
        num_cpus: ${resources.cpus}
        num_gpus: ${resources.gpus}
        # A fresh process per job gives its memory back, the GPU's too.
        max_calls: 1
