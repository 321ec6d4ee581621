"""The interpreter's cases that go through the seam, or that loop."""

from collections.abc import Awaitable
from functools import partial

from agentic.contracts import Right, show
from agentic.contracts.declared import UNKNOWN, Declared
from agentic.contracts.hiding import Typed
from agentic.errors import TooManyRounds
from agentic.flow import nodes
from agentic.questions.checks import pure_result
from agentic.runtime.address import Address, Site, acting
from agentic.runtime.cancellation import begin_effect, checkpoint
from agentic.runtime.events import (
    Judged,
    RunEnded,
    RunStarted,
    StepFailed,
    StepFinished,
    StepStarted,
)
from agentic.runtime.failures import attach, locate
from agentic.runtime.messages import Judgement
from agentic.runtime.models import ModelStep
from agentic.runtime.scope import Code, Run, Scope, is_breath
from agentic.runtime.seam import Body, Wait


def act(site: Site, step: nodes.Act) -> Code:
    def act_code(value: object, scope: Scope) -> Awaitable[object]:
        begin_effect()
        run, at = scope.run, Address(site, scope.indices)
        acting.set((run, at, value))
        return run.seam.act(step, value, at)

    return act_code


def judge(site: Site, step: nodes.Judge) -> Code:
    async def judge_code(value: object, scope: Scope) -> object:
        checkpoint()
        request, at = Judgement(step.questions.asked, show(value), site.names), scope.at(site)
        verdict = await scope.run.seam.answer(request, at)
        if scope.run.observers:
            scope.run.emit(Judged(at, request, verdict))
        return step.questions.read(verdict.readings)

    return judge_code


def wait_for(site: Site, step: nodes.WaitFor, given: Declared | None) -> Code:
    def wait_code(value: object, scope: Scope) -> Awaitable[object]:
        begin_effect()
        wait = Wait(step.question, value, step.answer, scope.at(site), given or UNKNOWN)
        return scope.run.seam.wait(wait, scope.slot)

    return wait_code


def repeat(loop: nodes.Repeat, body: Code, *, limited: bool) -> Code:
    async def repeat_code(value: object, scope: Scope) -> object:
        rounds = 0
        while not pure_result(loop.done(value)):
            if limited and rounds == scope.run.limits.rounds:
                raise TooManyRounds(
                    f"the condition still didn't hold after {rounds} rounds; "
                    "raise `Limits(rounds=...)` if the loop needs more"
                )
            if is_breath(rounds):
                await scope.run.breathe()
            value = await body(value, scope.inside("round", rounds))
            rounds += 1
        return value

    return repeat_code


def catch(site: Site, guard: nodes.Catch, body: Code) -> Code:
    def catch_code(value: object, scope: Scope) -> Awaitable[object]:
        return scope.run.seam.attempt(guard.errors, partial(body, value, scope), scope.at(site))

    return catch_code


def retry(site: Site, guard: nodes.Retry, body: Code) -> Code:
    async def retry_code(value: object, scope: Scope) -> object:
        seam, delay = scope.run.seam, guard.delay
        for attempt in range(guard.attempts - 1):
            here = scope.inside("attempt", attempt)
            outcome = await seam.attempt(guard.errors, partial(body, value, here), here.at(site))
            if isinstance(outcome, Right):
                return outcome.value
            await scope.run.breathe()
            if delay:
                checkpoint()
                await seam.pause(delay, here.at(site))
                delay *= 2
        return await body(value, scope.inside("attempt", guard.attempts - 1))

    return retry_code


def timeout(site: Site, guard: nodes.Timeout, body: Code) -> Code:
    def timeout_code(value: object, scope: Scope) -> Awaitable[object]:
        return scope.run.seam.within(guard.seconds, partial(body, value, scope), scope.at(site))

    return timeout_code


def or_else(site: Site, guard: nodes.OrElse, body: Code, fallback: Code) -> Code:
    async def or_else_code(value: object, scope: Scope) -> object:
        first = partial(body, value, scope)
        outcome = await scope.run.seam.attempt(guard.errors, first, scope.at(site))
        if isinstance(outcome, Right):
            return outcome.value
        try:
            return await fallback(value, scope)
        except Exception as error:
            attach(error, [outcome.value])
            raise

    return or_else_code


def with_typed_input(code: Code, given: Declared | None) -> Code:
    """A step that only shows its input, given the type too if that hides anything."""
    if not (given and given.contents.hides):
        return code
    return lambda value, scope: code(Typed(value, given), scope)


def with_typed_result(code: Code, gives: Declared | None) -> Code:
    """A tool, whose result is only shown, giving its type too if that hides anything."""
    if not (gives and gives.contents.hides):
        return code

    async def typed_code(value: object, scope: Scope) -> object:
        return Typed(await code(value, scope), gives)

    return typed_code


def reported(site: Site, code: Code, given: Declared | None, gives: Declared | None) -> Code:
    """`code`, telling the run's observers when it starts and how it ends."""
    has_effect = isinstance(site.node, nodes.Act | nodes.Judge | nodes.WaitFor)
    step = site.node if isinstance(site.node, ModelStep) and not site.is_tool else None
    takes, makes = given or UNKNOWN, gives or UNKNOWN

    async def reported_code(value: object, scope: Scope) -> object:
        run, at = scope.run, scope.at(site)
        run.emit(StepStarted(at, value, run.models.asked(step) if step else None, _type=takes))
        try:
            if has_effect and run.reader:
                await run.reader()
            result = await code(value, scope)
        except BaseException as error:
            if isinstance(error, Exception):
                locate(error, at, run.number)
            run.emit(StepFailed(at, error))
            raise
        run.emit(StepFinished(at, result, _type=makes))
        return result

    return reported_code


async def reported_run(site: Site, run: Run, body: Body) -> object:
    """The whole of a run, telling its observers when it starts and how it ends."""
    at = Address(site, ())
    run.emit(RunStarted(at))
    try:
        result = await body()
    except BaseException as error:
        run.emit(RunEnded(at, error))
        raise
    run.emit(RunEnded(at))
    return result
