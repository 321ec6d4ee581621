"""Keeping chats, and running their turns."""

import asyncio
import json
import logging
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakValueDictionary

from fastapi import HTTPException
from fastapi.sse import ServerSentEvent

from agentic import Chat, Limits, Runtime
from agentic.durable import Durable, Finished, Waiting
from agentic.errors import DurableError
from agentic.events import Done, Event, PartialVoided, StepStarted, TextDelta, ToolCalled

from .agents import ORDERS, Desk, Orders, Reply, Turn, assistant
from .database import Database

SORRY = "Sorry, that went wrong. Please check your order before you try again."
logger = logging.getLogger("service")


@dataclass
class Stored:
    """A row of `chats`."""

    id: str
    customer: int
    desk: Desk
    history: str
    shown: list[dict[str, str]]
    pending: str | None

    @property
    def view(self) -> dict[str, object]:
        return {"desk": self.desk, "messages": self.shown, "pending": self.pending}


class Chats:
    """The stored chats. Each turn is a durable run, so an approval can outlast the process."""

    def __init__(self, runtime: Runtime, folder: Path) -> None:
        self.database = database = Database(folder / "shop.db")
        limited = runtime.replace(limits=Limits(turns=6, calls=12, seconds=180))
        self.turns = Durable(
            assistant,
            takes=Turn,
            runtime=lambda turn: limited.provide(ORDERS, Orders(database, turn.customer)),
            path=folder / "turns.db",
        )
        self.locks = WeakValueDictionary[str, asyncio.Lock]()

    async def load(self, id: str, customer: int) -> Stored:
        query = "SELECT desk, history, shown, pending FROM chats WHERE id = ? AND customer = ?"
        if row := await self.database.first(query, id, customer):
            return Stored(id, customer, row[0], row[1], json.loads(row[2]), row[3])
        raise HTTPException(404, "There is no such chat.")

    async def save(self, chat: Stored) -> None:
        change = "UPDATE chats SET desk = ?, history = ?, shown = ?, pending = ? WHERE id = ?"
        values = chat.desk, chat.history, json.dumps(chat.shown), chat.pending, chat.id
        await self.database.first(change, *values)

    @asynccontextmanager
    async def answering(
        self, chat: Stored, answers: dict[str, bool]
    ) -> AsyncGenerator[AsyncIterator[ServerSentEvent]]:
        """Start the pending turn or go on with it, until it ends or needs an approval."""
        if chat.pending is None:
            raise HTTPException(409, "This chat has nothing to go on with.")
        run = f"{chat.id}/{len(chat.shown)}"
        turn = Turn(chat.pending, chat.customer, chat.desk, Chat.from_json(chat.history))
        if answers and not answers.keys() <= {wait.id for wait in await self.turns.waits(run)}:
            raise HTTPException(409, "That has been answered already.")
        async with self.turns.stream(run, turn, answers=answers or None) as events:
            yield self.for_the_page(chat, events)
        if (await self.load(chat.id, chat.customer)).pending is None:
            with suppress(DurableError):  # It may have failed before it was stored.
                await self.turns.forget(run)

    async def for_the_page(
        self, chat: Stored, events: AsyncIterator[Event | Done[Finished[Reply] | Waiting]]
    ) -> AsyncIterator[ServerSentEvent]:
        """The last event is `approvals`, or else `chat` once the turn is stored."""
        answer = SORRY
        try:
            async for event in events:
                match event:
                    case StepStarted() if event.at.site.title == "cancellations":
                        yield ServerSentEvent(event="desk", data="cancellations")
                    case ToolCalled() if not event.at.site.in_tool:
                        yield ServerSentEvent(event="tool", data=event.call.name)
                    case TextDelta(text=text):
                        yield ServerSentEvent(event="text", data=text)
                    case PartialVoided():
                        yield ServerSentEvent(event="erase", data=True)
                    case Done(Waiting(waits)):
                        asked = [{"id": w.id, "question": w.question, "of": w.input} for w in waits]
                        yield ServerSentEvent(event="approvals", data=asked)
                        return
                    case Done(Finished((desk, said))):
                        chat.desk, chat.history, answer = desk, said.chat.to_json(), said.value
                    case _:
                        pass
        except Exception:  # The turn ends all the same, or the chat could never go on.
            logger.exception("no answer")
        chat.shown += {"by": "you", "text": chat.pending or ""}, {"by": chat.desk, "text": answer}
        chat.pending = None
        await self.save(chat)
        yield ServerSentEvent(event="chat", data=chat.view)
