"""The innermost seam, which does what it is asked for real."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias, TypeVar, cast

from agentic._callables import is_async
from agentic.contracts import Left, Right, plain_of
from agentic.contracts.faults import expecting
from agentic.errors import StepTimeout
from agentic.flow.nodes import Act, Draft, Judge, Key
from agentic.runtime import cancellation
from agentic.runtime.address import Address
from agentic.runtime.deadlines import by_deadline
from agentic.runtime.failures import escaping
from agentic.runtime.messages import Conversation, Judgement, Turn, Verdict
from agentic.runtime.models import Models
from agentic.runtime.odds import check_verdict
from agentic.runtime.pool import Slot
from agentic.runtime.provider import Model, Need, SystemOne, SystemTwo, identify
from agentic.runtime.seam import Body, Handled, Outcome, Wait
from agentic.runtime.threads import in_own_thread, in_thread

Reply = TypeVar("Reply", Turn, Verdict)

WaitHandler: TypeAlias = Callable[[Wait], object]
"""Answers a `wait_for` step in a plain run. It may be async; a sync one gets a new thread."""

logger: logging.Logger = logging.getLogger("agentic")


@dataclass(frozen=True)
class Live:
    """Calls providers, functions and clocks. The casts rest on what preflight has checked."""

    models: Models
    dependencies: Mapping[Key[Any], object]
    on_wait: WaitHandler | None

    def draft(
        self, step: Draft, start: Conversation, body: Body, at: Address, /
    ) -> Awaitable[object]:
        return body()

    def complaint(self, reason: str | None, at: Address, /) -> str | None:
        return reason

    async def turn(self, step: Draft, conversation: Conversation, at: Address, /) -> Turn:
        model = cast(SystemTwo, self.models.serving(step))
        return _attributed(await model.turn(conversation), model, conversation.brief, at)

    async def answer(self, step: Judge, request: Judgement, at: Address, /) -> Verdict:
        model = cast(SystemOne, self.models.serving(step))
        verdict = _attributed(await model.answer(request), model, request.questions, at)
        check_verdict(verdict, request)
        return verdict

    def act(self, step: Act, value: object, at: Address, /) -> Awaitable[object]:
        arguments = (value,) if step.using is None else (self.dependencies[step.using], value)
        call: Awaitable[object] = (
            step.function(*arguments) if step.is_async else in_thread(step.function, *arguments)
        )
        return call

    async def wait(self, wait: Wait, slot: Slot, /) -> object:
        handler = cast(Callable[[Wait], Awaitable[object]], self.on_wait)
        reply = await slot.released_during(
            lambda: handler(wait) if is_async(handler) else in_own_thread(partial(handler, wait))
        )
        with expecting("what `on_wait` returned", wait.answer.name):
            return plain_of(cast(type[object], wait.answer.form)).accept(reply)

    async def pause(self, seconds: float, at: Address, /) -> None:
        await asyncio.sleep(seconds)

    def within(self, seconds: float, body: Body, at: Address, /) -> Awaitable[object]:
        late = partial(StepTimeout.after, seconds)
        return by_deadline(seconds, body, late, may_overrun=lambda: True)

    async def attempt(self, errors: Handled, body: Body, at: Address, /) -> Outcome:
        requests = cancellation.cancel_requests()
        try:
            return Right(await body())
        except Exception as error:
            failure = escaping(error, errors)
            if failure is None:
                cancellation.continue_after(error, requests)
                logger.info("%s: handling %s", at, type(error).__name__)
                return Left(error)
            if failure is error:
                raise
        raise failure  # Out here, it keeps its own `__context__`.


def _attributed(reply: Reply, model: Model, need: Need, at: Address) -> Reply:
    if reply.by is None:
        reply = replace(reply, by=identify(model, need))
    logger.debug("%s: %s answered, %s", at, reply.by, reply.usage)
    return reply
