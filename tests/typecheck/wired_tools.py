"""Tools that every checker accepts."""

from functools import partial
from typing import assert_type

from agentic import Tool, act, draft, tool

from .domain import DB, Db, Joke, Mailer, search


def today() -> str:
    return ""


async def rate(joke: Joke, /, harsh: bool = False, *, out_of: int = 10) -> list[int]:
    return [out_of]


def stored(db: Db, topic: str, limit: int = 3) -> list[Joke]:
    return []


async def count(db: Db) -> int:
    return 0


def mail(mailer: Mailer, to: str) -> None:
    return None


class Archive:
    def find(self, topic: str) -> Joke | None:
        return None

    async def __call__(self, topic: str) -> str:
        return topic


assert_type(tool(today), Tool)
assert_type(tool(stored, using=DB), Tool)
assert_type(tool("search", "", str, act(search), errors=OSError, approve="Search?"), Tool)
assert_type(tool(name="search", description="", takes=str, flow=act(search)), Tool)
comedian = draft(
    Joke,
    "",
    tools=[
        tool(rate, errors=(KeyError, OSError)),
        tool(count, using=DB, errors=KeyError, approve="Count them?"),
        tool(partial(mail, Mailer()), approve="Send it?"),
        tool(Archive().find),
        tool(Archive()),
        tool(Archive().find, name="find_old", description="Find an old joke."),
        tool(count, using=DB, name="total"),
    ],
)
