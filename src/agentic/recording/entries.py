"""A call and its outcome, to a line of a recording and back."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from agentic.contracts import Json
from agentic.errors import DecodeError, ProviderError
from agentic.recording import edits, lines
from agentic.recording.lines import RecordedCall
from agentic.recording.requests import Request, SharedValue
from agentic.runtime.address import Address, Indices
from agentic.runtime.messages import Conversation, Judgement, Turn, Verdict
from agentic.stored.replies import Reply, load_reply


class RunCall(NamedTuple):
    """One call of one run."""

    request: Request
    model: SharedValue
    role: str | None
    at: Address
    repeat: int
    """Counts, from 1, the run's equal requests with the same indices."""
    run: int

    @property
    def identity(self) -> tuple[str, str]:
        """What equal requests share."""
        return self.request.key, self.model.name

    @property
    def place(self) -> str:
        """Such as `item:4/turn:0`. It has no names, and no positions in a sequence."""
        return _place(self.at.indices, self.repeat)

    @property
    def definitions(self) -> dict[str, Json]:
        """What the call's line refers to by name."""
        return dict([self.model, self.request.task]) | self.request.glossaries


@lru_cache(256)  # The rows of a job all have the same few.
def _place(indices: Indices, repeat: int) -> str:
    again = [("repeat", repeat)] if repeat > 1 else []
    return "/".join(f"{kind}:{index}" for kind, index in (*indices, *again))


def to_call(asked: RunCall, reply: Mapping[str, Json]) -> RecordedCall:
    """The line for `reply`, which says who answered only if that isn't who was asked."""
    return _call(asked, reply, edits.hash_of(reply), None)


def copy_of(call: RecordedCall, asked: RunCall) -> RecordedCall:
    """The line that gives the answer `call` a second place."""
    return _call(asked, call.read()["reply"], call.hash, (call.at, call.run))


def _call(
    asked: RunCall, reply: Mapping[str, Json], hash: str, source: tuple[str, int] | None
) -> RecordedCall:
    request, model, place = asked.request, asked.model, asked.place
    line = lines.dump(
        {
            "step": asked.at.site.label,
            "at": place,
            **request.delta,
            "reply": {k: v for k, v in reply.items() if (k, v) != ("by", model.value)},
            "model": model.name,
            **({} if asked.role is None else {"role": asked.role}),
            "task": request.task.name,
            "run": asked.run,
            **({"copy_of": list(source)} if source else {}),
            **({"hash": hash} if hash else {}),
            "key": request.key,
        }
    )
    slot = request.key, model.name, place, asked.run
    return RecordedCall(line, 0, *slot, failed="error" in reply, hash=hash, copy_of=source)


def to_reply(call: RecordedCall, model: Json, message: Conversation | Judgement) -> Reply | float:
    """What `call` holds for `message`: a reply, or the seconds of the timeout that cut it off."""
    stored: dict[str, Any] = call.read()["reply"]
    if stored.get("error") == "StepTimeout" and isinstance(stored.get("seconds"), int | float):
        return float(stored["seconds"])
    reply = load_reply(stored if call.failed else {"by": model, **stored})
    if isinstance(reply, ProviderError):
        reply.usage = None  # Nothing is billed this time.
        return reply
    if not _fits(reply, message):
        raise DecodeError("the reply doesn't fit the request")
    if call.hash and call.hash != edits.hash_of(stored):
        edits.check(reply, message)
    return replace(reply, replayed=True)


def _fits(reply: Turn | Verdict, message: Conversation | Judgement) -> bool:
    if isinstance(reply, Verdict) and isinstance(message, Judgement):
        return reply.fits(message)
    return isinstance(reply, Turn) and isinstance(message, Conversation)
