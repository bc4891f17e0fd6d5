# The example agent, which this repository gates on its own pull requests. scripts/model-server.sh serves its model.
agents:
  support:
    provider: openai-compatible
    base-url: http://127.0.0.1:8080/v1
    model: file://examples/support-desk/llm.yml#model
    params: file://examples/support-desk/llm.yml#params
    prompt: file://examples/support-desk/prompt.md
    tools: file://examples/support-desk/tools.json

prices:
  smollm3-3b-q4_0: { input: 0, output: 0 }
