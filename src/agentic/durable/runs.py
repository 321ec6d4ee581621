"""What durable runs offer, wherever they are kept."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import Generic, TypeAlias, TypeVar, cast

from typing_extensions import TypeForm

from agentic._callables import is_async
from agentic._text import printable
from agentic.contracts.faults import expecting, message_of
from agentic.durable.answers import is_same_answer
from agentic.durable.outcomes import Finished, OpenWait, RunInfo, Waiting
from agentic.durable.steps import Step, Steps, load_stored
from agentic.errors import ConfigError, DurableError, Fault, ResultNotStored
from agentic.flow import Agentic
from agentic.flow.agentic import operand
from agentic.flow.secrets import taking
from agentic.runtime.batching import batched_steps
from agentic.runtime.preflight import model_faults, raise_faults, supply_faults
from agentic.runtime.runtime import Runtime
from agentic.stored.comparing import difference
from agentic.stored.typed_values import store, store_input, stored_type

I = TypeVar("I")
O = TypeVar("O")

RuntimeFor: TypeAlias = Runtime | Callable[[I], Runtime]
"""One runtime for every run, or a function that gives a run's own from its input."""

_LONGEST_ID = 200
_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 1.0


class Runs(ABC, Generic[I, O]):
    """The runs of one flow. `Durable` keeps them in a database, and `Temporal` on its server."""

    def __init__(self, flow: Agentic[I, O], takes: TypeForm[I], runtime: RuntimeFor[I]) -> None:
        self.flow: Agentic[I, O] = taking(operand(flow, f"`{type(self).__name__}`"), takes)
        if not callable(runtime) or is_async(runtime):
            self._checked(runtime)
        self.runtime: RuntimeFor[I] = runtime
        self._steps = Steps(self.flow)
        self._takes = stored_type(takes)

    async def start(self, id: str, value: I) -> Finished[O] | Waiting:
        """Run the flow on `value` until it finishes or only waits.

        Starting a run again with an equal value resumes it, and with another is an error.
        """
        await self._create(id, value)
        return await self.resume(id)

    @abstractmethod
    async def resume(self, id: str) -> Finished[O] | Waiting:
        """Take the run on from where it stopped, until it finishes or only waits."""

    async def answer(self, id: str, wait_id: str, reply: object) -> Finished[O] | Waiting:
        """Answer one wait with a value of its type, or JSON data for one, and resume the run.

        A reply that doesn't fit raises `DecodeError` and leaves the wait open. Giving an answer
        twice is harmless, and giving a different one is an error.
        """
        return await self.answer_many(id, {wait_id: reply})

    @abstractmethod
    async def answer_many(self, id: str, replies: Mapping[str, object]) -> Finished[O] | Waiting:
        """Answer several waits of one run, by their ids, and resume it once."""

    async def supply_result(
        self, id: str, result: object, *, key: str | None = None
    ) -> Finished[O] | Waiting:
        """Give the result of an act that raised `ResultNotStored`, and resume the run.

        It is a value of the act's type, or JSON data for one. If several acts are in that state,
        say which by its idempotency `key`.
        """
        key, step = await self._unstored_step(id, key)
        await self._resolve(id, key, _stored(step, result, "the result"))
        return await self.resume(id)

    async def result_type(self, id: str, *, key: str | None = None) -> object:
        """The type that `supply_result` takes."""
        return (await self._unstored_step(id, key))[1].gives.form

    async def try_again(self, id: str) -> Finished[O] | Waiting:
        """Run the acts that failed or raised `ResultNotStored` again, and resume the run.

        Each keeps its idempotency key, unless a deploy has changed its input.
        """
        await self._resolve(id, None, None)
        return await self.resume(id)

    async def recover(
        self, *, concurrency: int = 8
    ) -> dict[str, Finished[O] | Waiting | Exception]:
        """Resume every interrupted run, `concurrency` at a time. Gives each one's outcome by id.

        A run that fails, or that this code refuses, has its error there and stops no other.
        """
        if type(concurrency) is not int or concurrency < 1:
            raise ConfigError(f"`concurrency` is a whole number from 1, not {concurrency!r}")
        ids = await self._interrupted()
        outcomes: dict[str, Finished[O] | Waiting | Exception | None] = dict.fromkeys(ids)
        pending = iter(ids)

        async def work() -> None:
            for id in pending:
                try:
                    outcomes[id] = await self._recover(id)
                except Exception as error:
                    outcomes[id] = error

        async with asyncio.TaskGroup() as workers:
            for _ in range(min(concurrency, len(ids))):
                workers.create_task(work())
        return {id: outcome for id, outcome in outcomes.items() if outcome is not None}

    @abstractmethod
    async def check(self) -> dict[str, Exception]:
        """The stored runs that this code would refuse, each with why. No effect is run."""

    async def result(self, id: str) -> O:
        """The run's result, for which this waits through other people's answers and timeouts."""
        while isinstance(outcome := await self._follow(id), Waiting):
            for pause in pauses():
                await asyncio.sleep(pause)
                if await self.waits(id) != outcome.waits:
                    break
        return outcome.value

    async def answer_type(self, id: str, wait_id: str) -> object:
        """The type that a wait's answer must have, say to build a form from."""
        return (await self._step_of(id, wait_id)).gives.form

    @abstractmethod
    async def runs(self) -> tuple[RunInfo, ...]:
        """Every run, oldest first."""

    @abstractmethod
    async def waits(self, id: str | None = None) -> tuple[OpenWait, ...]:
        """The open waits of one run, or of all of them."""

    @abstractmethod
    async def _begin(self, id: str, text: str) -> str:
        """Store a new run unless the id is taken, and give the input that stands."""

    @abstractmethod
    async def _step_of(self, id: str, wait_id: str) -> Step:
        """The step of a wait of the run, open or not."""

    @abstractmethod
    async def _add_answers(self, id: str, texts: Mapping[str, str]) -> dict[str, str | None]:
        """Store answers by their waits' ids, and give the waits that have closed without them.

        Each comes with the answer that stands, if any. If there is one, the rest may be unstored.
        """

    @abstractmethod
    async def _unstored(self, id: str) -> dict[str, Step]:
        """The acts of a run whose results couldn't be stored, by their idempotency keys."""

    @abstractmethod
    async def _resolve(self, id: str, key: str | None, text: str | None) -> None:
        """Store `text` as the result of the act with `key`, or with neither let acts try again."""

    async def _interrupted(self) -> list[str]:
        """The ids of the runs that `recover` is for."""
        return [run.id for run in await self.runs() if run.state == "interrupted"]

    async def _recover(self, id: str) -> Finished[O] | Waiting | None:
        """Resume an interrupted run, or give `None` if someone else has since."""
        return await self._follow(id)

    async def _create(self, id: str, value: object) -> None:
        text, copy = store_input(self._takes, value)
        kept = await self._begin(id, text)
        if kept != text and difference(self._input(kept), copy) is not None:
            raise DurableError(f"the run {id!r} was started with another input: use a new id")

    async def _store_answers(self, id: str, replies: Mapping[str, object]) -> None:
        steps = {wait_id: await self._step_of(id, wait_id) for wait_id in replies}
        texts = {
            wait_id: _stored(step, replies[wait_id], "the answer")
            for wait_id, step in steps.items()
        }
        while texts and (closed := await self._add_answers(id, texts)):
            for wait_id, kept in closed.items():
                wait, load = f"the wait {wait_id} of the run {id!r}", steps[wait_id].gives.load
                if kept is None:
                    raise DurableError(
                        f"{wait} takes no answer any more, "
                        "because it has timed out or the steps around it have failed"
                    )
                if not is_same_answer(load(kept), load(texts.pop(wait_id)), replies[wait_id]):
                    raise DurableError(f"{wait} has a different answer")

    async def _unstored_step(self, id: str, key: str | None) -> tuple[str, Step]:
        unstored = await self._unstored(id)
        if key is None and len(unstored) == 1:
            (key,) = unstored
        if not unstored:
            raise DurableError(f"no act of the run {id!r} has a result that couldn't be stored")
        if key is None or key not in unstored:
            keys = ", ".join(f"{key} ({step.site.label})" for key, step in unstored.items())
            raise DurableError(f"say which act of the run {id!r} you mean by its key: {keys}")
        return key, unstored[key]

    async def _follow(self, id: str) -> Finished[O] | Waiting:
        """`resume`, for a caller who hasn't asked for a failed step to be tried again."""
        return await self.resume(id)

    def _input(self, text: str) -> object:
        return load_stored(self._takes, text, "the run's input")

    def _runtime_for(self, input_text: str) -> Runtime:
        """The runtime of the run that has this stored input."""
        if isinstance(self.runtime, Runtime):
            return self.runtime
        return self._checked(self.runtime(cast(I, self._input(input_text))))

    def _checked(self, runtime: object) -> Runtime:
        if not isinstance(runtime, Runtime):
            raise ConfigError(
                "`runtime` takes a Runtime, or a plain function from a run's input to one, "
                f"but got {'an async function' if is_async(runtime) else type(runtime).__name__}"
            )
        if runtime.store is not None:
            raise ConfigError(
                "a `Store` records and replays whole runs, and a durable run comes in pieces: "
                f"give `{type(self).__name__}` a runtime with none"
            )
        return runtime

    def _preflight(self, runtime: Runtime) -> None:
        live, limits = runtime.live, runtime.limits
        unmet = supply_faults(self.flow, live, answers_waits=True)
        problem = "a durable run can't wait for a batch: leave out `batch=True`"
        batched = (Fault(site.label, problem) for site in batched_steps(self.flow, live.models))
        raise_faults([*model_faults(self.flow, live.models, limits), *unmet, *batched])


def _stored(step: Step, given: object, role: str) -> str:
    """What a caller has given as the outcome of `step`, checked and as stored."""
    with expecting(role, step.gives.name):
        value = step.gives.accept(given)
    return store(step.gives, value, role)[0]


def pauses() -> Iterator[float]:
    """The pauses between polls of something that another process changes."""
    pause = _FIRST_PAUSE
    while True:
        yield pause
        pause = min(1.5 * pause, _LONGEST_PAUSE)


def summary_of(error: Exception) -> str:
    """Why a run failed, as one line."""
    return printable(f"{type(error).__name__}: {message_of(error)}")


def no_such_run(id: str, where: object) -> DurableError:
    """The error for an id that was never started."""
    return DurableError(f"there is no run {id!r} in {where}: `runs` lists them")


def no_such_wait(id: str, wait_id: str) -> DurableError:
    """The error for a wait's id that isn't the run's."""
    return DurableError(f"the run {id!r} has no wait {wait_id!r}: `waits` lists its ids")


def already_resolved(id: str) -> DurableError:
    """The error for a result that is supplied too late."""
    return DurableError(f"another caller has just resolved that act of the run {id!r}")


def not_stored(id: str, key: str, reason: str, step: str) -> ResultNotStored:
    """The error for the act with `key`, raised outside the run that would have named its step."""
    error = ResultNotStored(id, key, reason)
    error.step = step
    return error


def checked_id(id: object) -> str:
    """`id`, unless no run could have it."""
    if not (isinstance(id, str) and 0 < len(id) <= _LONGEST_ID and id.isprintable()):
        raise DurableError(
            f"a run's id is a str of 1 to {_LONGEST_ID} printable characters, but got {id!r:.60}"
        )
    return id
