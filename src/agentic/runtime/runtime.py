"""`Runtime`: the models, limits and dependencies that flows run on."""

from __future__ import annotations

import asyncio
import copy
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from types import UnionType
from typing import Self, TypeVar, cast

from agentic._callables import is_async
from agentic.errors import ConfigError, Fault
from agentic.flow import Agentic, Key
from agentic.flow.agentic import operand
from agentic.runtime.batching import BatchJob, batched_steps
from agentic.runtime.events import Done, Event, Observer
from agentic.runtime.job import Job
from agentic.runtime.limits import Limits
from agentic.runtime.live import Live, WaitHandler
from agentic.runtime.metering import Ledger, Metered
from agentic.runtime.models import Models
from agentic.runtime.plan import plan_of
from agentic.runtime.preflight import model_faults, raise_faults, supply_faults
from agentic.runtime.provider import Model, SystemOne, SystemTwo
from agentic.runtime.row_runner import RowRunner
from agentic.runtime.rows import Row
from agentic.runtime.run import BaseStore, Stack, start_run, with_batches
from agentic.runtime.scope import RunSettings
from agentic.runtime.streaming import Channel, Streamed

A = TypeVar("A")
B = TypeVar("B")

_DEFAULT_LIMITS = Limits()


class Runtime:
    """Runs flows. Make one for a service and share it: runs don't affect each other.

    ```python
    async with Runtime(system_one=Jev(), system_two=Anthropic()) as runtime:
        joke = await runtime.run(draft(Joke, "Joke about this"), "penguins")
    ```

    `system_one` answers `judge` steps and `system_two` writes drafts. `roles` has the models for
    steps that name one, as in `draft(..., model="fast")`, and its key `"*"` stands for every
    other role. `on_wait` answers `wait_for` steps.
    """

    def __init__(
        self,
        *,
        system_one: SystemOne | None = None,
        system_two: SystemTwo | None = None,
        roles: Mapping[str, Model] | None = None,
        limits: Limits = _DEFAULT_LIMITS,
        observers: Sequence[Observer] = (),
        store: BaseStore | None = None,
        on_wait: WaitHandler | None = None,
    ) -> None:
        self.live: Live = Live(Models(system_one, system_two, dict(roles or {})), {}, on_wait)
        """The innermost seam, for the library's own runners."""
        self.limits: Limits = limits
        self.observers: tuple[Observer, ...] = _checked(observers)
        self.store: BaseStore | None = store
        self._check_settings()

    @staticmethod
    def from_env() -> Runtime:
        """A runtime on the providers whose keys are in the environment or in `.env`."""
        from agentic.providers.environment import models_from_env

        system_one, system_two = models_from_env()
        return Runtime(system_one=system_one, system_two=system_two)

    @property
    def system_one(self) -> SystemOne | None:
        """The model that answers judgements."""
        return self.live.models.system_one

    @property
    def system_two(self) -> SystemTwo | None:
        """The model that writes drafts."""
        return self.live.models.system_two

    def provide(self, key: Key[A], value: A) -> Runtime:
        """A runtime like this one, whose acts get `value` for `key`. It is cheap to make."""
        if type(key) is not Key:
            raise ConfigError(f"`provide` takes a key, such as `DB = Key(Db)`, but got {key!r}")
        live, other = self.live, copy.copy(self)
        other.live = Live(live.models, {**live.dependencies, key: value}, live.on_wait)
        return other

    def replace(
        self,
        *,
        limits: Limits | None = None,
        observers: Sequence[Observer] | None = None,
        store: BaseStore | None = None,
        on_wait: WaitHandler | None = None,
    ) -> Runtime:
        """A runtime on the same models and connections, with the settings that you name."""
        live, other = self.live, copy.copy(self)
        other.live = Live(live.models, live.dependencies, on_wait or live.on_wait)
        other.limits = limits or self.limits
        other.observers = self.observers if observers is None else _checked(observers)
        other.store = self.store if store is None else store
        other._check_settings()
        return other

    def check(self, flow: Agentic[A, object]) -> tuple[Fault, ...]:
        """Every reason why `flow` can't run here. Each run begins with this check."""
        live, flow = self.live, operand(flow, "a runtime")
        faults: tuple[Fault, ...] = ()
        if plan_of(flow).needs:
            faults = tuple(supply_faults(flow, live, answers_waits=live.on_wait is not None))
        if self.store and self.store.replays:
            return faults
        return model_faults(flow, live.models, self.limits) + faults

    async def run(self, flow: Agentic[A, B], value: A, *, ledger: Ledger | None = None) -> B:
        """Run `flow` on `value`. A `ledger` is told what the run spends."""
        return await self._run(flow, value, ledger, None)

    def run_sync(self, flow: Agentic[A, B], value: A, *, ledger: Ledger | None = None) -> B:
        """`run`, for code that has no event loop."""

        async def run_and_close() -> B:
            async with self:
                return await self.run(flow, value, ledger=ledger)

        try:
            asyncio.get_running_loop()
        except RuntimeError:
            pass
        else:
            raise ConfigError("an event loop is running: use `await runtime.run(flow, value)`")
        return asyncio.run(run_and_close())

    def stream(
        self,
        flow: Agentic[A, B],
        value: A,
        *,
        ledger: Ledger | None = None,
        sub_agents: bool = False,
    ) -> AbstractAsyncContextManager[AsyncIterator[Event | Done[B]]]:
        """Run `flow`, yielding its events and then `Done(result)`. Leaving the block stops it.

        ```python
        async with runtime.stream(flow, x) as events:
            async for event in events:
                print(event)
        ```

        The partial output of drafts inside tools is left out, unless you ask for `sub_agents`.
        """
        return Streamed(
            lambda channel: self._run(flow, value, ledger, channel),
            sub_agents=sub_agents,
        )

    def map(
        self,
        flow: Agentic[A, B],
        inputs: Iterable[A] | AsyncIterable[A],
        *,
        ordered: bool = True,
        ledger: Ledger | None = None,
    ) -> AbstractAsyncContextManager[AsyncIterator[Row[A, B]]]:
        """Run `flow` on each input, yielding a `Row` for each. Leaving the block stops the job.

        ```python
        async with runtime.map(flow, tickets) as rows:
            async for row in rows:
                print(row.index, row.result)
        ```

        Inputs are read as they are needed, and rows come in their order or else as they finish. A
        row that fails holds its error. The runtime's budgets and `concurrency` cover the whole job:
        after `BudgetSpent`, `BadKey` or `QuotaSpent`, the finished rows come and then it is raised.
        """
        runner = row_runner(self, ledger)
        return Job(runner.prepare(flow), inputs, runner.budget, ordered=ordered)

    async def aclose(self) -> None:
        """Close the providers' connections, as leaving `async with` does."""
        async with AsyncExitStack() as closing:
            for provider in self.live.models.providers():
                closing.push_async_callback(provider.aclose)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def __repr__(self) -> str:
        return f"Runtime(system_one={self.system_one!r}, system_two={self.system_two!r})"

    async def _run(
        self, flow: Agentic[A, B], value: A, ledger: Ledger | None, channel: Channel | None
    ) -> B:
        if has_effects := bool(plan_of(operand(flow, "a runtime")).effects):
            raise_faults(self.check(flow))
        live, settings = self.live, settings_of(self, channel)
        if self.store:
            stack = await self.store.stack(flow, value, settings, live, self.limits, ledger)
        else:
            stack = Stack(meter := Metered(live, live.models, self.limits, ledger), meter)
        if has_effects and batched_steps(flow, live.models):
            stack = with_batches(stack, job := BatchJob(), job, self.limits)
            running = job.run_alone(lambda: start_run(flow, value, settings, stack, job))
        else:
            running = start_run(flow, value, settings, stack)
        return cast(B, await running)  # A plan erases `B`.

    def _check_settings(self) -> None:
        _expect(self.limits, Limits, "`limits` takes a Limits")
        _expect(self.store, BaseStore | None, "`store` takes a Store")
        on_wait: object = self.live.on_wait
        if not (on_wait is None or callable(on_wait)):
            raise ConfigError(f"`on_wait` takes a function, but got {type(on_wait).__name__}")


def settings_of(runtime: Runtime, channel: Channel | None) -> RunSettings:
    """What a run takes from `runtime`, and from its stream's `channel` if it has one."""
    live, limits, observers = runtime.live, runtime.limits, runtime.observers
    if channel:
        return RunSettings(live, limits, (*observers, channel.put), channel.caught_up)
    return RunSettings(live, limits, observers)


def row_runner(runtime: Runtime, ledger: Ledger | None, *, cap: Limits | None = None) -> RowRunner:
    """What runs the rows of one job. With a `cap` on the job, the runtime's limits are per row."""
    return RowRunner(settings_of(runtime, None), runtime.store, runtime.check, ledger, cap)


async def run(flow: Agentic[A, B], value: A) -> B:
    """Run `flow` once, on `Runtime.from_env()`."""
    async with Runtime.from_env() as runtime:
        return await runtime.run(flow, value)


def _expect(setting: object, kind: type | UnionType, wanted: str) -> None:
    if not isinstance(setting, kind):
        raise ConfigError(f"{wanted}, but got {type(setting).__name__}")


def _checked(observers: Sequence[Observer]) -> tuple[Observer, ...]:
    _expect(observers, Iterable, "`observers` takes a list of plain functions")
    observers = tuple(observers)
    if any(not callable(observer) or is_async(observer) for observer in observers):
        raise ConfigError(
            "an observer is a plain function of one event; to await each event, use `stream`"
        )
    return observers
