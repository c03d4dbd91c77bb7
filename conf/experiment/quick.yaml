# @package _global_
# A small model on a few rows: it shows that everything works, and its scores mean little.
# SmolLM2 follows instructions already, so it writes readable summaries after a few steps.
defaults:
  - override /model: smollm2

data:
  max_train_rows: 13
train:
  batch_size: 2
  validations: 0
eval:
  max_rows: 8
