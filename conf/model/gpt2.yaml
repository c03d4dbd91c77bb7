name: gpt2
family: gpt2
checkpoint: openai-community/gpt2
lr: 5.0e-5
