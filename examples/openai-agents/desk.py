"""A bike rental desk: a guardrail, a triage agent, and a hand-off to a refunds agent."""

from dataclasses import dataclass
from datetime import date

from agents import Agent, GuardrailFunctionOutput, RunContextWrapper, Runner, function_tool, input_guardrail
from pydantic import BaseModel

MODEL = "gpt-5.2"
RENTALS = {
    "R-1001": {"bike": "city", "status": "returned", "price": 18},
    "R-1002": {"bike": "cargo", "status": "broke down", "price": 42},
}


@dataclass
class Customer:
    plan: str


def format_rental(rental: dict) -> str:
    return f"{rental['bike']} bike, {rental['status']}, {rental['price']} euros"


@function_tool
def get_rental(rental_id: str) -> str:
    """Look up a rental by its id."""
    return format_rental(RENTALS[rental_id])


@function_tool
def refund_rental(rental_id: str, amount: int) -> str:
    """Refund an amount in euros."""
    return f"Refunded {amount} euros for {rental_id}."


class TopicCheck(BaseModel):
    is_on_topic: bool


topic_agent = Agent(
    name="Topic check",
    model=MODEL,
    instructions="Decide whether the message is about renting a bike.",
    output_type=TopicCheck,
)


@input_guardrail(run_in_parallel=False)
async def check_topic(context: RunContextWrapper[Customer], agent: Agent, message) -> GuardrailFunctionOutput:
    result = await Runner.run(topic_agent, message)
    return GuardrailFunctionOutput(output_info=None, tripwire_triggered=not result.final_output.is_on_topic)


def build_refund_prompt(context: RunContextWrapper[Customer], agent: Agent) -> str:
    return (
        "You handle refunds for a bike rental shop. Refund the full price only if the bike broke down.\n"
        f"Today is {date.today()}. The customer is on the {context.context.plan} plan."
    )


refund_agent = Agent[Customer](
    name="Refunds",
    model=MODEL,
    handoff_description="Decides on refunds.",
    instructions=build_refund_prompt,
    tools=[get_rental, refund_rental],
)

triage_agent = Agent[Customer](
    name="Triage",
    model=MODEL,
    instructions="You answer questions about bike rentals. Hand off every request for money back.",
    tools=[get_rental],
    handoffs=[refund_agent],
    input_guardrails=[check_topic],
)
