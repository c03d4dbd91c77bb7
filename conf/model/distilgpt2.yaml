name: distilgpt2
checkpoint: distilbert/distilgpt2
