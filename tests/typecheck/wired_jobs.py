"""Jobs keep the types of their inputs and results."""

from collections.abc import AsyncIterator
from typing import assert_type

from agentic import Left, Right, Row, Runtime, act

from .domain import Joke


async def _tell(topic: str) -> Joke:
    return Joke(topic, "")


telling = act(_tell)


async def rows_are_typed(runtime: Runtime, topics: AsyncIterator[str]) -> None:
    async with runtime.map(telling, ["cats"], ordered=False) as rows:
        async for row in rows:
            assert_type(row, Row[str, Joke])
    async with runtime.map(telling, topics) as rows:
        async for row in rows:
            assert_type(row.input, str)
            assert_type(row.result, Left[Exception] | Right[Joke])
