# @package _global_
# A small model on a few rows: it shows that everything works, and its scores mean little.
defaults:
  - override /model: distilgpt2

data:
  max_train_rows: 39
train:
  batch_size: 2
  validations: 1
eval:
  max_rows: 13
