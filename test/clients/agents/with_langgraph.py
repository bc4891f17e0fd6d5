import sys

import agent
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from typed_tools import TOOLS

model = ChatOpenAI(model=agent.MODEL, streaming=True).bind_tools(TOOLS)
graph = StateGraph(MessagesState)
graph.add_node("model", lambda state: {"messages": [model.invoke([("system", agent.PROMPT), *state["messages"]])]})
graph.add_node("tools", ToolNode(TOOLS))
graph.add_edge(START, "model")
graph.add_conditional_edges("model", tools_condition)
graph.add_edge("tools", "model")

for state in graph.compile().batch([{"messages": [("user", question)]} for question in sys.argv[1:]]):
    print(state["messages"][-1].content)
