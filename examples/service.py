"""A FastAPI service that answers customers' questions about their orders.

    python examples/service.py
    curl -N localhost:8000/customers/1/questions/stream --json '{"text": "Where is order 1001?"}'

It needs `pip install fastapi uvicorn` and a provider's key. A real service would take the
customer from a login, and not from the path.
"""

import logging
import sqlite3
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Annotated

import uvicorn
from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi import Path as InPath
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pydantic import BaseModel, Field

from agentic import AgenticError, Key, Limits, Runtime, act, draft, tool
from agentic.events import Done, Event, PartialOutput, PartialVoided, ToolCalled

Id = Annotated[int, Field(ge=1, le=999_999_999)]


class Question(BaseModel):
    """What a customer asks."""

    text: str = Field(min_length=1, max_length=2000)


class Answer(BaseModel):
    """A reply to the customer."""

    text: str = Field(description="Two sentences at most, saying only what the order shows")


@dataclass
class Order:
    """One of the customer's orders."""

    number: int
    item: str
    status: str


@dataclass
class Orders:
    """One customer's orders. Whatever the model asks for, it can't reach another's."""

    connection: sqlite3.Connection
    customer: int
    lock: Lock = field(default_factory=Lock)

    def find(self, number: int) -> Order | None:
        query = "SELECT number, item, status FROM orders WHERE customer = ? AND number = ?"
        with self.lock:  # The calls of one turn run side by side, each in a thread.
            row = self.connection.execute(query, (self.customer, number)).fetchone()
        return Order(*row) if row else None


ORDERS = Key(Orders)

find_order = tool("find_order", "Find an order by its number", Id, act(Orders.find, using=ORDERS))
support = draft(Answer, "Answer the customer's question", tools=[find_order]).named("support")

SORRY = "No answer could be given. Try again shortly."
logger = logging.getLogger("service")


def for_request(request: Request, customer: Annotated[Id, InPath()]) -> Iterator[Runtime]:
    """The shared runtime, with a connection that lasts as long as this request."""
    shared: Runtime = request.app.state.runtime
    database: Path = request.app.state.database
    with closing(sqlite3.connect(database, check_same_thread=False)) as connection:
        yield shared.provide(ORDERS, Orders(connection, customer))


RequestRuntime = Annotated[Runtime, Depends(for_request)]
Events = AsyncIterator[Event | Done[Answer]]


async def ask(question: Question, runtime: RequestRuntime) -> Answer:
    """Answer a question."""
    try:
        return await runtime.run(support, question)
    except AgenticError:
        logger.exception("no answer")
        raise HTTPException(503, SORRY) from None


async def started(question: Question, runtime: RequestRuntime) -> AsyncIterator[Events]:
    """The run's events. When a client hangs up, FastAPI drops the endpoint's generator without
    closing it, but it does close a dependency: so the run stops before its connection closes."""
    async with runtime.stream(support, question) as events:
        yield events


async def ask_live(events: Annotated[Events, Depends(started)]) -> AsyncIterator[ServerSentEvent]:
    """Answer a question while the model writes. The last event is `answer` or `error`."""
    try:
        async for event in events:
            match event:
                case ToolCalled() if not event.at.site.in_tool:
                    yield ServerSentEvent(event="tool", data=event.call.name)
                case PartialOutput(is_answer=True):
                    yield ServerSentEvent(event="partial", data={"answer": event.value})
                case PartialVoided(is_answer=True):
                    yield ServerSentEvent(event="partial", data={"answer": None})
                case Done():
                    yield ServerSentEvent(event="answer", data=event.value)
                case _:
                    pass
    except AgenticError:
        logger.exception("no answer")
        yield ServerSentEvent(event="error", data=SORRY)


def create_app(runtime: Runtime, database: Path) -> FastAPI:
    """The service. Every request shares `runtime`, and so its connections to the provider."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncGenerator[None]:
        app.state.runtime = runtime.replace(limits=Limits(calls=6, seconds=120))
        app.state.database = database
        async with runtime:
            yield

    app = FastAPI(lifespan=lifespan)
    app.post("/customers/{customer}/questions")(ask)
    app.post("/customers/{customer}/questions/stream", response_class=EventSourceResponse)(ask_live)
    return app


def create_database(path: Path, orders: list[tuple[int, int, str, str]]) -> Path:
    """A new database of orders, each as its customer, number, item and status."""
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(
            "CREATE TABLE orders (customer, number, item, status, PRIMARY KEY (customer, number))"
        )
        connection.executemany("INSERT INTO orders VALUES (?, ?, ?, ?)", orders)
    return path


if __name__ == "__main__":
    models = Runtime.from_env()
    if models.system_two is None:
        raise SystemExit("Set ANTHROPIC_API_KEY or OPENAI_API_KEY, in the environment or in .env")
    with TemporaryDirectory() as folder:
        sample = [(1, 1001, "kettle", "sent on Monday"), (2, 1002, "desk lamp", "being packed")]
        app = create_app(models, create_database(Path(folder, "shop.db"), sample))
        uvicorn.run(app, host="127.0.0.1", port=8000)
