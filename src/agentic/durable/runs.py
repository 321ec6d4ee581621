"""What durable runs offer, wherever they are kept."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Generic, TypeVar

from typing_extensions import TypeForm

from agentic._text import printable
from agentic.contracts.faults import message_of
from agentic.durable.effects import StoredWait
from agentic.durable.outcomes import Finished, OpenWait, RunInfo, Waiting
from agentic.durable.steps import Step, Steps, load_stored
from agentic.errors import ConfigError, DurableError
from agentic.flow import Agentic
from agentic.flow.agentic import operand
from agentic.flow.secrets import taking
from agentic.runtime.preflight import model_faults, raise_faults, supply_faults
from agentic.runtime.runtime import Runtime
from agentic.stored.comparing import difference
from agentic.stored.typed_values import plain, store, store_input

I = TypeVar("I")
O = TypeVar("O")

_LONGEST_ID = 200
_FIRST_LOOK, _LAST_LOOK = 0.02, 1.0


class Runs(ABC, Generic[I, O]):
    """The runs of one flow. `Durable` keeps them in SQLite, and `Temporal` on a server."""

    def __init__(self, flow: Agentic[I, O], takes: TypeForm[I], runtime: Runtime) -> None:
        self.flow: Agentic[I, O] = taking(operand(flow, f"`{type(self).__name__}`"), takes)
        if runtime.store is not None:
            raise ConfigError(
                "a `Store` records and replays whole runs, and a durable run comes in pieces: "
                f"give `{type(self).__name__}` a runtime with none"
            )
        self.runtime: Runtime = runtime
        self._steps = Steps(self.flow)
        self._takes = plain(takes)

    async def start(self, id: str, value: I) -> Finished[O] | Waiting:
        """Run the flow on `value` until it finishes or only waits.

        Starting a run again with an equal value resumes it, and with another is an error.
        """
        text, copy = store_input(self._takes, value)
        kept = await self._begin(id, text)
        if kept != text and difference(self._input(kept), copy) is not None:
            raise DurableError(f"the run {id!r} was started with another input: use a new id")
        return await self.resume(id)

    @abstractmethod
    async def resume(self, id: str) -> Finished[O] | Waiting:
        """Take the run on from where it stopped, until it finishes or only waits."""

    async def answer(self, id: str, wait_id: str, reply: object) -> Finished[O] | Waiting:
        """Answer one wait with a value of its type, or JSON data for one, and resume the run.

        A reply that doesn't fit raises `DecodeError` and leaves the wait open. Giving an answer
        twice is harmless, and giving a different one is an error.
        """
        gives = (await self._step_of(id, wait_id)).gives
        text, copy = store(gives, gives.accept(reply), "the answer")
        kept = await self._keep(id, wait_id, text)
        if kept is None:
            raise DurableError(
                f"the wait {wait_id} of the run {id!r} takes no answer any more, "
                "because it has timed out or the steps around it have failed"
            )
        if kept != text and difference(gives.load(kept), copy) is not None:
            raise DurableError(f"the wait {wait_id} of the run {id!r} has a different answer")
        return await self._follow(id)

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
    async def _asked(self, id: str, wait_id: str) -> StoredWait | None:
        """A wait of the run, open or not."""

    @abstractmethod
    async def _keep(self, id: str, wait_id: str, text: str) -> str | None:
        """Store an answer if the wait is open, and give the answer that stands, if any."""

    async def _follow(self, id: str) -> Finished[O] | Waiting:
        """`resume`, for a caller who hasn't asked for a failed step to be tried again."""
        return await self.resume(id)

    async def _step_of(self, id: str, wait_id: str) -> Step:
        asked = await self._asked(id, wait_id)
        if asked is None:
            raise DurableError(f"the run {id!r} has no wait {wait_id!r}: `waits` lists its ids")
        return self._steps.expect(asked.place, asked.identity, asked.step)

    def _input(self, text: str) -> object:
        return load_stored(self._takes, text, "the run's input")

    def _preflight(self) -> None:
        live, limits = self.runtime.live, self.runtime.limits
        unmet = supply_faults(self.flow, live, answers_waits=True)
        raise_faults([*model_faults(self.flow, live.models, limits), *unmet])


def pauses() -> Iterator[float]:
    """How long to leave between looks at something that another process changes."""
    pause = _FIRST_LOOK
    while True:
        yield pause
        pause = min(1.5 * pause, _LAST_LOOK)


def summary_of(error: Exception) -> str:
    """Why a run failed, as one line."""
    return printable(f"{type(error).__name__}: {message_of(error)}")


def no_such_run(id: str, where: object) -> DurableError:
    """The error for an id that was never started."""
    return DurableError(f"there is no run {id!r} in {where}: `runs` lists them")


def checked_id(id: object) -> str:
    """`id`, unless no run could have it."""
    if not (isinstance(id, str) and 0 < len(id) <= _LONGEST_ID and id.isprintable()):
        raise DurableError(
            f"a run's id is a str of 1 to {_LONGEST_ID} printable characters, but got {id!r:.60}"
        )
    return id
