"""The retry policy and the caps, which every provider shares."""

import asyncio
import logging
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest

from agentic import Ledger, each, errors
from agentic.providers import Anthropic, Jev, OpenAI, OpenAICompatible
from tests.runtime.providers.common import is_it_good, name_a_book, on, run_on, runtime_of
from tests.runtime.providers.server import Fault, Odds, Raw
from tests.runtime.providers.watching import until


@pytest.fixture
def pauses(monkeypatch):
    """The pauses that the test's own loop asks for, which are skipped."""
    asked, sleep = [], asyncio.sleep

    async def skip(seconds):
        asked.extend([seconds] if seconds > 0 else [])
        await sleep(0)

    monkeypatch.setattr(asyncio, "sleep", skip)
    return asked


async def test_pauses_double_up_to_a_limit_with_jitter(server, pauses):
    server.script += [Fault("overloaded")] * 7
    await run_on(on(server, Jev, backoff=0.5, retries=7))
    shares = [pause / most for pause, most in zip(pauses, [0.5, 1, 2, 4, 8, 8, 8], strict=True)]
    assert all(0.5 <= share <= 1 for share in shares) and len(set(shares)) == 7


@pytest.mark.parametrize(
    ("headers", "wait"),
    [
        ({"retry-after": "20"}, 20),
        ({"retry-after-ms": "1500", "retry-after": "20"}, 1.5),
        ({"retry-after": "soon"}, 0),
        ({"retry-after": "-5"}, 0),
        ({"retry-after": "nan"}, 0),
    ],
)
async def test_retry_after_is_obeyed(server, pauses, headers, wait):
    server.script.append(Fault("rate_limit", headers))
    await run_on(on(server, Jev))
    assert wait <= pauses[0] <= wait + 0.001


async def test_a_wait_of_an_hour_is_an_error_that_says_so(server):
    later = formatdate(time.time() + 3600, usegmt=True)
    server.script.append(Fault("rate_limit", {"retry-after": later}))
    with pytest.raises(errors.RateLimited, match=r"asks for a wait of 3\d{3}"):
        await run_on(on(server, Jev))


async def test_the_servers_own_advice_on_retrying_is_taken(server):
    server.script.append(Fault("bad_request", {"x-should-retry": "true"}))
    server.script.append(Fault("overloaded", {"x-should-retry": "false"}))
    with pytest.raises(errors.Unavailable, match="tried 2 times"):
        await run_on(on(server, Anthropic))


@pytest.mark.parametrize(
    ("status", "error", "expected"),
    [
        (400, {"message": "Your credit balance is too low"}, errors.QuotaSpent),
        (429, {"code": "project_spend_limit_exceeded"}, errors.QuotaSpent),
        (429, {"message": "Request too large for the model"}, errors.RateLimited),
        (400, {"type": "exceed_context_size_error"}, errors.ContextOverflow),
        (400, {"message": "This model's maximum context length is 8"}, errors.ContextOverflow),
        (413, "Too big", errors.ContextOverflow),
        (400, {"code": "content_filter"}, errors.Refused),
        (200, {"code": 402, "message": "Add credits"}, errors.QuotaSpent),
        (404, "model not found", errors.BadRequest),
    ],
)
async def test_a_fault_that_waiting_cannot_cure_is_not_retried(server, status, error, expected):
    server.script.append(Raw({"error": error}, status))
    with pytest.raises(expected):
        await run_on(on(server, OpenAICompatible))


async def test_a_failed_response_is_retried_only_if_the_server_is_to_blame(server, caplog):
    for code in "server_error", "invalid_image":
        failed = {"status": "failed", "error": {"code": code, "message": code}, "output": []}
        server.script.append(Raw({**failed, "usage": {"input_tokens": 9}}))
    with caplog.at_level(logging.INFO, "agentic"), pytest.raises(errors.BadRequest) as caught:
        await run_on(on(server, OpenAI))
    assert "retrying" in caplog.text and "server_error" in caplog.text
    assert caught.value.usage.input_tokens == 18


async def test_a_server_that_is_not_running_is_unavailable():
    with socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        model = Jev(base_url=f"http://127.0.0.1:{unserved.getsockname()[1]}", retries=0)
        with pytest.raises(errors.Unavailable, match=r"127\.0\.0\.1"):
            await run_on(model)


def test_the_cap_in_flight_holds_across_runs_and_threads(server):
    server.latency = 0.01
    runtime = runtime_of(on(server, Jev, concurrency=3))
    with ThreadPoolExecutor(4) as threads:
        batches = list(threads.map(runtime.run_sync, [each(is_it_good)] * 4, [["a"] * 10] * 4))
    assert [len(batch) for batch in batches] == [10] * 4
    assert 1 < server.counts["most_in_flight"] <= 3


async def test_a_cancelled_batch_gives_its_places_back(server):
    server.script += [Fault("stall")] * 2
    async with runtime_of(on(server, Jev, concurrency=2, rate=1000)) as runtime:
        batch = asyncio.create_task(runtime.run(each(is_it_good), ["a"] * 50))
        await until(lambda: len(server.requests) == 2)
        batch.cancel()
        await asyncio.wait([batch])
        server.script.append(Fault("stall"))
        holder = asyncio.create_task(runtime.run(is_it_good, "a"))
        await until(lambda: len(server.requests) == 3)
        assert (await asyncio.wait_for(runtime.run(is_it_good, "a"), 30)).yes == 0.9
        holder.cancel()
        await asyncio.wait([holder])


async def test_a_rate_books_starts_evenly_across_runs(server, pauses):
    model = on(server, Jev, rate=0.001)
    await asyncio.gather(*(run_on(model) for _ in range(4)))
    assert [round(pause, -3) for pause in pauses] == [1000, 2000, 3000]


async def test_a_rate_limit_that_lets_others_through_uses_up_no_retries(server):
    turned_away = []

    def reply(request):
        if "unlucky" in request.prompt and len(turned_away) < 4:
            turned_away.append(request)
            return Fault("rate_limit")
        return Odds([[0.9, 0.1]])

    server.reply = reply
    # With one place, first come first served, a lucky call goes between any two unlucky ones.
    model = on(server, Jev, retries=1, concurrency=1)
    assert len(await run_on(model, each(is_it_good), ["unlucky", *["a"] * 200])) == 201
    assert len(turned_away) == 4


@pytest.mark.slow
@pytest.mark.parametrize("rate", [None, 75])
async def test_a_thousand_judgements_at_eighty_a_second_lose_nothing(server, rate):
    server.rate = 80
    server.reply = lambda request: Odds([[int(request.prompt.strip('"')) / 1000]])
    answers = await run_on(Jev(base_url=server.url, rate=rate), each(is_it_good), range(1000))
    assert [answer.yes for answer in answers] == [n / 1000 for n in range(1000)]
    assert rate or server.counts["limited"] > 0


@pytest.mark.parametrize(("then", "tokens"), [([], 127), ([Fault("quota")], 7)])
async def test_an_attempt_that_was_billed_is_counted_however_the_call_ends(server, then, tokens):
    failed = {"status": "failed", "output": [], "usage": {"input_tokens": 7}}
    server.script += [Raw(failed), *then]
    ledger = Ledger()
    async with runtime_of(on(server, OpenAI)) as runtime:
        await runtime.run(name_a_book.catch(errors.QuotaSpent), "sand", ledger=ledger)
    assert ledger.total.usage.tokens == tokens
