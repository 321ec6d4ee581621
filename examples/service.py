"""A shop's chat assistant, as a FastAPI service. Open http://127.0.0.1:8000 after:

    uv run --extra local examples/service.py [FOLDER]

One agent finds orders, and hands over to another that cancels them once the customer approves.
It uses hosted models if their keys are set, and small local ones if not.
"""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import asynccontextmanager, closing
from pathlib import Path
from secrets import token_urlsafe
from typing import Annotated

import click
import uvicorn
from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request
from fastapi.responses import FileResponse
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pydantic import BaseModel, Field

from agentic import Chat, Runtime, draft, yes_no
from agentic.providers import Local
from assistant.chats import Chats, Stored
from assistant.database import add_orders


class Message(BaseModel):
    text: str = Field(min_length=1, max_length=2000, pattern=r"\S")


class Approvals(BaseModel):
    answers: dict[str, bool] = {}


router = APIRouter()


async def chats_of(request: Request) -> Chats:
    return request.app.state.chats


def customer_of(request: Request) -> int:
    return request.app.state.signed_in(request)


AllChats = Annotated[Chats, Depends(chats_of)]
Customer = Annotated[int, Depends(customer_of)]
Events = AsyncIterator[ServerSentEvent]


async def held(id: str, customer: Customer, chats: AllChats) -> AsyncIterator[Stored]:
    """The customer's chat, which no other request changes meanwhile."""
    async with chats.locks.setdefault(f"{customer}/{id}", asyncio.Lock()):
        yield await chats.load(id, customer)


Held = Annotated[Stored, Depends(held)]


# When a client hangs up, FastAPI closes dependencies at once, but may leave an endpoint's
# generator to the garbage collector. So these two enter the stream, and the run stops with them.
async def started(message: Message, chat: Held, chats: AllChats) -> AsyncIterator[Events]:
    if chat.pending is not None:
        raise HTTPException(409, "The last message has no answer yet.")
    chat.pending = message.text
    await chats.save(chat)
    async with chats.answering(chat, {}) as events:
        yield events


async def resumed(approvals: Approvals, chat: Held, chats: AllChats) -> AsyncIterator[Events]:
    async with chats.answering(chat, approvals.answers) as events:
        yield events


@router.get("/")
async def page() -> FileResponse:
    return FileResponse(Path(__file__).parent / "assistant" / "page.html")


@router.post("/chats")
async def new_chat(customer: Customer, chats: AllChats) -> str:
    id, statement = token_urlsafe(), "INSERT INTO chats (id, customer, history) VALUES (?, ?, ?)"
    await chats.database.first(statement, id, customer, Chat().to_json())
    return id


@router.get("/chats/{id}")
async def read_chat(chat: Held) -> dict[str, object]:
    return chat.view


@router.post("/chats/{id}/messages", response_class=EventSourceResponse)
async def send(events: Annotated[Events, Depends(started)]) -> Events:
    async for event in events:
        yield event


@router.post("/chats/{id}/resume", response_class=EventSourceResponse)
async def resume(events: Annotated[Events, Depends(resumed)]) -> Events:
    async for event in events:
        yield event


def create_app(runtime: Runtime, folder: Path, signed_in: Callable[[Request], int]) -> FastAPI:
    """The service. `signed_in` is your login: it gives a request's customer, or raises a 401."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncGenerator[None]:
        app.state.chats, app.state.signed_in = Chats(runtime, folder), signed_in
        with closing(app.state.chats.database):
            async with runtime:
                yield

    app = FastAPI(lifespan=lifespan)
    app.include_router(router)
    return app


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default="shop-data")
@click.option("--port", default=8000)
def main(folder: Path, port: int) -> None:
    """Serve one sample customer on this machine, and keep the chats in FOLDER."""
    folder.mkdir(parents=True, exist_ok=True)
    add_orders(folder, [(1, 1001, "a kettle", "shipped"), (1, 1002, "a lamp", "being packed")])
    hosted = Runtime.from_env()
    models = Runtime(
        system_one=hosted.system_one or Local(), system_two=hosted.system_two or Local()
    )
    print(f"Judgements by {models.system_one}\nAnswers by {models.system_two}", flush=True)
    if hosted.system_two is None:  # A first download would outlast a turn's time limit.
        models.run_sync(draft(bool, "Is it a greeting?").gate(0.5, yes_no("Is it true?")), "Hello")
    uvicorn.run(create_app(models, folder, lambda request: 1), host="127.0.0.1", port=port)


if __name__ == "__main__":
    main()
