"""A library assistant: a graph that alternates between the model and its tools."""

from datetime import UTC, datetime
from uuid import uuid4

from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

COPIES = {"Middlemarch": 2, "Dune": 0}


class State(MessagesState):
    branch: str


def format_stock(title: str) -> str:
    return f"{title}: {COPIES.get(title, 0)} copies on the shelf"


@tool
def find_book(title: str) -> str:
    """Look up how many copies of a book are available."""
    return format_stock(title)


@tool
def reserve_book(title: str) -> dict:
    """Reserve a book for the member."""
    return {"reservation_id": str(uuid4()), "title": title, "pickup_days": 7}


TOOLS = [find_book, reserve_book]
model = ChatOpenAI(model="gpt-4.1", temperature=0).bind_tools(TOOLS)


def build_prompt(state: State) -> str:
    return (
        "You are a library assistant. Check the stock before you reserve a book.\n"
        f"Branch: {state['branch']}\n"
        f"Time: {datetime.now(UTC).isoformat()}"
    )


async def call_model(state: State) -> dict:
    return {"messages": [await model.ainvoke([("system", build_prompt(state)), *state["messages"]])]}


builder = StateGraph(State)
builder.add_node("model", call_model)
builder.add_node("tools", ToolNode(TOOLS))
builder.add_edge(START, "model")
builder.add_conditional_edges("model", tools_condition)
builder.add_edge("tools", "model")
graph = builder.compile()
