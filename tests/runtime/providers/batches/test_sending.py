"""When a batch is sent, and what any flow does with one."""

import asyncio

import pytest

from agentic import (
    Chat,
    Compact,
    Example,
    Limits,
    Runtime,
    Store,
    act,
    arr,
    converse,
    draft,
    each,
    join,
    together,
    tool,
    wait_for,
    workflow,
)
from agentic.durable import Durable
from agentic.errors import BudgetSpent, ConfigError, ContextOverflow, PreflightError, StepTimeout
from agentic.events import Done
from agentic.providers import Anthropic, Fallback, OpenAI
from agentic.providers.batches.apis import MessageBatches
from tests.runtime.providers.batches.common import (
    batched,
    first,
    rows_of,
    second,
    three_drafts,
)
from tests.runtime.providers.common import Book, agent, is_it_good, run_on, runtime_of
from tests.runtime.providers.server import Call, Fault, Odds, Say, Stop


async def test_rows_through_three_drafts_make_three_batches(server, kind):
    rows = await rows_of(batched(server, kind), three_drafts, range(150))
    assert rows == [f"{n}abc" for n in range(150)]
    assert (server.sizes, server.counts["requests"]) == ([150] * 3, 0)


async def test_the_items_of_nested_eaches_share_batches(server, kind):
    flow = each(each(first >> together(first, second)))
    shelves = await run_on(batched(server, kind), flow, [range(40), range(40, 80)])
    titles = [[book.title for book in pair] for shelf in shelves for pair in shelf]
    assert titles == [[f"{n}aa", f"{n}ab"] for n in range(80)]
    assert server.sizes == [80, 160]


async def test_acts_keep_their_concurrency_and_a_batch_waits_for_them(server):
    running = most = 0

    async def slow(value):
        nonlocal running, most
        most = max(most, running := running + 1)
        await asyncio.sleep(0.002)
        running -= 1
        return value

    flow, limits = act(slow) >> first >> act(slow) >> second, Limits(concurrency=4)
    await rows_of(batched(server), flow, range(30), limits=limits)
    await run_on(batched(server), each(flow), range(30), limits=limits)
    assert (most, server.sizes) == (4, [30] * 4)


async def test_a_batch_waits_for_the_end_of_a_slow_input(server):
    async def trickle():
        for number in range(5):
            await asyncio.sleep(0.01)
            yield number

    await rows_of(batched(server), first, trickle())
    assert server.sizes == [5]


async def test_a_batch_does_not_wait_for_a_person(server):
    answered = asyncio.Event()

    async def person(wait):
        await answered.wait()
        return True

    async def tell(book):
        answered.set()

    flow = together(wait_for(bool, "Go on?"), first >> act(tell))
    assert await run_on(batched(server), flow, on_wait=person) == (True, None)


async def test_the_window_is_as_many_rows_as_a_batch_holds(server, monkeypatch):
    monkeypatch.setattr(MessageBatches, "most_requests", 100)
    read = []
    inputs = (read.append(len(server.batches)) or n for n in range(250))
    assert len(await rows_of(batched(server), first >> second, inputs)) == 250
    assert (server.sizes, read.count(0)) == ([100, 100, 100, 100, 50, 50], 100)


async def test_the_window_is_also_as_many_bytes_as_a_batch_holds(server, monkeypatch):
    monkeypatch.setattr(MessageBatches, "most_bytes", 105_000)
    read = []
    inputs = (read.append(len(server.batches)) or f"{n:10000}" for n in range(40))
    rows = await rows_of(batched(server), first, inputs, limits=Limits(concurrency=1))
    assert (len(rows), max(server.sizes), read.count(0)) == (40, 10, 11)
    (error,) = await rows_of(batched(server), first, ["x" * 105_000])
    assert isinstance(error, ContextOverflow)


async def test_a_list_longer_than_a_batch_is_split(server, monkeypatch):
    monkeypatch.setattr(MessageBatches, "most_requests", 10)
    assert len(await run_on(batched(server), each(first), range(25))) == 25
    assert server.sizes == [10, 10, 5]


async def test_each_turn_of_a_tool_loop_is_a_batch(server, kind):
    ran = []
    server.reply = lambda request: Say() if request.results else Call("find", {"order_id": 7})
    assert await rows_of(batched(server, kind), agent(ran), range(9)) == ["invented"] * 9
    assert (ran, server.sizes) == ([7] * 9, [9, 9])


async def test_a_rejected_output_goes_back_with_the_others_next_step(server, kind):
    server.script.append(Say({"pages": 3}))
    assert await rows_of(batched(server, kind), first >> second, ["x", "z"]) == ["xab", "zab"]
    assert server.sizes == [2, 2, 1]


async def test_a_judgement_and_its_follow_up_go_by_batch(server, kind):
    server.script.append(Odds([[0.1, 0.1]]))
    answers = await run_on(batched(server, kind), each(is_it_good), range(3))
    assert ([answer.yes for answer in answers], server.sizes) == ([0.5] * 3, [3, 1])


async def test_a_checks_judgement_and_its_complaint_go_by_batch(server, kind):
    server.script += [Say({"title": "dull"})] * 2 + [Odds([[0.9, 0.1]]), Odds([[0.1, 0.9]])]
    check = is_it_good.map(lambda it: None if it.yes >= 0.5 else "Try harder.")
    rows = await rows_of(batched(server, kind), draft(Book, "a", check=check), [1, 2])
    assert (rows.count("dull"), server.sizes) == (1, [2, 2, 1, 1])


async def test_chats_go_by_batch_and_on_without_it(server, kind):
    server.reply = lambda request: Say("Hello.")
    talk, chats = converse(str, "Be brief."), [Chat().say(f"I am {n}") for n in range(70)]
    flow = talk >> arr(lambda said: said.chat.say("And?")) >> talk
    *_, last = await run_on(batched(server, kind), each(flow), chats)
    said = await run_on(batched(server, kind, batch=False), talk, last.chat.say("Bye"))
    texts = [message.text for message in said.chat.transcript]
    assert (texts[::2], server.sizes) == (["I am 69", "And?", "Bye"], [70, 70])


async def test_a_summary_goes_by_batch(server, kind):
    server.reply = lambda request: Say()
    turns = [{"role": role, "content": "word " * 400} for role in ("user", "assistant")]
    chat = Chat.from_messages(turns * 5).say("And?")
    talk = converse(str, "Be brief.", compact=Compact(over=5000))
    saids = await run_on(batched(server, kind), each(talk), [chat] * 3)
    assert len(saids[0].chat.messages) < len(chat.messages)
    assert (set(server.sizes), server.counts["requests"]) == ({3}, 0)


async def test_a_sub_agent_in_a_tool_shares_the_batches(server):
    def reply(request):
        calls = request.body.get("tools") and not request.results
        return Call("ask", {"title": "Dune"}) if calls else Say()

    server.reply, flow = reply, draft(Book, "b", tools=[tool("ask", "Ask", Book, first)])
    await rows_of(batched(server), flow, range(5), limits=Limits(concurrency=1))
    assert server.sizes == [5] * 3


async def test_the_independent_lines_of_a_workflow_share_a_batch(server):
    @workflow
    def both(topic):
        return join(topic >> first, topic >> second) >> first

    await rows_of(batched(server), both, range(5))
    assert server.sizes == [10, 5]


async def test_an_evaluation_goes_by_batch(server):
    evals = pytest.importorskip("agentic.evals")
    examples = [Example(n, Book(f"{n}ab")) for n in range(70)]
    async with runtime_of(batched(server)) as runtime:
        report = await evals.evaluate(first >> second, examples, runtime, repeat=2)
    assert (report.score.value, server.sizes) == (1, [140, 140])


async def test_a_paused_turn_goes_on_in_the_next_batch(server):
    server.script.append(Stop("pause_turn", Say("Searching.")))
    assert await run_on(batched(server, max_tokens=64_000), first) == Book("sanda")
    assert server.sizes == [1, 1]


async def test_a_model_without_batches_answers_in_between(server):
    runtime = Runtime(system_one=batched(server, batch=False), system_two=batched(server))
    async with runtime:
        await runtime.run(each(first >> is_it_good >> second), range(70))
    assert (server.sizes, server.counts["requests"]) == ([70, 70], 70)


async def test_a_fallback_takes_the_requests_that_failed(server):
    server.script.append(Fault("overflow"))
    model = Fallback(batched(server), batched(server, OpenAI))
    assert await rows_of(model, first, range(3)) == ["0a", "1a", "2a"]
    assert [(b.api, len(b.bodies)) for b in server.batches] == [("messages", 3), ("responses", 1)]


async def test_a_streamed_run_gets_its_answer_whole(server, kind):
    async with runtime_of(batched(server, kind)) as runtime, runtime.stream(first, 1) as events:
        assert [event async for event in events][-1] == Done(Book("1a"))


async def test_a_timeout_leaves_out_the_wait_for_a_batch_and_nothing_else(server):
    model = batched(server, backoff=0.3)
    assert await run_on(model, first.timeout(0.2), 1) == Book("1a")

    async def hang(_):
        await asyncio.Event().wait()

    with pytest.raises(StepTimeout):
        await run_on(batched(server), (first >> act(hang)).timeout(0.05))


async def test_the_budget_of_seconds_counts_the_wait(server):
    server.held = True
    with pytest.raises(BudgetSpent):
        await run_on(batched(server), first, limits=Limits(seconds=0.05))
    with pytest.raises(BudgetSpent):
        await rows_of(batched(server), first, [1], limits=Limits(seconds=0.05))


async def test_a_recording_made_with_batches_replays_without_them(server, kind, tmp_path):
    path, flow = tmp_path / "calls.jsonl", each(three_drafts)
    books = await run_on(batched(server, kind), flow, range(70), store=Store(path, "record"))
    for batch in False, True:
        model = batched(server, kind, batch=batch)
        assert await run_on(model, flow, range(70), store=Store(path, "replay_or_record")) == books
    assert await Runtime(store=Store(path, "replay")).run(flow, range(70)) == books
    assert (server.sizes, server.counts["requests"]) == ([70] * 3, 0)


async def test_a_run_inside_an_act_has_batches_of_its_own(server):
    async def nested(value):
        return await run_on(batched(server), second, value)

    assert await rows_of(batched(server), first >> act(nested), range(2)) == ["0ab", "1ab"]


async def test_a_durable_run_refuses_batches(server, tmp_path):
    runtime = runtime_of(batched(server))
    with pytest.raises(PreflightError, match="a durable run can't wait for a batch"):
        await Durable(first, takes=str, runtime=runtime, path=tmp_path / "runs.db").start(
            "1", "sand"
        )


async def test_a_temporal_worker_refuses_batches(server):
    pytest.importorskip("temporalio")
    from agentic.durable.temporal import Temporal

    runtime = runtime_of(batched(server))
    runs = Temporal(first, takes=str, runtime=runtime, server=server.url, queue="books")
    with pytest.raises(PreflightError, match="a durable run can't wait for a batch"):
        await runs.worker().__aenter__()


async def test_a_provider_that_hides_a_batching_one_is_told_what_to_do(server):
    class Wrapper:
        turn = batched(server).turn

    with pytest.raises(ConfigError, match="pass on its `candidates`"):
        await run_on(Wrapper(), first)


def test_batch_takes_only_true_or_false_and_no_client_of_an_sdk():
    with pytest.raises(ConfigError, match="True or False in `batch`"):
        Anthropic(batch="no")
    client = pytest.importorskip("anthropic").AsyncAnthropic(api_key="any")
    with pytest.raises(ConfigError, match="not an SDK's client"):
        Anthropic(batch=True, client=client)


async def test_batches_go_through_a_client_of_your_own(server, kind):
    import httpx

    async with httpx.AsyncClient() as client:
        assert await run_on(batched(server, kind, client=client), first, 1) == Book("1a")
