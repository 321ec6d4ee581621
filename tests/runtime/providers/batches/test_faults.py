"""Requests that fail, and batches whose fate isn't known."""

import asyncio
import logging
import stat
import sys
from itertools import count

import pytest

from agentic import Ledger, Limits, act, each
from agentic.errors import (
    BadKey,
    BatchError,
    ContextOverflow,
    OutputRejected,
    PreflightError,
    Refused,
    Unavailable,
)
from agentic.providers import Fallback, OpenAI
from tests.runtime.providers.batches.common import (
    batched,
    echo,
    first,
    interrupt,
    rows_of,
    second,
    three_drafts,
)
from tests.runtime.providers.batches.server import LostReply, Submission, Unrun
from tests.runtime.providers.common import KEY, Book, run_on
from tests.runtime.providers.server import Fault, Say, Stop


def numbered():
    """Replies that are never the same twice."""
    numbers = count()
    return lambda request: Say({"title": f"{echo(request).output['title']}{next(numbers)}"})


async def test_only_failed_and_expired_requests_are_sent_again(server, kind):
    server.script += [Fault("overloaded"), Unrun("expired"), Fault("overflow"), Stop("refused")]
    rows = await rows_of(batched(server, kind), first, range(6))
    assert [*rows[:2], *rows[4:], *server.sizes] == ["0a", "1a", "4a", "5a", 6, 2]
    assert list(map(type, rows[2:4])) == [ContextOverflow, Refused]


async def test_a_request_that_always_expires_fails_after_its_retries(server, kind):
    server.reply = lambda request: Unrun("expired")
    with pytest.raises(Unavailable, match=r"expired.*tried 3 times"):
        await run_on(batched(server, kind, retries=2))


async def test_a_batch_cancelled_at_the_provider_stops_the_job_until_it_is_run_again(server, kind):
    server.script += [Say({"title": "kept"}), Unrun("cancelled")]
    with pytest.raises(BatchError, match="cancelled at the provider"):
        await rows_of(batched(server, kind), first, range(2))
    assert await rows_of(batched(server, kind), first, range(2)) == ["kept", "1a"]
    assert server.sizes == [2, 1]


async def test_a_batch_over_the_accounts_quota_is_halved_until_it_fits(server):
    server.quota = 6
    assert await rows_of(batched(server, OpenAI), first, range(20)) == [f"{n}a" for n in range(20)]
    assert server.sizes == [20, 10, 5, 5, 5, 5]


@pytest.mark.parametrize("step", ["list", "create", "look", "results"])
async def test_a_rate_limit_at_any_step_is_waited_out(server, kind, step):
    server.faults[step] += [Fault("rate_limit")] * 2
    assert (await run_on(batched(server, kind), first, 1), server.sizes) == (Book("1a"), [1])


async def test_an_outage_that_outlasts_the_retries_does_not_end_the_wait(server, kind):
    server.faults["look"] += [Fault("html"), Fault("drop"), Fault("overloaded")] * 2
    server.faults["results"].append(Fault("cut"))
    assert await run_on(batched(server, kind, retries=0), first, 1) == Book("1a")


async def test_a_rejected_key_ends_the_job(server, kind):
    server.faults["create"].append(Fault("bad_key", message=f"{KEY} is wrong"))
    with pytest.raises(BadKey) as caught:
        await rows_of(batched(server, kind), first, range(3))
    assert KEY not in str(caught.value)


@pytest.mark.parametrize("fault", ["drop", "html", "empty"])
async def test_a_batch_whose_reply_was_lost_is_found_by_listing(server, kind, fault):
    server.faults["create"].append(LostReply(Fault(fault), delay=0.03))
    assert await rows_of(batched(server, kind), first, range(3)) == ["0a", "1a", "2a"]
    assert server.sizes == [3]


async def test_a_batch_that_never_arrived_is_submitted_once_the_listing_shows_that(server, kind):
    server.faults["create"].append(Fault("drop"))
    assert (await run_on(batched(server, kind), first, 1), server.sizes) == (Book("1a"), [1])


async def test_the_search_passes_over_pages_of_other_peoples_batches(server, kind):
    def others_submit(step, is_done):
        api = "responses" if kind is OpenAI else "messages"
        for _ in range(120 if step == "create" and is_done else step == "create"):
            line = {"custom_id": "theirs", "result": {"type": "expired"}}
            id = f"other_{len(server.batches)}"
            server.batches.append(Submission(api, id, {}, {}, results=[line]))

    server.on_step = others_submit
    server.faults["create"].append(LostReply(Fault("drop")))
    assert (await run_on(batched(server, kind), first, 1), sum(server.sizes)) == (Book("1a"), 1)


async def test_a_search_that_fails_stops_the_job_and_no_fallback_pays_again(server, kind):
    def lose_the_listing(step, _):
        server.faults["list"] += [Fault("bad_key")] * (step == "create")

    server.on_step = lose_the_listing
    server.faults["create"].append(LostReply(Fault("drop")))
    model = Fallback(batched(server, kind), batched(server, batch=False))
    with pytest.raises(BatchError, match="may or may not have been submitted"):
        await rows_of(model, first, [1])
    server.faults["list"].clear()
    assert (await rows_of(model, first, [1]), server.sizes) == (["1a"], [1])


async def test_an_interrupt_leaves_the_batch_for_the_next_run(server, kind, caplog):
    model, ledger = batched(server, kind), Ledger()
    await interrupt(server, rows_of(model, three_drafts, range(5)), batches=2)
    warnings = [each.message for each in caplog.records if each.levelno == logging.WARNING]
    assert warnings == ["the batch batch_1 goes on, and is billed: run again to collect it"]
    rows = await rows_of(model, three_drafts, range(5), ledger=ledger)
    assert (rows, server.sizes) == ([f"{n}abc" for n in range(5)], [5, 5, 5])
    assert (ledger.total.replayed, ledger.total.usage.tokens) == (5, 10 * 120)


async def test_a_restart_on_other_inputs_takes_what_it_can(server):
    await interrupt(server, rows_of(batched(server), first, [1, 2, 3]))
    assert await rows_of(batched(server), first, [4, 3, 1]) == ["4a", "3a", "1a"]
    assert server.sizes == [3, 1]


async def test_equal_requests_have_answers_of_their_own_which_a_restart_keeps_apart(server):
    server.reply, seen = numbered(), []
    flow = first >> act(lambda book: seen.append(book.title) or book) >> second
    await interrupt(server, rows_of(batched(server), flow, [0] * 4), batches=2)
    rows = await rows_of(batched(server), flow, [0] * 4)
    assert ([row[:3] for row in rows], server.sizes) == (["0a0", "0a1", "0a2", "0a3"], [4, 4])


async def test_a_job_that_succeeded_is_asked_afresh(server):
    server.reply = numbered()
    assert [await rows_of(batched(server), first, [7]) for _ in "12"] == [["7a0"], ["7a1"]]


async def test_after_a_bug_in_a_later_step_the_answers_are_still_there(server):
    rows = await rows_of(batched(server), first >> act(lambda book: book.name), range(3))
    assert {type(row) for row in rows} == {AttributeError}
    assert await rows_of(batched(server), first, range(3)) == ["0a", "1a", "2a"]
    assert server.sizes == [3]


async def test_running_a_job_again_asks_again_for_what_the_model_failed_at(server):
    server.script += [Stop("refused"), Say("{}"), Say({"title": "kept"}), Say("{}")]
    limits = Limits(rejections=2)
    rows = await rows_of(batched(server), first, range(3), limits=limits)
    assert list(map(type, rows)) == [Refused, OutputRejected, str]
    assert await rows_of(batched(server), first, range(3), limits=limits) == ["0a", "1a", "kept"]
    assert server.sizes == [3, 1, 2]


async def test_a_batch_that_has_gone_stops_the_job_until_its_file_is_deleted(server, folder):
    await interrupt(server, run_on(batched(server), first, 1))
    server.batches.clear()
    (file,) = folder.glob("*.db")
    for _ in range(2):
        with pytest.raises(BatchError, match=f"batch_0 can't be collected.*{file.name}"):
            await run_on(batched(server), first, 1)
    file.unlink()
    assert await run_on(batched(server), first, 1) == Book("1a")


async def test_a_missing_result_is_not_asked_for_again(server, kind):
    def lose_one(step, is_done):
        if step == "create" and is_done:
            server.batches[-1].results.pop()

    server.on_step = lose_one
    with pytest.raises(BatchError, match="1 of its 3 results are missing"):
        await run_on(batched(server, kind), each(first), range(3))
    assert server.sizes == [3]


async def test_jobs_side_by_side_keep_their_own_answers(server):
    jobs = (rows_of(batched(server), first >> second, [n, 9]) for n in range(3))
    assert await asyncio.gather(*jobs) == [[f"{n}ab", "9ab"] for n in range(3)]


async def test_nothing_is_submitted_where_it_cannot_be_kept_track_of(server, folder):
    await run_on(batched(server))
    (file,) = folder.glob("*.db")
    file.write_text("Not a database, though it has the name of one.")
    with pytest.raises(BatchError, match="AGENTIC_BATCH_DIR"):
        await run_on(batched(server))
    with pytest.raises(PreflightError, match="AGENTIC_BATCH_DIR"):
        await run_on(batched(server, environment={"AGENTIC_BATCH_DIR": str(file / "inside")}))
    assert server.sizes == [1]


@pytest.mark.skipif(sys.platform == "win32", reason="it has no file modes")
async def test_the_files_are_private_and_hold_no_key_and_no_prompt(server, folder):
    server.reply = lambda request: Say()
    await run_on(batched(server), first, "a private matter")
    assert {stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()} == {0o600}
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    kept = b"".join(path.read_bytes() for path in folder.iterdir())
    assert KEY.encode() not in kept and b"private" not in kept
