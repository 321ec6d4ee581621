import asyncio

import pytest


@pytest.fixture(autouse=True)
async def no_task_outlives_the_test():
    before = asyncio.all_tasks()
    yield
    assert asyncio.all_tasks() - before - {asyncio.current_task()} == set()
