import subprocess
import time
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path
from uuid import uuid4

import pytest

from agentic import Runtime
from agentic.durable import Durable
from tests.runtime.durable.servers import PostgresServer, free_port

TEMPORAL = Path(__file__).parents[3] / ".cache/temporal/env/bin/temporal"


@contextmanager
def running_temporal(folder):
    assert TEMPORAL.exists(), "run .ci/setup/temporal.sh first"
    port, log = free_port(), folder / "log"
    address = f"127.0.0.1:{port}"
    start = [TEMPORAL, "server", "start-dev", "--headless", "--ip", "127.0.0.1", f"--port={port}"]
    ask = [TEMPORAL, "operator", "namespace", "describe", "-n", "default", "--address", address]
    with log.open("w") as output, subprocess.Popen(start, stdout=output, stderr=output) as server:
        try:
            while subprocess.run(ask, capture_output=True).returncode:
                assert server.poll() is None, log.read_text()
                time.sleep(0.2)
            yield address
        finally:
            server.kill()


@pytest.fixture(scope="session")
def temporal_server(tmp_path_factory):
    with running_temporal(tmp_path_factory.mktemp("temporal")) as address:
        yield address


@pytest.fixture(scope="session")
def postgres_server():
    with PostgresServer() as server:
        yield server


class Backend:
    """Opens one store of runs again and again, each time as a new process would."""

    def __init__(self, path, server, postgres=None):
        self.path, self.server, self.queue = path, server, uuid4().hex
        self._place = {"postgres": postgres, "name": self.queue} if postgres else {"path": path}
        self._worker = AsyncExitStack()

    async def open(self, flow, takes=int, runtime=None):
        runtime = runtime or Runtime()
        if self.server is None:
            return Durable(flow, takes=takes, runtime=runtime, **self._place)
        from agentic.durable.temporal import Temporal

        await self.close()
        place = {"server": self.server, "queue": self.queue}
        runs = Temporal(flow, takes=takes, runtime=runtime, takeover=10, **place)
        await self._worker.enter_async_context(runs.worker())
        return runs

    async def close(self):
        await self._worker.aclose()


@pytest.fixture(
    params=[
        "sqlite",
        pytest.param("postgres", marks=pytest.mark.postgres),
        pytest.param("temporal", marks=pytest.mark.temporal),
    ]
)
async def backend(request, tmp_path):
    server = request.getfixturevalue("temporal_server") if request.param == "temporal" else None
    url = request.getfixturevalue("postgres_server").url() if request.param == "postgres" else None
    opened = Backend(tmp_path / "runs.db", server, url)
    yield opened
    await opened.close()


@pytest.fixture
def on_file(tmp_path):
    def opened(flow, takes=int, runtime=None):
        return Durable(flow, takes=takes, runtime=runtime or Runtime(), path=tmp_path / "runs.db")

    return opened
