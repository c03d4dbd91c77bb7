name: distilgpt2
family: gpt2
checkpoint: distilbert/distilgpt2
lr: 2.0e-4
