"""A chat as what one step added to it, so that a journal doesn't grow with its square."""

import json

from agentic.chat import Chat
from agentic.chat.chat import chat_of, log_of
from agentic.chat.format import dump_chat, load_chat
from agentic.chat.log import Log


def dump_said(value: str, chat: Chat, given: Log) -> str:
    """The stored `value`, and what `chat` has beyond the log that the step was `given`."""
    log, count = log_of(chat), len(given.messages)
    goes_on = log.messages[:count] == given.messages and log.natives[:count] == given.natives
    start = count if goes_on else 0  # It doesn't after compaction.
    added = Log(log.messages[start:], log.natives[start:], log.extra_tokens)
    return json.dumps([value, goes_on, dump_chat(added)])


def load_said(text: str, given: Log) -> tuple[str, Chat]:
    """The stored value and the chat that `dump_said` gave `text` for."""
    value, goes_on, data = json.loads(text)
    added, before = load_chat(data), given if goes_on else Log()
    messages, natives = before.messages + added.messages, before.natives + added.natives
    return value, chat_of(Log(messages, natives, added.extra_tokens))
