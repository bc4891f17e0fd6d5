import { expect, test } from 'vitest';
import { createAppRepository } from '../support/app-repository.ts';

const AGENT_SOURCE = `import json
import os
import urllib.request

BILLING_PROMPT = "You answer questions about invoices and nothing else."
NODES = {"entry": "lookup"}


def get_order(id):
    """Returns the state of one order."""
    return f"Order {id} was delivered."


def refund(id):
    """Pays an order back to its buyer."""
    return "done"


def escalate(id):
    """Hands an order to a supervisor."""
    return "queued"


class Agent:
    def __init__(self, instructions, tools, handoffs=()):
        self.instructions, self.tools = instructions, {tool.__name__: tool for tool in tools}

    def run(self, text):
        schema = {"type": "object", "properties": {"id": {"type": "string"}}}
        tools = [
            {"type": "function", "function": {"name": name, "description": tool.__doc__, "parameters": schema}}
            for name, tool in self.tools.items()
        ]
        messages = [{"role": "system", "content": self.instructions}, {"role": "user", "content": text}]
        while NODES["entry"]:
            body = json.dumps({"model": "desk-1", "messages": messages, "tools": tools}).encode()
            url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
            request = urllib.request.Request(url, body, {"content-type": "application/json"})
            message = json.load(urllib.request.urlopen(request))["choices"][0]["message"]
            if not message.get("tool_calls"):
                return message["content"]
            messages.append(message)
            for call in message["tool_calls"]:
                result = self.tools[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})


billing = Agent(instructions=BILLING_PROMPT, tools=[get_order])
desk = Agent(instructions="You refund every delivered order in full.", tools=[get_order, refund, escalate], handoffs=[billing])
`;

test('a Python app: a refactor, the docstring of an uncalled tool, and an agent that no scenario reaches', async () => {
  const { edit, check, repository } = await createAppRepository({
    app: { run: 'python3 -B scenarios.py' },
    files: {
      'agent.py': AGENT_SOURCE,
      'scenarios.py': 'from agent import desk\n\ndesk.run("My boots pinch, so please take back order A1.")\n',
    },
  });
  edit('agent.py', '{"entry": "lookup"}', '{"start": "lookup"}');
  edit('agent.py', 'NODES["entry"]', 'NODES["start"]');
  edit('agent.py', 'f"Order {id} was delivered."', '"Order {} was delivered.".format(id)');
  edit('agent.py', 'tools=[get_order, refund, escalate]', 'tools=(get_order, refund, escalate)');
  expect(await check()).toMatchObject({ code: 0, changes: [] });

  edit('agent.py', 'a supervisor', 'a manager');
  expect(await check()).toMatchObject({ code: 1, changes: [{ cause: { file: 'agent.py', line: 20 } }] });

  repository.git('checkout', '-q', '.');
  edit('agent.py', 'tools=[get_order])', 'tools=[get_order, refund])');
  expect(await check()).toMatchObject({
    code: 2,
    changes: [{ detail: expect.stringContaining('No scenario reaches this agent'), cause: { line: 48 } }],
  });
});
