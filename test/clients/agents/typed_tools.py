import agent


def get_order(order_id: str) -> dict:
    """Look up an order."""
    return agent.get_order(order_id)


def refund(order_id: str, amount: float) -> dict:
    """Refund an order."""
    return agent.refund(order_id, amount)


TOOLS = [get_order, refund]
