"""Chats, checks and examples that every checker accepts."""

from typing import assert_type

from agentic import (
    Agentic,
    Chat,
    Compact,
    Contract,
    Example,
    Image,
    Message,
    Runtime,
    Said,
    Value,
    act,
    arr,
    converse,
    draft,
    join,
    judge,
    workflow,
    yes_no,
)
from agentic.errors import TooManyTurns
from agentic.events import TextDelta

from .domain import Fossil, Joke, Pun, Review, punchline


def too_long(joke: Joke) -> str | None:
    return None


async def unknown(query: str) -> str | None:
    return None


def occurs(quote: str, passage: str) -> str | None:
    return None


def chat_of(said: Said[object]) -> Chat:
    return said.chat


funny = judge(yes_no("Is it funny?")).map(lambda answer: None if answer.yes > 0.5 else "Be funny")
assistant = converse(Joke | Review, "Help", compact=Compact(over=100_000))
assert_type(assistant, Agentic[Chat, Said[Joke | Review]])
assert_type(converse(str, "Help", check=act(unknown)), Agentic[Chat, Said[str]])
assert_type(draft(Pun, "Pun", check=arr(too_long)), Agentic[Contract, Pun])
assert_type(draft(Joke, "Joke", check=funny), Agentic[Contract, Joke])
assert_type(draft(str, "Query", examples=[Example(1, "select 1")]), Agentic[Contract, str])
assert_type(draft(list[Fossil], "Dig", examples=[]), Agentic[Contract, list[Fossil]])
own_summary = converse(str, "Help", compact=Compact(8000, by=draft(str, "Sum up", model="fast")))
handed_on = assistant >> arr(chat_of) >> converse(Joke, "Go on").map(lambda said: said.value)
assert_type(handed_on >> arr(punchline), Agentic[Chat, str])
titled = assistant.map(lambda said: said.chat) >> draft(str, "Give this chat a title")


@workflow
def cite(passage: Value[str]) -> Value[str]:
    @workflow
    def is_quoted(quote: Value[str]) -> Value[str | None]:
        return join(quote, passage).into(occurs)

    return passage >> draft(str, "Quote", check=is_quoted)


async def use(runtime: Runtime, joke: Joke, picture: Image) -> None:
    chat = Chat.from_messages([Message("user", "Hi"), {"role": "assistant", "content": "Hello"}])
    try:
        said = await runtime.run(assistant, chat.say(joke).say("Look", picture))
    except TooManyTurns as error:
        said = await runtime.run(assistant, error.chat)
    assert_type(Chat.from_json(said.chat.to_json()).transcript, tuple[Message, ...])
    async with runtime.stream(assistant, chat) as events:
        async for event in events:
            if isinstance(event, TextDelta):
                assert_type(event.text, str)
