# @package _global_
# The 2023 study's settings and its four models. T5 has no loss to choose, so its three jobs share one training.
preset:
  gpt2: {epochs: 5, batch_size: 8, lr: 5.0e-5}
  t5_base: {epochs: 4, batch_size: 16, lr: 2.0e-4}
  t5: ${preset.t5_base}
  flan_t5: ${preset.t5_base}
  # Any other model gets GPT-2's settings.
  chosen: ${oc.select:preset.${model.name},${preset.gpt2}}

model:
  lr: ${preset.chosen.lr}
train:
  epochs: ${preset.chosen.epochs}
  batch_size: ${preset.chosen.batch_size}
  warmup: 0.0

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: gpt2,t5_base
      loss: equal,double,summary_only
