import os

import pytest

from tests.runtime.providers.common import ALL, LLMS, VARIABLES
from tests.runtime.providers.server import Server


@pytest.fixture(autouse=True)
def no_real_keys(request, monkeypatch):
    if not request.node.get_closest_marker("live"):
        proxies = [name for name in os.environ if name.lower().endswith("_proxy")]
        others = ["OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "TYPESAFE_DEFAULT_MODEL"]
        for name in [*VARIABLES, *proxies, *others]:
            monkeypatch.delenv(name, raising=False)


@pytest.fixture
def server():
    with Server() as server:
        yield server
    assert server.violations == []


@pytest.fixture(params=ALL)
def kind(request):
    return request.param


@pytest.fixture(params=LLMS)
def llm(request):
    return request.param
