# @package _global_
task:
  name: label

# A folder of its own, so that labelling does not replace a generated dataset.
generate:
  dir: data/labelled
