# @package _global_
task:
  name: compare

# With `output` set, nothing is written to the working folder, which may be read-only.
hydra:
  run:
    dir: .
  output_subdir: null
  job_logging:
    root:
      handlers: [console]
