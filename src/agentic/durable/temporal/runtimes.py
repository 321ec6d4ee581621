"""The runtime of each run that a worker does steps for, where that depends on the run's input."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable

from agentic.runtime.live import Live

_MOST_RUNS = 1024


class RunRuntimes:
    """Remembers those of the latest runs. `find` takes the id of a run's own workflow."""

    def __init__(self, find: Callable[[str], Awaitable[Live]]) -> None:
        self._find = find
        self._found: OrderedDict[str, asyncio.Future[Live]] = OrderedDict()

    async def live_for(self, root: str, seed: str) -> Live:
        """The models and the dependencies of the run that has this workflow and seed."""
        found = self._found.pop(seed, None)
        if found is None or (found.done() and (found.cancelled() or found.exception())):
            found = asyncio.ensure_future(self._find(root))
        self._found[seed] = found
        if len(self._found) > _MOST_RUNS:
            self._found.popitem(last=False)
        return await asyncio.shield(found)
