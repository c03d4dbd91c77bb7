name: gpt2
checkpoint: openai-community/gpt2
