"""The providers and flows that the tests in this folder share."""

from dataclasses import dataclass

from agentic import Options, Runtime, act, draft, judge, tool, yes_no
from agentic.providers import Anthropic, Jev, OpenAI, OpenAICompatible

KEY = "sk-test-0123456789abcdef"
LLMS = [Anthropic, OpenAI, OpenAICompatible]
ALL = [*LLMS, Jev]
VARIABLES = [
    name
    for kind in ALL
    for name in (*kind.service.key_variables, kind.service.base_url_variable)
    if name
]


@dataclass
class Book:
    title: str


@dataclass
class Lookup:
    order_id: int


class Urgency(Options):
    """How soon it must be handled."""

    LOW = "It can wait"
    HIGH = "Today"
    CRITICAL = "Now"


DUNE = {"title": "Dune Messiah, the second book"}
name_a_book = draft(Book, "Name a book").named("librarian")
is_it_good = judge(yes_no("Is it good?")).named("librarian")


def on(server, kind, **settings):
    """A provider of this kind on the loopback server, which retries without a real pause."""
    defaults = {"base_url": server.url, "api_key": KEY, "backoff": 0.001}
    return kind("some-model", **defaults | settings)


def runtime_of(model, **settings):
    one, two = (model if hasattr(model, method) else None for method in ("answer", "turn"))
    return Runtime(system_one=one, system_two=two, **settings)


async def run_on(model, flow=None, value="sand", **settings):
    """Run `flow`, or else the simplest step that the model can serve."""
    async with runtime_of(model, **settings) as runtime:
        return await runtime.run(simplest(model) if flow is None else flow, value)


def simplest(model):
    return name_a_book if hasattr(model, "turn") else is_it_good


def agent(ran, result=None):
    """A draft with the tool `find`, which notes in `ran` each order that it is called for."""

    async def find(lookup):
        ran.append(lookup.order_id)
        return f"order {lookup.order_id} is on the shelf" if result is None else result

    return draft(Book, "Find the book", tools=[tool("find", "Find an order", Lookup, act(find))])
