name: gpt2
family: gpt2
checkpoint: openai-community/gpt2
lr: 2.0e-4
