"""A refund agent under the instrumentation that its first argument names. It exports to COLLECTOR_URL."""

import json
import os
import sys
from pathlib import Path

PROMPT = Path("prompt.md").read_text(encoding="utf-8")
TOOLS = json.loads(Path("tools.json").read_text(encoding="utf-8"))
SETTINGS = json.loads(Path("settings.json").read_text(encoding="utf-8"))
COLLECTOR_URL = os.environ["COLLECTOR_URL"]


def run_tool(name, arguments):
    values = json.loads(arguments)
    if name == "refund":
        return json.dumps({"order_id": values["order_id"], "refunded": values["amount"]})
    return json.dumps({"order_id": values["order_id"], "status": "delivered", "total": 25})


def answer_with_chat(client, question):
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": question}]
    while True:
        message = client.chat.completions.create(messages=messages, tools=TOOLS, **SETTINGS).choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message)
        for call in message.tool_calls:
            result = run_tool(call.function.name, call.function.arguments)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


def answer_with_responses(client, question):
    tools = [{"type": "function", **tool["function"]} for tool in TOOLS]
    items = [{"role": "user", "content": question}]
    while True:
        response = client.responses.create(instructions=PROMPT, input=items, tools=tools, **SETTINGS)
        calls = [item for item in response.output if item.type == "function_call"]
        if not calls:
            return response.output_text
        results = [
            {"type": "function_call_output", "call_id": call.call_id, "output": run_tool(call.name, call.arguments)}
            for call in calls
        ]
        items = [*items, *response.output, *results]


def start_langfuse():
    from langfuse import Langfuse, observe
    from langfuse.openai import OpenAI

    langfuse = Langfuse(public_key="pk-invented", secret_key="sk-invented", base_url=COLLECTOR_URL)
    return OpenAI(), observe(capture_input=False), langfuse.flush


def start_langsmith():
    os.environ.update(LANGSMITH_TRACING="true", LANGSMITH_ENDPOINT=COLLECTOR_URL, LANGSMITH_API_KEY="invented")
    from langsmith import Client, traceable
    from langsmith.wrappers import wrap_openai
    from openai import OpenAI

    langsmith = Client()
    return wrap_openai(OpenAI()), traceable(client=langsmith), langsmith.flush


def start_openinference():
    from openai import OpenAI
    from openinference.instrumentation.openai import OpenAIInstrumentor
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{COLLECTOR_URL}/v1/traces")))
    OpenAIInstrumentor().instrument(tracer_provider=provider)
    return OpenAI(), provider.get_tracer("refunds").start_as_current_span("run"), provider.force_flush


instrumentation, api, *questions = sys.argv[1:]
STARTERS = {"langfuse": start_langfuse, "langsmith": start_langsmith, "openinference": start_openinference}
client, trace_run, flush = STARTERS[instrumentation]()


@trace_run
def answer(question):
    return answer_with_chat(client, question) if api == "chat" else answer_with_responses(client, question)


for question in questions:
    print(answer(question))
flush()
