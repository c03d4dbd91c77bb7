# Ollama, llama.cpp, vLLM or a hosted service. A key, if one is needed, comes from TEACHER_API_KEY.
name: openai_compatible
model: ""
base_url: http://localhost:11434/v1  # Ollama's
rpm: null
concurrency: null  # 16, or enough to reach rpm
timeout: 600  # a local server queues what it has no slot for
retries: 7
max_output_tokens: 2048
thinking: null
use_temperature: true
