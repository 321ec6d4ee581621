from contextlib import AsyncExitStack
from uuid import uuid4

import pytest

from agentic import Runtime
from agentic.durable.temporal import Temporal


class Deployment:
    """One queue, whose worker is replaced each time that it is opened."""

    def __init__(self, server):
        self.server, self.queue, self.takeover = server, uuid4().hex, 10
        self._worker = AsyncExitStack()

    def client(self, flow, takes=int, runtime=None):
        place = {"server": self.server, "queue": self.queue, "takeover": self.takeover}
        return Temporal(flow, takes=takes, runtime=runtime or Runtime(), **place)

    async def open(self, flow, takes=int, runtime=None):
        await self.close()
        runs = self.client(flow, takes, runtime)
        await self._worker.enter_async_context(runs.worker())
        return runs

    async def close(self):
        await self._worker.aclose()


@pytest.fixture
async def backend(temporal_server):
    opened = Deployment(temporal_server)
    yield opened
    await opened.close()
