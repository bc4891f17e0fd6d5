import json
import sys

import agent
from anthropic import Anthropic

tools = [tool["function"] for tool in agent.TOOLS]
tools = [{"name": t["name"], "description": t["description"], "input_schema": t["parameters"]} for t in tools]


def answer(messages):
    content = (
        Anthropic()
        .messages.create(model="claude-sonnet-5", max_tokens=500, system=agent.PROMPT, tools=tools, messages=messages)
        .content
    )
    [block] = content
    if block.type == "text":
        return block.text
    output = json.dumps(getattr(agent, block.name)(**block.input))
    result = {"type": "tool_result", "tool_use_id": block.id, "content": output}
    return answer([*messages, {"role": "assistant", "content": content}, {"role": "user", "content": [result]}])


for question in sys.argv[1:]:
    print(answer([{"role": "user", "content": question}]))
