import asyncio
import sys

import agent
from agents import Agent, Runner, function_tool, set_tracing_disabled
from typed_tools import TOOLS

set_tracing_disabled(True)
refunds = Agent(name="refunds", instructions=agent.PROMPT, model=agent.MODEL, tools=[function_tool(t) for t in TOOLS])


async def main():
    for result in await asyncio.gather(*(Runner.run(refunds, question) for question in sys.argv[1:])):
        print(result.final_output)


asyncio.run(main())
