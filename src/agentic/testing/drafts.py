"""A System Two that follows a script."""

import inspect
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any, TypeAlias, cast, overload

from agentic.contracts import type_name
from agentic.errors import ScriptError
from agentic.runtime.messages import Conversation, Listener, ModelId, Turn
from agentic.runtime.provider import Need, Provider, SystemTwo, is_test_double
from agentic.testing.replies import Reply, ScriptedTurn, not_a_reply, turn_of

Replier: TypeAlias = Callable[[Conversation], Reply | Awaitable[Reply]]
Replies: TypeAlias = Iterable[Reply] | Replier

SCRIPTED = ModelId("scripted")

_ANY_STEP = object()
_DELTA = 8


class Scripted(Provider):
    """A model for drafts that says what it is told to. Make one with `scripted`."""

    def __init__(self, scripts: Mapping[object, Replies], otherwise: SystemTwo | None) -> None:
        self.requests: list[Conversation] = []
        """Every request so far, in the order in which they came."""
        self._scripts = {key: _loaded(replies) for key, replies in scripts.items()}
        self._otherwise = otherwise
        self.is_test_double: bool = otherwise is None or is_test_double(otherwise)
        self._for_all = self._scripts.get(_ANY_STEP)

    def identify(self, need: Need) -> ModelId:
        """The same for every script, as recordings and ledgers name it."""
        return SCRIPTED

    async def turn(self, conversation: Conversation, /) -> Turn:
        """Give the script's next reply for this step."""
        self.requests.append(conversation)
        script = self._script_for(conversation) if self._for_all is None else self._for_all
        if not script and self._otherwise:
            return await self._otherwise.turn(conversation)
        reply: object
        if script is None:
            raise ScriptError(self._no_key(conversation))
        if callable(script):
            reply = script(conversation)
            if not isinstance(reply, ScriptedTurn) and inspect.isawaitable(reply):
                reply = await reply
        elif script:
            reply = script.popleft()
        else:
            raise ScriptError(_ran_out(conversation))
        turn = turn_of(reply, conversation)
        if conversation.listener:
            await stream(turn.text or turn.preamble, conversation.listener)
        return turn

    def assert_all_used(self) -> None:
        """Fail if a reply of the script was never asked for."""
        unused = [
            f"{len(script)}{'' if key is _ANY_STEP else f' for {_shown(key)}'}, "
            f"starting with {script[0]!r:.200}"
            for key, script in self._scripts.items()
            if script and not callable(script)
        ]
        if unused:
            raise ScriptError(f"the script has unused replies: {'; '.join(unused)}")

    def _script_for(self, conversation: Conversation) -> deque[Reply] | Replier | None:
        for key in (*reversed(conversation.names), conversation.brief.output.form):
            for known, script in self._scripts.items():  # A type need not be hashable.
                if known == key:
                    return script
        return None

    def _no_key(self, conversation: Conversation) -> str:
        fitting = ", ".join(map(_shown, (*conversation.names, conversation.brief.output.form)))
        keys = ", ".join(map(_shown, self._scripts)) or "none"
        return f"the script has no key for this step ({fitting}); its keys are {keys}"

    def __repr__(self) -> str:
        return "scripted(…)"


# Given one union of both, mypy can't tell which of them a dict literal is meant to fit.
@overload
def scripted(script: Mapping[Any, Replies], *, otherwise: SystemTwo | None = None) -> Scripted: ...
@overload
def scripted(script: Replies, *, otherwise: SystemTwo | None = None) -> Scripted: ...
def scripted(
    script: Replies | Mapping[Any, Replies], *, otherwise: SystemTwo | None = None
) -> Scripted:
    """A model for drafts, whose replies are a list, a function, or a dict of those.

    A call that the script has no reply for goes to `otherwise`, or else is a `ScriptError`.

    ```python
    scripted([call_tool("search", "T. rex"), respond(report)])  # in order
    scripted({"title": [respond("Dune")], Joke: [respond(joke)]})  # by step name or output type
    scripted(lambda conversation: respond(str(conversation.input.data).upper()))
    ```
    """
    if isinstance(script, Mapping):
        return Scripted(cast(Mapping[object, Replies], script), otherwise)  # Not of replies.
    return Scripted({_ANY_STEP: script}, otherwise)


async def stream(text: str, listener: Listener) -> None:
    """Write `text` a few characters at a time, as a model does."""
    for start in range(0, len(text), _DELTA):
        await listener.write(text[start : start + _DELTA])


def _loaded(replies: Replies) -> deque[Reply] | Replier:
    if callable(replies):
        return replies
    if not isinstance(cast(object, replies), Iterable):
        raise ScriptError(f"a script is a list of replies or a function, not {replies!r:.200}")
    queue = deque(replies)
    for reply in cast(Iterable[object], queue):  # An unchecked test may have put anything there.
        if not isinstance(reply, ScriptedTurn | Exception):
            raise not_a_reply(reply)
    return queue


def _ran_out(conversation: Conversation) -> str:
    history, wanted = conversation.history, conversation.brief.output.name
    message = f"the script has no reply left for this draft of {wanted}"
    if history:
        told = [history[-1].rejection, *(r.text for r in history[-1].results if r.failed)]
        if any(told):
            return f"{message}. The model had just been told: {' '.join(filter(None, told))}"
    return message


def _shown(key: object) -> str:
    return repr(key) if isinstance(key, str) else type_name(key)
