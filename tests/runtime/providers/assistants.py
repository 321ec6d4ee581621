"""The steps that the tests of chats share."""

from agentic import act, converse, tool
from tests.runtime.providers.common import Book, Lookup


async def look_up(lookup):
    return f"order {lookup.order_id} is on the shelf"


find = tool("find", "Find an order", Lookup, act(look_up))
clerk = converse(str, "Help the customer", tools=[find])
poet = converse(str, "Answer in verse")
librarian = converse(Book, "Name a book", tools=[find])


def sent(request):
    return request.body.get("messages") or request.body["input"]
