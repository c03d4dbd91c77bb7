# @package _global_
task:
  name: export

# It writes only to `output`, so it also works in a read-only folder.
hydra:
  run:
    dir: .
  output_subdir: null
  job_logging:
    root:
      handlers: [console]
