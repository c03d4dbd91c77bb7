# @package _global_
# The 2023 study's settings and its four models. T5 has no loss to choose, so its three jobs share one training.
preset:
  gpt2: {epochs: 5, batch_size: 8, lr: 5.0e-5}
  t5: {epochs: 4, batch_size: 16, lr: 2.0e-4}
  lead: {epochs: 1, batch_size: 1, lr: 0}

model:
  lr: ${preset.${model.family}.lr}
train:
  epochs: ${preset.${model.family}.epochs}
  batch_size: ${preset.${model.family}.batch_size}

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: gpt2,t5_base
      loss: equal,double,summary_only
