import pytest

from agentic import Runtime
from agentic.durable import Durable


@pytest.fixture
def database(postgres_server):
    return postgres_server.new_database()


@pytest.fixture
def url(postgres_server, database):
    return postgres_server.url(database)


@pytest.fixture
def opened(url):
    def opened(flow, takes=int, *, postgres=url, name="shop"):
        return Durable(flow, takes=takes, runtime=Runtime(), postgres=postgres, name=name)

    return opened
