"""Runs the graph on each scenario, concurrently."""

import asyncio

from library import graph

SCENARIOS = [
    ("Riverside", "Please reserve Middlemarch for me."),
    ("Old Town", "Is Dune available?"),
]

inputs = [{"branch": branch, "messages": [("user", message)]} for branch, message in SCENARIOS]
for state in asyncio.run(graph.abatch(inputs)):
    print(state["messages"][-1].text)
