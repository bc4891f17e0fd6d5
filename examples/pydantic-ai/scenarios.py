"""Runs the reviewer on each scenario."""

from expenses import Employee, agent

SCENARIOS = [
    ("sales", "Dinner with a client came to 35 euros."),
    ("support", "One hotel night cost 210 euros."),
]

for team, claim in SCENARIOS:
    print(agent.run_sync(claim, deps=Employee(team)).output)
