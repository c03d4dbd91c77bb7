name: distilgpt2
family: gpt2
checkpoint: distilbert/distilgpt2
lr: 5.0e-5
