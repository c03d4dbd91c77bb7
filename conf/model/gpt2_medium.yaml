name: gpt2_medium
checkpoint: openai-community/gpt2-medium
lr: 5.0e-5
