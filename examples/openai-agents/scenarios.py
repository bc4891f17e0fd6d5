"""Runs the desk on each scenario, concurrently and with streaming."""

import asyncio

from agents import InputGuardrailTripwireTriggered, Runner, set_tracing_disabled

from desk import Customer, triage_agent

SCENARIOS = [
    ("basic", "What did rental R-1001 cost?"),
    ("premium", "The chain snapped on rental R-1002. I want my money back."),
    ("basic", "Write a poem about the sea."),
]


async def run_scenario(plan: str, message: str) -> None:
    result = Runner.run_streamed(triage_agent, message, context=Customer(plan))
    try:
        async for _ in result.stream_events():
            pass
        print(result.final_output)
    except InputGuardrailTripwireTriggered:
        print("Off topic.")


async def main() -> None:
    await asyncio.gather(*(run_scenario(*scenario) for scenario in SCENARIOS))


set_tracing_disabled(True)
asyncio.run(main())
