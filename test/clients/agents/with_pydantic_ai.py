import asyncio
import sys

import agent
from pydantic_ai import Agent
from typed_tools import TOOLS


async def answer(question, api, is_streamed):
    refunds = Agent(f"{api}:{agent.MODEL}", instructions=agent.PROMPT, tools=TOOLS)
    if not is_streamed:
        return (await refunds.run(question)).output
    async with refunds.run_stream(question) as result:
        return await result.get_output()


async def main():
    modes = [("openai-chat", False), ("openai-responses", True), ("openai-chat", True)]
    print(*await asyncio.gather(*(answer(question, *mode) for question, mode in zip(sys.argv[1:], modes))), sep="\n")


asyncio.run(main())
