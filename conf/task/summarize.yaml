# @package _global_
task:
  name: summarize

# A filter that is called often should leave no folder behind.
hydra:
  run:
    dir: .
  output_subdir: null
  job_logging:
    root:
      handlers: [console]
