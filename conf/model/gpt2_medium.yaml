name: gpt2_medium
family: gpt2
checkpoint: openai-community/gpt2-medium
lr: 5.0e-5
