"""Which jobs must finish before which may start."""

from collections.abc import Collection, Sequence
from heapq import heappop, heappush


class Dependencies:
    """For each job, the earlier jobs that it needs. All runs share one."""

    def __init__(self, needs: Sequence[Collection[int]]) -> None:
        self.unmet: list[int] = [len(needed) for needed in needs]
        self.dependents: list[list[int]] = [[] for _ in needs]
        for job, needed in enumerate(needs):
            for earlier in needed:
                self.dependents[earlier].append(job)


class ReadyQueue:
    """The jobs that may start in one run, lowest first."""

    def __init__(self, dependencies: Dependencies) -> None:
        self._dependents, self._unmet = dependencies.dependents, list(dependencies.unmet)
        self._ready = [job for job, unmet in enumerate(self._unmet) if not unmet]
        self.waiting: int = len(self._unmet) - len(self._ready)
        """How many jobs still need another."""

    def is_ready(self, job: int) -> bool:
        """Whether all that `job` needs has finished."""
        return not self._unmet[job]

    def take(self) -> int:
        """The next job to start."""
        return heappop(self._ready)

    def finish(self, job: int) -> None:
        """Make ready the jobs that needed only `job`."""
        for dependent in self._dependents[job]:
            self._unmet[dependent] -= 1
            if not self._unmet[dependent]:
                heappush(self._ready, dependent)
                self.waiting -= 1
