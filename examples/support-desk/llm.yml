model: smollm3-3b-q4_0
params:
  temperature: 0
  max_tokens: 64
