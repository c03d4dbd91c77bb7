# The key comes from GEMINI_API_KEY or GOOGLE_API_KEY.
name: gemini
model: gemini-3.8-flash
base_url: null
rpm: 1000
concurrency: null  # enough to reach rpm
timeout: null  # 120 seconds, or 900 in the flex tier
retries: 7
max_output_tokens: 8192  # thinking counts against it
thinking: low
use_temperature: false  # Google advises leaving it alone from Gemini 3 on
tier: standard  # flex and batch cost half
