"""How a dry run plays branches: one after another, each as far as its journal goes."""

from typing import TypeVar

from agentic.durable.steps import Mismatch
from agentic.runtime.address import Address
from agentic.runtime.pool import Jobs
from agentic.runtime.scheduler import Scheduler, should_yield
from agentic.runtime.seam import Body

A = TypeVar("A")


class EndOfJournal(BaseException):
    """A branch has come to the end of what the journal knows."""

    def __init__(self, at: Address, waits: set[str] | None = None) -> None:
        self.at = at
        self.waits = waits
        """If it has nothing to do but wait for answers, the ids of those waits."""


class OneByOne(Scheduler):
    """Plays every job, whatever became of the others."""

    async def run_root(self, body: Body) -> object:
        return await body()  # A deferred cancellation is the real run's to raise.

    async def run_jobs(self, jobs: Jobs[A]) -> list[A]:
        results: list[A] = []
        stopped: BaseException | None = None
        for index in range(jobs.count):
            if should_yield(index):
                await jobs.yield_to_loop()
            try:
                results.append(await jobs.run(index, jobs.slot))
            except Mismatch:
                raise
            except (EndOfJournal, Exception) as error:
                if isinstance(stopped, EndOfJournal) and stopped.waits:
                    if isinstance(error, EndOfJournal) and error.waits:
                        stopped.waits |= error.waits
                    else:
                        stopped.waits = None
                stopped = stopped or error
        if stopped:
            raise stopped
        return results
