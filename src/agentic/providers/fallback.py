"""Several providers as one, each standing in for those before it."""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any, Generic, Protocol, TypeVar, overload

from agentic.chat.log import Log, Native
from agentic.contracts import Json, Media, Shown
from agentic.errors import ConfigError, ProviderError, Refused, Truncated
from agentic.flow.briefs import Brief
from agentic.providers.attachments import renamed
from agentic.providers.members import check_member, close_all, joint_id, total
from agentic.runtime.messages import Conversation, Exchange, Judgement, ModelId, Turn, Verdict
from agentic.runtime.prices import itemised
from agentic.runtime.provider import (
    Need,
    Provider,
    SystemOne,
    SystemTwo,
    candidates_of,
    faults_of,
    identify,
    is_test_double,
)
from agentic.usage import Shares, Usage

M = TypeVar("M", covariant=True)
Reply = TypeVar("Reply", Turn, Verdict)

log: logging.Logger = logging.getLogger("agentic.providers")

_HANDOVER = (
    "The steps already taken on this task, in order. These tool calls have been made and have had "
    "their effects, so use their results and do not repeat them."
)


class BothSystems(SystemOne, SystemTwo, Protocol):
    """Answers judgements and drafts."""


class Fallback(Provider, Generic[M]):
    """Asks the first provider, and the next if that one fails. It can do what all of them can.

    ```python
    Runtime(system_two=Fallback(Anthropic(retries=1), OpenAI()))
    ```

    A refusal and a reply cut off by the output limit are answers, and are not passed on.
    """

    @overload
    def __init__(
        self: Fallback[BothSystems], first: BothSystems, second: BothSystems, /, *more: BothSystems
    ) -> None: ...
    @overload
    def __init__(
        self: Fallback[SystemTwo], first: SystemTwo, second: SystemTwo, /, *more: SystemTwo
    ) -> None: ...
    @overload
    def __init__(
        self: Fallback[SystemOne], first: SystemOne, second: SystemOne, /, *more: SystemOne
    ) -> None: ...
    def __init__(self, first: object, second: object, /, *more: object) -> None:
        # The overloads have checked what the members can do, and `faults` does at run time.
        self._members: tuple[Any, ...] = (first, second, *more)
        for member in self._members:
            check_member(member, ["turn", "answer"], "Fallback takes providers, such as `OpenAI()`")
        self.is_test_double: bool = all(map(is_test_double, self._members))

    def __repr__(self) -> str:
        return f"Fallback({', '.join(map(repr, self._members))})"

    async def answer(self: Fallback[SystemOne], request: Judgement, /) -> Verdict:
        """Answer every question, by the first provider that doesn't fail."""

        def ask(index: int) -> Awaitable[Verdict]:
            member: SystemOne = self._members[index]
            return member.answer(request)

        return await self._first(ask, 0, request.questions)

    async def turn(self: Fallback[SystemTwo], conversation: Conversation, /) -> Turn:
        """Have the provider that took the last turn take this one, or else another."""
        start = _author(conversation.history[-1]) if conversation.history else 0

        async def ask(index: int) -> Turn:
            if index != start and conversation.listener:
                conversation.listener.void()
            mark = self._mark(index, conversation.brief)
            turn: Turn = await self._members[index].turn(_as_seen_by(index, mark, conversation))
            # Two members may be one model on two accounts, so `by` can't tell whose turn it was.
            return replace(
                turn, raw=[index, turn.raw], binding=turn.binding and mark + turn.binding
            )

        return await self._first(ask, start, conversation.brief)

    def _mark(self, index: int, brief: Brief) -> str:
        """Sets a member's bindings apart from those of the same model on another account."""
        if not (index and brief.is_chat):
            return ""
        *before, own = (identify(member, brief) for member in self._members[: index + 1])
        return f"{index}/" if own in before else ""

    def identify(self, need: Need) -> ModelId:
        """All the members, in their order."""
        return joint_id("fallback", self._members, need)

    def candidates(self, need: Need) -> Sequence[ModelId]:
        """Everyone who might answer `need`."""
        return [each for member in self._members for each in candidates_of(member, need)]

    def faults(self, need: Need) -> Sequence[str]:
        """Every member's faults, so that a broken fallback is found before it is needed."""
        method, work = ("turn", "draft") if isinstance(need, Brief) else ("answer", "judge")
        found: list[str] = []
        for member in self._members:
            if not hasattr(member, method):
                found.append(f"{member!r} can't {work}: take it out of this Fallback")
            else:
                found += faults_of(member, need)
        return found

    async def aclose(self) -> None:
        """Close every member."""
        await close_all(self._members)

    async def _first(self, ask: Callable[[int], Awaitable[Reply]], start: int, need: Need) -> Reply:
        order = [start, *(index for index in range(len(self._members)) if index != start)]
        failed: list[ProviderError] = []
        shares: Shares = ()
        billed: Shares = ()
        for index in order:
            member = self._members[index]
            try:
                reply = await ask(index)
            except ProviderError as error:
                failed.append(error)
                own = itemised(candidates_of(member, need)[0], error.usage or Usage(), error.shares)
                shares += own
                billed += own if total(own).tokens else ()
                if isinstance(error, Refused | Truncated) or index == order[-1]:
                    break
                log.warning("falling back from %r: %s", member, error)
            else:
                by = reply.by or identify(member, need)
                if not billed:
                    return replace(reply, by=by)
                shares = billed + itemised(by, reply.usage, reply.shares)
                return replace(reply, by=by, usage=total(shares), shares=shares)
        *earlier, last = failed
        for other in earlier:
            last.add_note(f"Before that, {type(other).__name__}: {other}")
        last.usage, last.shares = total(billed) if billed else None, shares
        raise last


def _member_and_raw(exchange: Exchange) -> tuple[int, Json]:
    match exchange.turn.raw:
        case [int(index), raw]:
            return index, raw
        case _:
            raise ConfigError("Fallback can only go on with a conversation that it began")


def _author(exchange: Exchange) -> int:
    return _member_and_raw(exchange)[0]


def _as_seen_by(index: int, mark: str, conversation: Conversation) -> Conversation:
    """The member's own latest turns as they were, and all before them as part of the opening."""
    history, given, earlier = conversation.history, conversation.input, conversation.earlier
    own = list(takewhile(lambda past: _author(past) == index, reversed(history)))[::-1]
    others = history[: len(history) - len(own)]
    if conversation.brief.is_chat:
        earlier = _unmarked(replace(conversation, history=others).log(), mark)
    elif earlier.messages:
        earlier = earlier.plus(*(message for past in others for message in past.messages))
    elif others:
        given = _with_handover(given, others)
    history = tuple(_as_taken(past, mark) for past in own)
    return replace(conversation, input=given, history=history, earlier=earlier)


def _as_taken(past: Exchange, mark: str) -> Exchange:
    binding = past.turn.binding.removeprefix(mark)
    return replace(past, turn=replace(past.turn, raw=_member_and_raw(past)[1], binding=binding))


def _unmarked(chat: Log, mark: str) -> Log:
    """`chat` with only the native messages whose bindings have `mark`, and without that."""
    if not mark:
        return chat
    natives = (
        Native(it.binding.removeprefix(mark), it.text)
        if it and it.binding.startswith(mark)
        else None
        for it in chat.natives
    )
    return chat._replace(natives=tuple(natives))


def _with_handover(given: Shown, exchanges: Sequence[Exchange]) -> Shown:
    glossary = {"steps_so_far": _HANDOVER}
    media: dict[Media, int] = {}

    def taken_in(shown: Shown) -> Json:
        glossary.update(shown.glossary)
        return renamed(shown, lambda medium: media.setdefault(medium, len(media) + 1))

    steps: list[Json] = []
    data: Json = {"input": taken_in(given), "steps_so_far": steps}
    for past in exchanges:
        if not past.results:
            steps.append({"answer": past.turn.text, "reply": past.rejection})
        for result in past.results:
            call: dict[str, Json] = {"tool": result.call.name, "arguments": result.call.arguments}
            if isinstance(result.content, str):
                steps.append({**call, "not_run": result.content})
            else:
                steps.append({**call, "result": taken_in(result.content)})
    return Shown(data, glossary, tuple(media))
