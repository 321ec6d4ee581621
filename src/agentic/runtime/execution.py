"""One run from start to end: its preflight, the layers of its seam, and its time budget."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, cast

from agentic.errors import Fault, PreflightError
from agentic.flow import Agentic
from agentic.flow.agentic import Erased, operand
from agentic.runtime.address import acting
from agentic.runtime.cancellation import by_deadline, checkpoint
from agentic.runtime.interpreter import plan_of, site_of
from agentic.runtime.meanings import reported_run
from agentic.runtime.metering import Ledger, Metered
from agentic.runtime.pool import Pool, Slot
from agentic.runtime.preflight import model_faults, supply_faults
from agentic.runtime.scope import Run, Scope
from agentic.runtime.seam import Body, Seam
from agentic.runtime.store.deadlock import Resolver
from agentic.runtime.store.session import Session
from agentic.runtime.streaming import Channel

if TYPE_CHECKING:
    from agentic.runtime.runtime import Runtime

A = TypeVar("A")
B = TypeVar("B")

_UNCONTENDED = Slot()


def faults_of(runtime: Runtime, flow: Erased, *, answers_waits: bool) -> tuple[Fault, ...]:
    """Preflight. A store that replays puts off the part about models until its first miss."""
    live, needs = runtime.live, plan_of(operand(flow, "a runtime")).needs
    faults = tuple(supply_faults(needs, live.dependencies, answers_waits=answers_waits))
    asks_models = runtime.store is None or runtime.store.mode == "record"
    return model_faults(flow, live.models, runtime.limits) + faults if asks_models else faults


async def execute(
    runtime: Runtime,
    flow: Agentic[A, B],
    value: A,
    ledger: Ledger | None = None,
    *,
    channel: Channel | None = None,
    journal: Callable[[Metered], Seam] | None = None,
    slot: Slot = _UNCONTENDED,
) -> B:
    """Every way of running a flow ends here. A `journal` wraps the seam, and answers waits."""
    live, limits = runtime.live, runtime.limits
    _raise_any(faults_of(runtime, flow, answers_waits=bool(journal or live.on_wait)))
    observers = (*runtime.observers, channel.put) if channel else runtime.observers
    code = plan_of(flow, observed=bool(observers)).code

    async def in_time(metered: Metered, scope: Scope) -> object:
        outer_act = acting.get()
        try:
            if limits.seconds is None:
                return await code(value, scope)
            late = partial(metered.overspent, f"{limits.seconds:g} s")
            return await by_deadline(limits.seconds, partial(code, value, scope), late)
        finally:
            acting.set(outer_act)
            checkpoint()

    reader = channel.caught_up if channel else None
    matcher = runtime.store and await runtime.store.matcher(
        live, live.models, lambda: _raise_any(model_faults(flow, live.models, limits))
    )
    metered = Metered(matcher or live, live.models, limits, ledger)
    run = Run(journal(metered) if journal else metered, live.models, limits, observers, reader)
    body: Body = partial(in_time, metered, Scope(run, (), slot))
    if matcher:
        resolver = Resolver(limits, metered.overspent, reader)
        run.seam = session = Session(run.seam, matcher, resolver, value)
        run.pool = cast("type[Pool[Any]]", session.pool)  # A run only calls it.
        body = partial(session.run, body)
    result = reported_run(site_of(flow.node, (), ()), run, body) if observers else body()
    return cast(B, await result)  # The plan has erased `B`.


def _raise_any(faults: Sequence[Fault]) -> None:
    if faults:
        raise PreflightError(faults)
