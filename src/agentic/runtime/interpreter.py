"""What every flow means: one case for each kind of node. Nothing here does I/O.

A node becomes a closure, once, and all runs of its flow share that. `plan` walks the flow.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from types import CoroutineType
from typing import Any, NamedTuple, assert_never, cast

from agentic._callables import pure_result
from agentic.contracts import Right, show
from agentic.contracts.declared import UNKNOWN, Declared
from agentic.errors import TooDeep, TooManyRounds
from agentic.flow import nodes
from agentic.flow.expect import expect_either, expect_items, expect_pair
from agentic.flow.variables import Variable
from agentic.runtime.address import Address, IndexKind, Site
from agentic.runtime.cancellation import checkpoint
from agentic.runtime.current_act import CurrentAct, current_act
from agentic.runtime.deadlines import begin_effect
from agentic.runtime.drafting import DraftLoop
from agentic.runtime.events import Judged
from agentic.runtime.failures import attach, locate
from agentic.runtime.lines import workflow_code
from agentic.runtime.messages import Judgement
from agentic.runtime.scheduler import should_yield
from agentic.runtime.scope import Code, Scope, new_tuple
from agentic.runtime.seam import Wait

_COROUTINE = cast(type[object], CoroutineType)  # So that checkers narrow nothing by it.
_CALLS_PER_TASK = 4  # So that no depth of recursion overflows Python's stack.


class Subflow(NamedTuple):
    """A flow inside a node, ready to run."""

    code: Code
    effects: Sequence[Site] = ()
    outer: Sequence[Variable] = ()
    """For the body of an `each`, the values of the workflows around it that it reads."""


class ItemsWithOuter(list[tuple[object, tuple[object, ...]]]):
    """Items paired with the outer values that they share. Only a part's first pair needs them."""


def meaning(site: Site, inner: Sequence[Subflow], given: Declared | None) -> Code:
    """The code of the node at `site`, given that of its children and the type of its input."""
    match node := site.node:
        case nodes.Pass():
            return _PASS.code
        case nodes.Wrap():
            return Pure(node.side)
        case nodes.Arr():
            return Pure(node.function)
        case nodes.Act():
            return _act(site, node)
        case nodes.Draft():
            return DraftLoop(site, node, [tool.code for tool in inner])
        case nodes.Judge():
            return _judge(site, node)
        case nodes.WaitFor():
            return _wait_for(site, node, given)
        case nodes.Seq() | nodes.Noted():
            return inner[0].code  # Its links, already joined by `in_order`.
        case nodes.Fanout():
            return _side_by_side(inner, lambda value: (value,) * len(inner))
        case nodes.Split():
            return _side_by_side(inner, expect_pair)
        case nodes.First():
            return _side_by_side((*inner, _PASS), expect_pair)
        case nodes.Choose():
            return _one_of(inner, expect_either)
        case nodes.Route(pick=pick):
            return _one_of(inner, lambda value: (pick(value), value))
        case nodes.Each():
            return _each(site, inner[0], node.index)
        case nodes.Repeat():
            return _repeat(node, inner[0])
        case nodes.Loop():
            return _loop(inner[0])
        case nodes.Workflow():
            return workflow_code(node, [s.code for s in inner], [s.effects for s in inner])
        case nodes.Recursive():
            return inner[0].code
        case nodes.Recurse():
            return _recurse(node, inner[0].code)
        case nodes.Catch():
            return _catch(site, node, inner[0].code)
        case nodes.Retry():
            return _retry(site, node, inner[0].code)
        case nodes.Timeout():
            return _timeout(site, node, inner[0].code)
        case nodes.OrElse():
            return _or_else(site, node, inner[0].code, inner[1].code)
        case _:
            assert_never(node)


def in_order(steps: Sequence[tuple[Site, Code]]) -> Code:
    """A chain: each step gets the result of the one before."""
    links = [
        (site, code.function if isinstance(code, Pure) else None, code) for site, code in steps
    ]

    async def sequence_code(value: object, scope: Scope) -> object:
        for site, pure, code in links:
            try:
                if pure is None:
                    value = code(value, scope)  # So that the step alone holds its input.
                    value = await value
                elif type(value := pure(value)) is _COROUTINE:  # Quicker than a call at each step.
                    pure_result(value)
            except Exception as error:
                locate(error, scope.at(site), scope.run.number)
                raise
        return value

    return sequence_code


@dataclass(frozen=True)
class Pure:
    """Code whose function a sequence can call without awaiting."""

    function: Callable[[Any], object]

    async def __call__(self, value: object, scope: Scope, /) -> object:
        return pure_result(self.function(value))


_PASS = Subflow(Pure(lambda value: value))


def _side_by_side(branches: Sequence[Subflow], share: Callable[[object], Sequence[object]]) -> Code:
    codes = [branch.code for branch in branches]
    with_effects = sum(bool(branch.effects) for branch in branches)

    async def branches_code(value: object, scope: Scope) -> object:
        inputs = share(value)
        results = await scope.side_by_side(
            "branch", len(codes), lambda i, here: codes[i](inputs[i], here), with_effects
        )
        return tuple(results)

    return branches_code


def _one_of(cases: Sequence[Subflow], pick: Callable[[object], tuple[int, object]]) -> Code:
    def one_of_code(value: object, scope: Scope) -> Awaitable[object]:
        index, inner = pick(value)
        return cases[index].code(inner, scope)

    return one_of_code


def _each(site: Site, body: Subflow, index: IndexKind) -> Code:
    def each_code(value: object, scope: Scope) -> Awaitable[object]:
        items, offer = expect_items(value), scope.run.scheduler.offer_items
        if body.outer:  # Whoever takes an item then has all that the body reads.
            lent = tuple(scope.outer[variable] for variable in body.outer)
            items = ItemsWithOuter((item, lent) for item in items)
        taken = offer(scope.at(site), items, scope.slot) if body.effects else None
        return taken or for_items(body, items, scope, index=index)

    return each_code


def for_items(
    body: Subflow, items: Sequence[Any], scope: Scope, first: int = 0, index: IndexKind = "item"
) -> Awaitable[object]:
    """Run the body of an `each` on `items`, the first of which is number `first` of its list.

    If the body reads outer values, each item comes paired with them.
    """
    if body.outer and items:
        scope = replace(scope, outer=dict(zip(body.outer, items[0][1], strict=True)))
        items = [item for item, _ in items]
    code, count = body.code, len(items)
    return scope.side_by_side(
        index, count, lambda i, here: code(items[i], here), count if body.effects else 0, first
    )


def _act(site: Site, step: nodes.Act) -> Code:
    def act_code(value: object, scope: Scope) -> Awaitable[object]:
        begin_effect()
        run, at = scope.run, new_tuple(Address, (site, scope.indices))
        current_act.set(CurrentAct(run, at, value))
        return run.seam.act(step, value, at)

    return act_code


def _judge(site: Site, step: nodes.Judge) -> Code:
    async def judge_code(value: object, scope: Scope) -> object:
        checkpoint()
        request, at = Judgement(step.questions.asked, show(value), site.names), scope.at(site)
        verdict = await scope.run.seam.answer(step, request, at)
        if scope.run.observers:
            scope.run.emit(Judged(at, request, verdict))
        return step.questions.read(verdict.readings)

    return judge_code


def _wait_for(site: Site, step: nodes.WaitFor, given: Declared | None) -> Code:
    def wait_code(value: object, scope: Scope) -> Awaitable[object]:
        begin_effect()
        wait = Wait(step.question, value, step.answer, scope.at(site), given or UNKNOWN)
        return scope.run.seam.wait(wait, scope.slot)

    return wait_code


def _repeat(loop: nodes.Repeat, body: Subflow) -> Code:
    limited = _calls_a_model(body)

    async def repeat_code(value: object, scope: Scope) -> object:
        rounds = 0
        while not pure_result(loop.done(value)):
            if limited and rounds == scope.run.limits.rounds:
                raise _too_many_rounds("the condition still didn't hold", rounds, value)
            if should_yield(rounds):
                await scope.run.yield_to_loop()
            value = await body.code(value, scope.inside("round", rounds))
            rounds += 1
        return value

    return repeat_code


def _loop(body: Subflow) -> Code:
    limited = _calls_a_model(body)

    async def loop_code(value: object, scope: Scope) -> object:
        rounds = is_done = 0
        while not is_done:
            if limited and rounds == scope.run.limits.rounds:
                raise _too_many_rounds("the body still sent its value `Left`", rounds, value)
            if should_yield(rounds):
                await scope.run.yield_to_loop()
            is_done, value = expect_either(await body.code(value, scope.inside("round", rounds)))
            rounds += 1
        return value

    return loop_code


def _calls_a_model(body: Subflow) -> bool:
    return any(isinstance(site.node, nodes.ModelStep) for site in body.effects)


def _too_many_rounds(state: str, rounds: int, value: object) -> TooManyRounds:
    error = TooManyRounds(
        f"{state} after {rounds} rounds; raise `Limits(rounds=...)` if the loop needs more, or go "
        "on from this error's `value`"
    )
    error.value = value
    return error


def _recurse(call: nodes.Recurse, body: Code) -> Code:
    def recurse_code(value: object, scope: Scope) -> Awaitable[object]:
        depth = _depth(scope)
        if depth == scope.run.limits.depth:
            raise TooDeep(
                f"`{call.target.owner.name}` was still calling itself at a depth of {depth}; "
                "raise `Limits(depth=...)` if it needs to go deeper"
            )
        if (depth + 1) % _CALLS_PER_TASK:
            return body(value, scope)
        return scope.in_new_task(partial(body, value))

    return recurse_code


def _depth(scope: Scope) -> int:
    return sum(kind == "recursion" for kind, _ in scope.indices)


def _catch(site: Site, guard: nodes.Catch, body: Code) -> Code:
    def catch_code(value: object, scope: Scope) -> Awaitable[object]:
        return scope.run.seam.attempt(guard.errors, partial(body, value, scope), scope.at(site))

    return catch_code


def _retry(site: Site, guard: nodes.Retry, body: Code) -> Code:
    async def retry_code(value: object, scope: Scope) -> object:
        seam, delay = scope.run.seam, guard.delay
        for attempt in range(guard.attempts - 1):
            here = scope.inside("attempt", attempt)
            outcome = await seam.attempt(guard.errors, partial(body, value, here), here.at(site))
            if isinstance(outcome, Right):
                return outcome.value
            if isinstance(outcome.value, TooDeep) and _depth(scope):
                raise outcome.value  # Or each level would multiply the attempts of those below.
            await scope.run.yield_to_loop()
            if delay:
                checkpoint()
                await seam.pause(delay, here.at(site))
                delay *= 2
        return await body(value, scope.inside("attempt", guard.attempts - 1))

    return retry_code


def _timeout(site: Site, guard: nodes.Timeout, body: Code) -> Code:
    def timeout_code(value: object, scope: Scope) -> Awaitable[object]:
        return scope.run.seam.within(guard.seconds, partial(body, value, scope), scope.at(site))

    return timeout_code


def _or_else(site: Site, guard: nodes.OrElse, body: Code, fallback: Code) -> Code:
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
