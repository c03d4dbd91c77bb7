# @package _global_
task:
  name: clean

# It leaves no folder behind, so it also works on a full disk.
hydra:
  run:
    dir: .
  output_subdir: null
  job_logging:
    root:
      handlers: [console]
