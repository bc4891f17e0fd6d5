import asyncio
import sys

import agent
from agents import Agent, Runner, function_tool, set_tracing_disabled
from typed_tools import TOOLS

set_tracing_disabled(True)
refunds = Agent(name="refunds", instructions=agent.PROMPT, model=agent.MODEL, tools=[function_tool(t) for t in TOOLS])


async def answer(question):
    result = Runner.run_streamed(refunds, question, auto_previous_response_id=True)
    async for _ in result.stream_events():
        pass
    return result.final_output


async def main():
    print(*await asyncio.gather(*map(answer, sys.argv[1:])), sep="\n")


asyncio.run(main())
