name: smollm2
checkpoint: HuggingFaceTB/SmolLM2-135M-Instruct
