"""Two agents, their tools, and the hand-off between them."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from agentic import (
    Agentic,
    Chat,
    Compact,
    Key,
    Said,
    Tool,
    choose,
    converse,
    identity,
    tool,
    yes_no,
)

from .database import Database

Number = Annotated[int, Field(ge=1, le=999_999_999, description="The order's number")]
Desk = Literal["orders", "cancellations"]


@dataclass
class Orders:
    """One customer's orders. Whatever a model asks for, it can't reach another's."""

    database: Database
    customer: int


async def find_order(orders: Orders, number: Number) -> str:
    """Find out what is in an order, and where it is."""
    query = "SELECT item, status FROM orders WHERE customer = ? AND number = ?"
    row = await orders.database.first(query, orders.customer, number)
    return f"Order {number} ({row[0]}) is {row[1]}." if row else f"There is no order {number}."


async def cancel_order(orders: Orders, number: Number) -> str:
    """Cancel an order. One that has been shipped stays as it is."""
    change = "UPDATE orders SET status = 'cancelled' WHERE customer = ? AND number = ?"
    await orders.database.first(f"{change} AND status = 'being packed'", orders.customer, number)
    return await find_order(orders, number)


@dataclass
class Turn:
    """A customer's message."""

    text: str
    customer: Annotated[int, Field(exclude=True)]
    desk: Annotated[Desk, Field(exclude=True)]
    chat: Annotated[Chat, Field(exclude=True)]


Reply = tuple[Desk, Said[str]]


def agent(desk: Desk, instruction: str, *tools: Tool) -> Agentic[Turn, Reply]:
    talk = converse(str, instruction, tools=tools, compact=Compact(over=20_000))
    chat = identity(Turn).map(lambda turn: turn.chat.say(turn.text))
    return (chat >> talk).map(lambda said: (desk, said)).named(desk)


ORDERS = Key(Orders)
find = tool(find_order, using=ORDERS)
cancel = tool(cancel_order, using=ORDERS, approve="Cancel this order?")

orders = agent("orders", "You help a shop's customers with their orders. Be brief.", find)
cancellations = agent("cancellations", "You cancel a shop's orders. Be brief.", find, cancel)

wants_to_cancel = yes_no(
    "Does the customer want to cancel an order?",
    yes="The customer wants to cancel something.",
    no="The customer asks a question or says hello.",
)
front_desk = identity(Turn).gate(0.8, wants_to_cancel) >> choose(orders, cancellations)
handed_over = identity(Turn).branch(lambda turn: turn.desk == "cancellations")
assistant = handed_over >> choose(front_desk, cancellations)
