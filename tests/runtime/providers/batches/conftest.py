import pytest

from agentic.providers import Anthropic, OpenAI
from tests.runtime.providers.batches.common import echo
from tests.runtime.providers.batches.server import BatchServer


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("AGENTIC_BATCH_DIR", str(tmp_path / "batches"))
    monkeypatch.setattr("agentic.providers.batches.lifecycle.SETTLING_SECONDS", 0.1)
    return tmp_path / "batches"


@pytest.fixture
def server():
    with BatchServer(reply=echo) as server:
        yield server
    assert server.violations == []


@pytest.fixture(params=[Anthropic, OpenAI])
def kind(request):
    return request.param
