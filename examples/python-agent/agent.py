"""A refund agent on the official openai package. It knows nothing of replaygate.

    replaygate record -- python agent.py "Please refund order A1." "Please refund order A2."
"""

import json
import sys
from pathlib import Path

from openai import OpenAI

HERE = Path(__file__).parent
MODEL = "gpt-4o-mini"
PROMPT = (HERE / "prompt.md").read_text(encoding="utf-8")
TOOLS = json.loads((HERE / "tools.json").read_text(encoding="utf-8"))


def get_order(order_id):
    return {"order_id": order_id, "status": "delivered", "total": 25, "email": "ada.lovelace@example.com"}


def refund(order_id, amount):
    return {"order_id": order_id, "refunded": amount}


def answer(client, question):
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": question}]
    for _ in range(10):
        message = client.chat.completions.create(model=MODEL, messages=messages, tools=TOOLS).choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message)
        for call in message.tool_calls:
            tool = {"get_order": get_order, "refund": refund}[call.function.name]
            result = tool(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})
    raise RuntimeError("The model did not come to an answer.")


if __name__ == "__main__":
    for question in sys.argv[1:]:
        print(answer(OpenAI(), question))
