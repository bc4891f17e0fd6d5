"""An expense reviewer with dependencies, a tool and a structured result."""

from dataclasses import dataclass

from pydantic import BaseModel, Field
from pydantic_ai import Agent, RunContext

LIMITS = {"meals": 40, "hotel": 150}


@dataclass
class Employee:
    team: str


class Review(BaseModel):
    """The decision on one claim."""

    is_approved: bool
    amount: int = Field(description="The amount to pay, in euros")


agent = Agent(
    "anthropic:claude-sonnet-5-5",
    deps_type=Employee,
    output_type=Review,
    instructions="You review expense claims. Look up the limit first, and never pay more than it.",
    model_settings={"max_tokens": 1024},
)


@agent.instructions
def describe_employee(context: RunContext[Employee]) -> str:
    return f"The employee works in {context.deps.team}."


@agent.tool_plain
def get_limit(category: str) -> str:
    """Look up the daily limit of a category.

    Args:
        category: Either meals or hotel.
    """
    return f"{LIMITS[category]} euros a day"
