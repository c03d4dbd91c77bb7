"""The registry of model families: the only place that lists them."""

from summexp.models.families import bart, gpt2, llama, qwen, t5

FAMILIES = {family.name: family for family in (gpt2.GPT2, t5.T5, bart.BART, llama.LLAMA, qwen.QWEN2, qwen.QWEN3)}
