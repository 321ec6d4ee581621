"""A function as a tool, over each provider's wire."""

from agentic import Runtime, draft, tool
from tests.runtime.providers.common import on
from tests.runtime.providers.script import Call, Say


def opening_hours() -> str:
    return 'From "nine"\nto five'


def shelf(title: str, floor: int = 2) -> str:
    """Find a book."""
    return {"Dune": f"On floor {floor}"}[title]


async def test_text_defaults_and_failures_reach_the_model(server, llm):
    known, unknown = ({"title": title, "floor": None} for title in ("Dune", "Emma"))
    server.script += [
        Call("opening_hours", {}, "shelf", known, "shelf", unknown),
        Say({"value": 1}),
    ]
    flow = draft(int, "Help", tools=[tool(opening_hours), tool(shelf, errors=KeyError)])
    assert await Runtime(system_two=on(server, llm)).run(flow, None) == 1
    hours, found, failed = server.requests[-1].results
    assert (hours, found) == ('From "nine"\nto five', "On floor 2")
    assert failed.removeprefix("Error: ") == "KeyError: 'Emma'"
