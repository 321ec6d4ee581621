"""What a scripted model can say in one turn."""

from dataclasses import dataclass
from typing import TypeAlias

from agentic.chat import ToolCall
from agentic.contracts import Contract, Shape
from agentic.errors import ContractError, DecodeError, ScriptError
from agentic.runtime.messages import Conversation, Turn
from agentic.usage import NO_USAGE, Usage


@dataclass(frozen=True, slots=True)
class Raw:
    """Text that a scripted model sends as it is. Make one with `raw`."""

    text: str


class ScriptedTurn:
    """What `respond` and `call_tool` give, so that mypy finds a type for a list of both."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class OutputReply(ScriptedTurn):
    """A turn that gives the draft's output. Make one with `respond`."""

    value: object
    usage: Usage


@dataclass(frozen=True, slots=True)
class ToolCallsReply(ScriptedTurn):
    """A turn that calls tools. Make one with `call_tool`, and join several with `+`."""

    calls: tuple[tuple[str, object], ...]
    usage: Usage
    saying: str = ""

    def __add__(self, other: "ToolCallsReply") -> "ToolCallsReply":
        return ToolCallsReply(
            self.calls + other.calls, self.usage + other.usage, self.saying + other.saying
        )


Reply: TypeAlias = ScriptedTurn | Exception
"""One turn of a script. An exception is raised, as a provider's failure would be."""


def respond(value: Contract, *, usage: Usage = NO_USAGE) -> ScriptedTurn:
    """Answer the draft with `value`. `usage` is what the turn claims to have cost."""
    return OutputReply(value, usage)


def call_tool(
    name: str, value: Contract, *, saying: str = "", usage: Usage = NO_USAGE
) -> ToolCallsReply:
    """Call a tool with `value`, after `saying` something. For several, write `call_tool(…) + …`."""
    return ToolCallsReply(((name, value),), usage, saying)


def raw(text: str) -> Raw:
    """In place of a value, the model's very text, which may be broken: `respond(raw('{"a'))`."""
    return Raw(text)


def turn_of(reply: object, conversation: Conversation) -> Turn:
    """The turn in which a model gives `reply`."""
    brief = conversation.brief
    if isinstance(reply, OutputReply):
        return Turn(_written(reply.value, brief.output), usage=reply.usage)
    if isinstance(reply, ToolCallsReply):
        takes = {tool.name: tool.takes for tool in brief.tools}
        number = len(conversation.history)
        calls = [
            ToolCall(f"call_{number}_{index}", name, _written(value, takes.get(name)))
            for index, (name, value) in enumerate(reply.calls)
        ]
        return Turn(calls=tuple(calls), usage=reply.usage, preamble=reply.saying)
    if isinstance(reply, Exception):
        raise reply
    raise not_a_reply(reply)


def not_a_reply(given: object) -> ScriptError:
    """The error for something in a script that a model can't say."""
    return ScriptError(
        "a reply is `respond(value)`, `call_tool(name, value)` or an exception, "
        f"but the script has {given!r:.200}"
    )


def _written(value: object, shape: Shape[object] | None) -> str:
    if isinstance(value, Raw):
        return value.text
    if shape is None:  # A tool that the draft doesn't offer: the core turns it down unread.
        return "{}"
    try:
        return shape.write(value)
    except (ContractError, DecodeError) as error:
        raise ScriptError(
            f"the step wants {shape.name}, but the script has {value!r:.200} ({error}). "
            "To send what doesn't fit, write `raw(text)`"
        ) from None
