# @package _global_
# Do varied documents make a more general summarizer? Each type in the data is trained on alone, and so is
# the mix, all on as many rows as the smallest type has. Every model is scored on all types.
defaults:
  - override /model: t5

sweep_doc_types: true
eval:
  doc_type: all

hydra:
  mode: MULTIRUN
