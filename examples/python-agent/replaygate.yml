agents:
  refunds:
    provider: openai-compatible # at OPENAI_BASE_URL
    model: file://agent.py#MODEL
    prompt: file://prompt.md
    tools: file://tools.json
