# Ollama, llama.cpp, vLLM or a hosted service. A key, if one is needed, comes from TEACHER_API_KEY.
name: openai_compatible
model: ""
base_url: http://localhost:11434/v1  # Ollama's
rpm: null
concurrency: null  # 16, or enough to reach rpm
timeout: null  # 600 seconds, or 900 in the flex tier
retries: 7
max_output_tokens: 2048
thinking: null
use_temperature: true
tier: standard  # flex and batch cost half at OpenAI
