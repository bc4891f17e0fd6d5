"""Runs the example agent under OpenInference, and writes its spans to spans.json as OTLP. Nothing is sent anywhere."""

import sys
from pathlib import Path

import agent
from google.protobuf.json_format import MessageToJson
from openai import OpenAI
from openinference.instrumentation.openai import OpenAIInstrumentor
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

exporter = InMemorySpanExporter()
provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(exporter))
OpenAIInstrumentor().instrument(tracer_provider=provider)

for question in sys.argv[1:]:
    with provider.get_tracer("refunds").start_as_current_span("run"):
        print(agent.answer(OpenAI(), question))

Path("spans.json").write_text(MessageToJson(encode_spans(exporter.get_finished_spans())))
