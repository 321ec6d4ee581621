import pytest

from tests.runtime.durable.conftest import Backend


@pytest.fixture
async def backend(temporal_server):
    opened = Backend(None, temporal_server)
    yield opened
    await opened.close()
