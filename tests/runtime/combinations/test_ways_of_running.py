"""However a random mix of features is run, it gives and does what its plain run does."""

import pytest

from tests.runtime.combinations.cases import VARIED, Case
from tests.runtime.combinations.models import InProcess, OverHttp
from tests.runtime.durable.conftest import Backend
from tests.runtime.providers.batches.server import BatchServer


async def run_every_way(case, folder):
    await case.start()
    await case.described()
    await case.streamed()
    await case.mapped()
    await case.mapped_and_replayed(folder / "calls.jsonl")
    await case.evaluated()
    await case.replayed(folder / "calls.jsonl")
    await case.topped_up(folder / "calls.jsonl")
    await case.durable(Backend(folder / "runs.db", None), crashes=case.seed % 2 == 0)


@pytest.mark.parametrize(
    "seed", [*VARIED, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1000, 1030))]
)
async def test_in_process(seed, tmp_path):
    await run_every_way(Case(seed, InProcess()), tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("seed", VARIED)
async def test_over_each_api_and_in_batches(seed, tmp_path, monkeypatch):
    monkeypatch.setenv("AGENTIC_BATCH_DIR", str(tmp_path / "batches"))
    with BatchServer(keep=False) as server:
        await run_every_way(case := Case(seed, OverHttp(server, seed)), tmp_path)
        await case.batched(tmp_path / "calls.jsonl")
        await case.unsteady()
    assert server.violations == []
