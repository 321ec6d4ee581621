"""The messages of a chat, and the order that they must be in."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, TypeAlias, get_args

from agentic.contracts import Document, Image, Media
from agentic.contracts.showing import sendable_text
from agentic.errors import DecodeError

Role: TypeAlias = Literal["user", "assistant", "tool", "note", "summary"]

_ROLES = get_args(Role)
_ATTACH = ": make each with `from_file`, `from_bytes` or `from_url`"


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A model's request to run a tool."""

    id: str
    name: str
    arguments: str
    """JSON text as the model wrote it, which may be broken."""


@dataclass(frozen=True, slots=True)
class Message:
    """One message of a `Chat`, such as `Message("user", "Hello")`."""

    role: Role
    """Who wrote it. A `note` is the library's to the model, such as why an answer was rejected."""
    text: str = ""
    _: KW_ONLY
    media: tuple[Media, ...] = ()
    """What a user attached, or a tool gave."""
    calls: tuple[ToolCall, ...] = ()
    """The tools that an assistant called."""
    call_id: str = ""
    """The call that a tool's message answers."""
    failed: bool = False
    """Whether this is an answer that was rejected, or says why a call has no result."""
    structured: bool = False
    """Whether this is an accepted answer of another type than `str`, whose text is its JSON."""

    def __post_init__(self) -> None:
        role: Any = self.role  # It may come from a database, unseen by any checker.
        if role not in _ROLES:
            hint = ": give it to `converse` as the instruction" if role == "system" else ""
            raise DecodeError(f"a role is one of {', '.join(_ROLES)}, and not {role!r:.40}{hint}")
        object.__setattr__(self, "text", _plain(self.text, "a message's text"))
        if self.media != ():
            self._hold("media", (Image, Document), ("user", "tool"))
        if self.calls != ():
            self._hold("calls", (ToolCall,), ("assistant",))
            object.__setattr__(self, "calls", tuple(map(_plain_call, self.calls)))
        if self.call_id != "":
            object.__setattr__(self, "call_id", _plain(self.call_id, "a call's id"))
        if bool(self.call_id) != (role == "tool"):
            raise DecodeError(
                "a tool's message has the `call_id` that it answers, and no other has"
            )
        if role not in ("assistant", "tool") and not (self.media or self.text.strip()):
            raise DecodeError(f"a {role}'s message can't be empty")

    def _hold(self, field: str, kinds: tuple[type, ...], roles: tuple[Role, ...]) -> None:
        given: Any = getattr(self, field)
        items: tuple[object, ...] = (given,) if isinstance(given, kinds) else tuple(given)
        if items and self.role not in roles:
            raise DecodeError(f"only a message of the {' or '.join(roles)} has `{field}`")
        for item in items:
            if not isinstance(item, kinds):
                wanted = " or ".join(kind.__name__ for kind in kinds)
                way = _ATTACH if field == "media" else ""
                raise DecodeError(f"`{field}` takes {wanted}, and not {type(item).__name__}{way}")
        object.__setattr__(self, field, items)

    def __shown__(self) -> Mapping[str, object]:
        calls = [{"tool": call.name, "arguments": call.arguments} for call in self.calls]
        parts = {"text": self.text, "media": self.media, "calls": calls, "failed": self.failed}
        return {"role": self.role} | {name: part for name, part in parts.items() if part}


def _plain(text: object, name: str) -> str:
    """`text` as it will be after a chat is stored and loaded."""
    if not isinstance(text, str):
        raise DecodeError(f"{name} must be a str, and not {type(text).__name__}")
    return sendable_text(str.__str__(text))  # A journal's text is of a subclass.


def _plain_call(call: ToolCall) -> ToolCall:
    return ToolCall(
        _plain(call.id, "a call's id"),
        _plain(call.name, "a call's name"),
        _plain(call.arguments, "a call's arguments, which are JSON,"),
    )


def check_order(messages: Sequence[Message]) -> None:
    """Refuse `messages` unless each call is followed by its one result, as every API requires."""
    unanswered: Counter[str] = Counter()
    caller = 0
    for number, message in enumerate(messages, 1):
        if message.role == "tool":
            if not unanswered[message.call_id]:
                raise DecodeError(
                    f"message {number} answers the call {message.call_id!r:.80}, which the "
                    "assistant's message before it didn't make, or which has been answered"
                )
            unanswered[message.call_id] -= 1
        elif unanswered.total():
            break
        elif message.calls:
            unanswered, caller = Counter(call.id for call in message.calls), number
    for call_id in +unanswered:
        raise DecodeError(
            f"the call {call_id!r:.80} in message {caller} has no result after it, and a call "
            "found in a chat never runs: add its result, or leave the call out"
        )
