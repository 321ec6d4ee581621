"""On each server, a random mix of features gives and does what its plain run does."""

import pytest

from tests.runtime.combinations.cases import VARIED, Case
from tests.runtime.combinations.models import InProcess

SERVERS = [pytest.param(it, marks=getattr(pytest.mark, it)) for it in ("postgres", "temporal")]


@pytest.mark.parametrize("backend", SERVERS, indirect=True)
@pytest.mark.parametrize("seed", VARIED[1:5])  # A new worker may wait out a takeover.
async def test_through_crashes_and_later_answers(backend, seed):
    case = Case(seed, InProcess())
    await case.start()
    await case.durable(backend, crashes=seed % 2 == 0)
